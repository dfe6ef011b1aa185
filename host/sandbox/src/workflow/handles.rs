//! Counts a workflow's WASI handles, which live in a table of wasmtime's and not in its memory.

use reprise_core::Fault;
use wasmtime::component::Resource;

pub(super) const MAX_HANDLES: u32 = 1000;

/// Any WASI resource. None has state, so one type serves for all.
pub(super) type Handle = Resource<()>;

/// The table reuses the place that was freed last. So as long as handles are closed in the reverse
/// of the order in which they were opened, closing them all leaves it as start-up did.
#[derive(Default)]
pub(super) struct Handles {
    open: u32,
    /// How many start-up left open, once it has ended.
    kept: Option<u32>,
    is_shuffled: bool,
}

impl Handles {
    pub fn open(&mut self) -> Result<Handle, Fault> {
        if self.open == MAX_HANDLES {
            let rule = format!("it holds over {MAX_HANDLES} WASI handles");
            return Err(Fault::Misuse(rule));
        }
        self.open += 1;
        Ok(Resource::new_own(self.kept.map_or(0, |_| self.open)))
    }

    /// `depth` is what [`Handles::open`] put in the handle.
    pub fn close(&mut self, depth: u32) {
        self.is_shuffled |= self.kept.is_some() && depth != self.open;
        self.open -= 1;
    }

    pub fn end_start_up(&mut self) {
        self.kept = Some(self.open);
    }

    /// Whether a fresh instance has the same handles, and would be given the same ones next.
    pub fn are_fresh(&self) -> bool {
        !self.is_shuffled && self.kept == Some(self.open)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Starts up with one handle, opens two more, and closes those at these places.
    fn are_fresh_after(closing: &[usize]) -> bool {
        let mut handles = Handles::default();
        let mut opened = vec![handles.open().unwrap()];
        handles.end_start_up();
        opened.extend([handles.open().unwrap(), handles.open().unwrap()]);
        closing
            .iter()
            .for_each(|at| handles.close(opened[*at].rep()));
        handles.are_fresh()
    }

    #[test]
    fn only_closing_the_later_ones_in_reverse_leaves_them_fresh() {
        assert!(are_fresh_after(&[2, 1]));
        for closing in [&[2][..], &[1, 2], &[2, 0], &[2, 1, 0]] {
            assert!(!are_fresh_after(closing), "{closing:?}");
        }
    }
}
