//! Every end-to-end test, in one binary, since each binary links all of wasmtime.

mod embedded;
mod sandbox;
mod scenarios;
