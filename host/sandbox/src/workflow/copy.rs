//! Reads and writes an instance's memory and globals, through the exports that `instrument` added.

use std::ops::Range;

use wasmtime::{
    Result,
    component::{ComponentNamedList, Lift, Lower, WasmList},
};

use super::WorkflowInstance;
use crate::{guard, instrument::PREFIX};

const PAGE_BYTES: usize = 4 << 10;
const WASM_PAGE_BYTES: usize = 64 << 10;
/// A write is not pre-empted, so each is kept short.
const MAX_WRITE_BYTES: usize = 1 << 20;

impl WorkflowInstance {
    /// A fresh instance with this one's memory and globals, and an executor that has no threads.
    pub(super) async fn copy(&mut self) -> Result<Self> {
        let (mut copy, fresh) = self.fresh_twin().await?;
        let globals = self.globals().await?;
        let memory = self.view().await?;
        let memory = memory.as_le_slice(&self.store);
        let changed = differences(fresh.as_le_slice(&copy.store), memory);
        let pieces = changed.iter().map(|it| (it.start, &memory[it.clone()]));
        copy.overwrite(memory.len(), pieces.collect(), &globals)
            .await?;
        Ok(copy)
    }

    /// An instance of the same code, as start-up leaves it, and its memory.
    pub(super) async fn fresh_twin(&self) -> Result<(Self, WasmList<u8>)> {
        let state = self.store.data();
        let (account, executor) = (&state.guard.meter.account, state.executor.spectator());
        let mut twin = Self::with_executor(&self.code, account, executor).await?;
        let memory = guard::rearm(&mut twin.store).run(twin.view()).await?;
        Ok((twin, memory))
    }

    pub(super) async fn view(&mut self) -> Result<WasmList<u8>> {
        self.access("view", ()).await.map(|(memory,)| memory)
    }

    pub(super) async fn globals(&mut self) -> Result<Vec<u64>> {
        let (count,): (u32,) = self.access("global-count", ()).await?;
        let mut globals = Vec::new();
        for index in 0..count {
            let (bits,) = self.access("get-global", (index,)).await?;
            globals.push(bits);
        }
        Ok(globals)
    }

    /// Whether the memory and the globals are all of the state that this code can change.
    pub(super) async fn is_all_in_view(&mut self) -> Result<bool> {
        self.access("is-whole", ()).await.map(|(it,)| it)
    }

    /// Grows a fresh instance's memory to `length`, and writes each piece at its offset.
    pub(super) async fn overwrite(
        &mut self,
        length: usize,
        pieces: Vec<(usize, &[u8])>,
        globals: &[u64],
    ) -> Result<()> {
        let meter = guard::rearm(&mut self.store);
        let writing = async {
            let missing = length.saturating_sub(self.store.data().guard.memory_bytes());
            let pages = (missing / WASM_PAGE_BYTES) as u32;
            let () = self.access("grow", (pages,)).await?;
            for (offset, bytes) in pieces {
                let () = self.access("seek", (offset as u32,)).await?;
                let () = self.access("write", (bytes,)).await?;
            }
            for (index, bits) in (0u32..).zip(globals) {
                let () = self.access("set-global", (index, *bits)).await?;
            }
            Ok(())
        };
        meter.run(writing).await
    }

    async fn access<A, R>(&mut self, name: &str, arguments: A) -> Result<R>
    where
        A: ComponentNamedList + Lower + Send + Sync,
        R: ComponentNamedList + Lift + Send + Sync + 'static,
    {
        let name = format!("{PREFIX}{name}");
        let function = self.instance.get_typed_func(&mut self.store, name)?;
        function.call_async(&mut self.store, arguments).await
    }
}

/// The runs of pages in which `memory` differs from `fresh`, which counts as zeros past its end.
pub(super) fn differences(fresh: &[u8], memory: &[u8]) -> Vec<Range<usize>> {
    let fresh = fresh.chunks(PAGE_BYTES);
    let fresh = fresh.chain(std::iter::repeat(&[0; PAGE_BYTES][..]));
    let pages = fresh.zip(memory.chunks(PAGE_BYTES)).enumerate();
    let mut runs: Vec<Range<usize>> = Vec::new();
    for (page, _) in pages.filter(|(_, (fresh, used))| fresh != used) {
        let start = page * PAGE_BYTES;
        match runs.last_mut() {
            Some(run) if run.end == start && run.len() < MAX_WRITE_BYTES => run.end += PAGE_BYTES,
            _ => runs.push(start..start + PAGE_BYTES),
        }
    }
    runs
}
