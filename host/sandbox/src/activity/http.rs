//! `wasi:http` for activities. All that a guest can park in its handles is bounded here.

use std::sync::Arc;

use http::{Request, Response};
use wasmtime::{
    Result, StoreContextMut,
    component::{Lift, Linker, LinkerInstance, Resource},
};
use wasmtime_wasi_http::{
    RequestOptions, WasiBody, WasiHttpCtx, WasiHttpCtxView, WasiHttpHooks, WasiHttpView,
    p2::bindings::http::types::{HostOutgoingRequest as _, Method, OutgoingRequest, Scheme},
};

use super::State;
use crate::{
    Account,
    account::Reach,
    egress::{self, Pump},
};

/// As wasmtime-wasi-http names it.
const TYPES: &str = "wasi:http/types@0.2.12";
const MAX_HEADER_BYTES: usize = 64 << 10;
const MAX_TEXT_BYTES: usize = 16 << 10;
const CHUNK_BYTES: usize = 64 << 10;

type Setter<V> = fn(&mut WasiHttpCtxView, Resource<OutgoingRequest>, V) -> Result<Result<(), ()>>;

/// An attempt's way out.
pub(super) struct Hooks {
    pub account: Arc<Account>,
    pub reach: Arc<Reach>,
}

pub(super) fn context() -> WasiHttpCtx {
    let mut context = WasiHttpCtx::new();
    context.set_field_size_limit(MAX_HEADER_BYTES);
    context
}

pub(super) fn define(linker: &mut Linker<State>) -> Result<()> {
    wasmtime_wasi_http::p2::add_only_http_to_linker_async(linker)?;
    let types = &mut linker.allow_shadowing(true).instance(TYPES)?;
    let text = |text: &Option<String>| text.as_ref().map_or(0, String::len);
    let method = |method: &Method| match method {
        Method::Other(name) => name.len(),
        _ => 0,
    };
    let scheme = |scheme: &Option<Scheme>| match scheme {
        Some(Scheme::Other(name)) => name.len(),
        _ => 0,
    };
    bound(types, "method", method, |http, request, value| {
        http.set_method(request, value)
    })?;
    bound(types, "scheme", scheme, |http, request, value| {
        http.set_scheme(request, value)
    })?;
    bound(types, "authority", text, |http, request, value| {
        http.set_authority(request, value)
    })?;
    bound(types, "path-with-query", text, |http, request, value| {
        http.set_path_with_query(request, value)
    })
}

/// Replaces a setter that would keep a string of any length with one that refuses a long one.
fn bound<V: Lift + 'static>(
    types: &mut LinkerInstance<State>,
    part: &str,
    length: fn(&V) -> usize,
    set: Setter<V>,
) -> Result<()> {
    let bounded = move |mut store: StoreContextMut<State>, (request, value)| {
        if length(&value) > MAX_TEXT_BYTES {
            return Ok((Err(()),));
        }
        Ok((set(&mut store.data_mut().http(), request, value)?,))
    };
    types.func_wrap(&format!("[method]outgoing-request.set-{part}"), bounded)
}

impl WasiHttpView for State {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        WasiHttpCtxView {
            hooks: &mut self.hooks,
            table: &mut self.table,
            ctx: &mut self.http,
        }
    }
}

impl WasiHttpHooks for Hooks {
    fn send_request(
        &mut self,
        request: Request<WasiBody>,
        options: Option<RequestOptions>,
        _processed: Pump,
    ) -> Box<dyn Future<Output = wasmtime_wasi_http::Result<(Response<WasiBody>, Pump)>> + Send>
    {
        let (account, reach) = (self.account.clone(), self.reach.clone());
        let sending = egress::send(account, reach, request, options.unwrap_or_default());
        Box::new(async { Ok(sending.await?) })
    }

    /// The header comes from the URL that was checked.
    fn set_host_header(&mut self) -> bool {
        false
    }

    fn p2_outgoing_body_chunk_size(&mut self) -> usize {
        CHUNK_BYTES
    }
}
