//! Every end-to-end test, in one binary, since each binary links all of wasmtime.

mod embedded;
mod graphs;
mod sandbox;
mod scenarios;
