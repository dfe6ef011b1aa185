//! One suite on every store, and what each must do besides.

#![expect(clippy::duplicate_mod, reason = "each store has the whole suite")]

mod postgres;
mod sqlite;
