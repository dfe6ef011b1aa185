//! An instance's whole state as bytes, so that resuming a run need not replay all of its history.
//!
//! A snapshot is a line of JSON for its [`Layout`], a line for the executor, and the pages that
//! differ from a fresh instance's. That is compressed, and followed by a checksum.

use std::{ops::Range, sync::Arc, time::Duration};

use reprise_core::{Version, executor::Executor};
use serde::{Deserialize, Serialize};
use wasmtime::{Result, error::Context as _};

use super::{WorkflowInstance, copy::differences};
use crate::{Account, App, guard, instrument};

/// Hashed with a snapshot, so that one of another format or release fails its check.
const FORMAT: &str = concat!("reprise workflow snapshot 1, ", env!("CARGO_PKG_VERSION"));
/// A shorter replay is not worth saving, however small the snapshot.
const LEAST_SAVED: Duration = Duration::from_millis(2);
/// What replay costs beside the guest's own time: reading a record, and each byte of it.
const RECORD_NS: u64 = 4000;
const RECORD_BYTE_NS: u64 = 3;
/// What a snapshot costs for each byte that is compared, compressed and stored.
const COMPARED_BYTE_NS: u64 = 1;
const COMPRESSED_BYTE_NS: u64 = 4;
const STORED_BYTE_NS: u64 = 10;
const LIGHT_BYTES: usize = 4 << 20;

/// Weighs replay since the last snapshot against taking the next.
#[derive(Default)]
pub(super) struct Ledger {
    unsaved: Duration,
    /// What the last one cost, beyond comparing the memory.
    packing: Duration,
}

#[derive(Serialize, Deserialize)]
struct Layout {
    memory_bytes: usize,
    changed: Vec<Range<usize>>,
    globals: Vec<u64>,
}

impl WorkflowInstance {
    /// Whether replay since the last snapshot would cost more than taking one.
    pub fn is_snapshot_due(&self) -> bool {
        let comparing = Duration::from_nanos(self.size() as u64 * COMPARED_BYTE_NS);
        self.ledger.unsaved > LEAST_SAVED.max(comparing + self.ledger.packing)
    }

    /// The state after so many records of history, unless the guest has some that no snapshot can
    /// hold: a WASI handle of its own, or a table that its code may change.
    pub async fn snapshot(&mut self, version: &Version, history_length: u64) -> Option<Vec<u8>> {
        self.ledger.unsaved = Duration::ZERO;
        if !self.store.data().handles.are_fresh() {
            return None;
        }
        let mut bytes = self.pack().await.ok()??;
        bytes.extend(checksum(version, history_length, &bytes));
        Some(bytes)
    }

    /// Takes up a snapshot, unless it is damaged, or of other code, another point or another format.
    pub async fn restore(
        app: &App,
        account: &Arc<Account>,
        history_length: u64,
        snapshot: &[u8],
    ) -> Option<Self> {
        let (packed, sum) = snapshot.split_last_chunk()?;
        let (length, compressed) = packed.split_first_chunk()?;
        let length = u64::from_le_bytes(*length) as usize;
        let unpack = || {
            let is_sound = checksum(app.version(), history_length, packed) == *sum;
            let plain =
                is_sound.then(|| lz4_flex::block::decompress(compressed, length).ok())??;
            let mut parts = plain.splitn(3, |byte| *byte == b'\n');
            let layout: Layout = serde_json::from_slice(parts.next()?).ok()?;
            let executor = Executor::restore(account.limits.clone(), parts.next()?).ok()?;
            let pages_at = plain.len() - parts.next()?.len();
            Some((layout, executor, plain, pages_at))
        };
        let unpacking = account.compute_for_free(length > LIGHT_BYTES, unpack);
        let (layout, executor, plain, pages_at) = unpacking.await?;
        let mut instance = Self::with_executor(&app.code, account, executor)
            .await
            .ok()?;
        instance.unpack(&layout, &plain[pages_at..]).await.ok()?;
        instance.ledger.packing = packing_cost(length, snapshot.len());
        Some(instance)
    }

    async fn pack(&mut self) -> Result<Option<Vec<u8>>> {
        let meter = guard::rearm(&mut self.store);
        if !meter.run(self.is_all_in_view()).await? {
            return Ok(None);
        }
        let (twin, fresh) = self.fresh_twin().await?;
        let globals = meter.run(self.globals()).await?;
        let memory = meter.run(self.view()).await?;
        let is_heavy = self.size() > LIGHT_BYTES;
        let (fresh, memory) = (
            fresh.as_le_slice(&twin.store),
            memory.as_le_slice(&self.store),
        );
        let executor = &self.store.data().executor;
        let pack = || {
            let layout = Layout {
                memory_bytes: memory.len(),
                changed: differences(fresh, memory),
                globals,
            };
            let head = serde_json::to_vec(&layout).expect("a layout has only string keys");
            let mut plain = [head, executor.save(), Vec::new()].join(&b'\n');
            for range in layout.changed {
                plain.extend(&memory[range]);
            }
            let mut packed = (plain.len() as u64).to_le_bytes().to_vec();
            packed.extend(lz4_flex::block::compress(&plain));
            (packing_cost(plain.len(), packed.len()), packed)
        };
        let (cost, packed) = meter.account.compute_for_free(is_heavy, pack).await;
        self.ledger.packing = cost;
        Ok(Some(packed))
    }

    async fn unpack(&mut self, layout: &Layout, mut pages: &[u8]) -> Result<()> {
        let mut pieces = Vec::new();
        for range in &layout.changed {
            let bytes = pages
                .split_off(..range.len())
                .context("pages are missing")?;
            pieces.push((range.start, bytes));
        }
        self.overwrite(layout.memory_bytes, pieces, &layout.globals)
            .await?;
        // Like the replay that it stands for, this costs the account nothing.
        let meter = &self.store.data().guard.meter;
        meter.set_free(true);
        meter.settle();
        meter.set_free(false);
        Ok(())
    }
}

impl Ledger {
    /// Counts activations on which the guest spent so long, and whose jobs have so many bytes.
    pub fn add(&mut self, guest: Duration, records: u64, bytes: usize) {
        let reading = records * RECORD_NS + bytes as u64 * RECORD_BYTE_NS;
        self.unsaved += guest + Duration::from_nanos(reading);
    }
}

fn packing_cost(plain_bytes: usize, stored_bytes: usize) -> Duration {
    let ns = plain_bytes as u64 * COMPRESSED_BYTE_NS + stored_bytes as u64 * STORED_BYTE_NS;
    Duration::from_nanos(ns)
}

fn checksum(version: &Version, history_length: u64, packed: &[u8]) -> [u8; 32] {
    let mut hasher = blake3::Hasher::new_derive_key(FORMAT);
    hasher.update(&instrument::REVISION.to_le_bytes());
    hasher.update(version.as_bytes());
    hasher.update(&history_length.to_le_bytes());
    hasher.update(packed).finalize().into()
}
