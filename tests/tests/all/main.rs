//! Every end-to-end test, in one binary, since each binary links all of wasmtime.

mod engine;
mod faults;
mod graphs;
mod host;
mod kit;
mod sandbox;
mod scenarios;
