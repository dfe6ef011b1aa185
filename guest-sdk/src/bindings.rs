//! The generated side of the WIT contract.

#[allow(missing_docs, clippy::undocumented_unsafe_blocks)]
pub mod generated {
    wit_bindgen::generate!({
        path: "../wit",
        world: "app",
        pub_export_macro: true,
    });
}

pub use generated::{
    exports::reprise::workflow::program,
    reprise::workflow::{activity_op, panic_op, types, workflow_op as op},
};
