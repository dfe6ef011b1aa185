//! Every end-to-end test, in one binary, since each binary links all of wasmtime.

mod graphs;
mod host;
mod sandbox;
mod embedded;
mod engine;
mod kit;
mod sandbox;
mod scenarios;
