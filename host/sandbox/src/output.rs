//! What a guest prints, up to a limit.

use std::mem;

use bytesize::ByteSize;

/// Writes always succeed, so that a guest cannot tell whether they are kept.
#[derive(Default)]
pub(crate) struct Output {
    bytes: Vec<u8>,
    dropped: u64,
}

impl Output {
    pub fn write(&mut self, bytes: &[u8], limit: ByteSize) {
        let room = (limit.0 as usize).saturating_sub(self.bytes.len());
        let (kept, dropped) = bytes.split_at(room.min(bytes.len()));
        self.bytes.extend(kept);
        self.dropped += dropped.len() as u64;
    }

    /// All that was written since the last time, if anything was.
    pub fn take(&mut self) -> Option<String> {
        let Self { bytes, dropped } = mem::take(self);
        let mut text = String::from_utf8_lossy_owned(bytes);
        if dropped > 0 {
            text += &format!("\n[{dropped} more bytes were dropped; raise limits.output]");
        }
        (!text.is_empty()).then_some(text)
    }
}
