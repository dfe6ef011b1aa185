//! Streams a response to the guest: bounded, and with no bound secret in it.

use std::{pin::Pin, sync::Arc, time::Duration};

use bytes::Bytes;
use futures::stream;
use http::{Response, header};
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use reprise_core::{Exceeded, Limits};
use tokio::{
    sync::{OwnedSemaphorePermit, mpsc},
    time::Sleep,
};
use wasmtime_wasi_http::WasiBody;

use super::{Error, Pump, mask::Mask, within};
use crate::Denied;

type Frames = mpsc::Sender<wasmtime_wasi_http::Result<Frame<Bytes>>>;

/// A response whose head has come.
pub(super) struct Download {
    pub response: reqwest::Response,
    pub mask: Mask,
    pub limits: Arc<Limits>,
    /// How long the guest cares to wait for each chunk.
    pub patience: Option<Duration>,
    pub _place: OwnedSemaphorePermit,
}

impl Download {
    /// The pump closes the connection at the deadline, even if the guest has stopped reading.
    pub fn start(self, deadline: Pin<Box<Sleep>>) -> Result<(Response<WasiBody>, Pump), Error> {
        let (frames, mut received) = mpsc::channel(1);
        let body = StreamBody::new(stream::poll_fn(move |context| received.poll_recv(context)));
        let mut response = Response::new(body.boxed_unsync());
        *response.status_mut() = self.response.status();
        *response.headers_mut() = self.response.headers().clone();
        if !self.mask.is_empty() {
            self.check_encoding()?;
            self.mask.headers(response.headers_mut());
        }
        let pump = async move {
            let limits = self.limits.clone();
            let pumped = tokio::select! {
                pumped = self.pump(&frames) => pumped,
                () = deadline => Err(Error::overdue(&limits)),
            };
            if let Err(error) = pumped {
                // A guest that has dropped the body has no use for its error.
                let _ = frames.send(Err(error.into())).await;
            }
            Ok(())
        };
        Ok((response, Box::new(pump)))
    }

    fn check_encoding(&self) -> Result<(), Denied> {
        let headers = self.response.headers();
        let mut codings = [header::CONTENT_ENCODING, header::TRANSFER_ENCODING]
            .into_iter()
            .flat_map(|name| headers.get_all(name))
            .map(|coding| coding.as_bytes().to_ascii_lowercase());
        if codings.all(|coding| matches!(&coding[..], b"identity" | b"chunked")) {
            return Ok(());
        }
        let rule = "the response to a request that carries a secret may not be compressed";
        Err(Denied(rule.into()))
    }

    async fn pump(mut self, frames: &Frames) -> Result<(), Error> {
        let is_taken = async |bytes: Bytes| {
            bytes.is_empty() || frames.send(Ok(Frame::data(bytes))).await.is_ok()
        };
        let (mut received, most) = (0, self.limits.http_response);
        while let Some(chunk) = within(self.patience, self.response.chunk()).await? {
            received += chunk.len() as u64;
            if received > most.0 {
                let what = format!("the response is larger than {most}");
                return Err(Exceeded::new("http_response", what).into());
            }
            if !is_taken(self.mask.chunk(chunk)).await {
                return Ok(());
            }
        }
        is_taken(self.mask.rest()).await;
        Ok(())
    }
}
