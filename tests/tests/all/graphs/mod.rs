//! Graphs on the real engine, store and sandbox.

mod host;
mod interfaces;
mod lifecycle;
mod publishing;
mod scenarios;
