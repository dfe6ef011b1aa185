//! Copies an instance, through the exports that `instrument` added.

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
        let state = self.store.data();
        let (account, executor) = (
            state.guard.meter.account.clone(),
            state.executor.spectator(),
        );
        let mut copy = Self::with_executor(&self.code, &account, executor).await?;
        let memory = self.view().await?;
        let globals = self.globals().await?;
        let memory = memory.as_le_slice(&self.store);
        let meter = guard::rearm(&mut copy.store);
        meter.run(copy.restore(memory, &globals)).await?;
        Ok(copy)
    }

    async fn view(&mut self) -> Result<WasmList<u8>> {
        self.access("view", ()).await.map(|(memory,)| memory)
    }

    async fn globals(&mut self) -> Result<Vec<u64>> {
        let (count,): (u32,) = self.access("global-count", ()).await?;
        let mut globals = Vec::new();
        for index in 0..count {
            let (bits,) = self.access("get-global", (index,)).await?;
            globals.push(bits);
        }
        Ok(globals)
    }

    async fn restore(&mut self, memory: &[u8], globals: &[u64]) -> Result<()> {
        let missing = memory.len() - self.store.data().guard.memory_bytes();
        let () = self
            .access("grow", ((missing / WASM_PAGE_BYTES) as u32,))
            .await?;
        let fresh = self.view().await?;
        for range in differences(fresh.as_le_slice(&self.store), memory) {
            let () = self.access("seek", (range.start as u32,)).await?;
            let () = self.access("write", (&memory[range],)).await?;
        }
        for (index, bits) in (0u32..).zip(globals) {
            let () = self.access("set-global", (index, *bits)).await?;
        }
        Ok(())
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

/// The runs of pages in which two memories of one size differ.
fn differences(left: &[u8], right: &[u8]) -> Vec<Range<usize>> {
    let pages = left.chunks(PAGE_BYTES).zip(right.chunks(PAGE_BYTES));
    let mut runs: Vec<Range<usize>> = Vec::new();
    for (page, _) in pages.enumerate().filter(|(_, (left, right))| left != right) {
        let start = page * PAGE_BYTES;
        match runs.last_mut() {
            Some(run) if run.end == start && run.len() < MAX_WRITE_BYTES => run.end += PAGE_BYTES,
            _ => runs.push(start..start + PAGE_BYTES),
        }
    }
    runs
}
