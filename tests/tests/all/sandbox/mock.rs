//! An HTTP service on loopback that remembers what it was asked.

use std::{
    convert::Infallible,
    future::pending,
    sync::{Arc, Mutex},
};

use axum::{
    Router,
    body::{Body, to_bytes},
    extract::{Request, State},
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Response},
};
use futures::{StreamExt, stream};
use tokio::{net::TcpListener, sync::Barrier};

/// How many requests for `/meet` must be under way before any is answered.
pub const MEETING: usize = 8;

pub struct Mock {
    pub port: u16,
    pub origin: String,
    service: Arc<Service>,
}

struct Service {
    seen: Mutex<Vec<HeaderMap>>,
    meeting: Barrier,
}

impl Mock {
    pub async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        let service = Arc::new(Service {
            seen: Mutex::default(),
            meeting: Barrier::new(MEETING),
        });
        let router = Router::new().fallback(answer).with_state(service.clone());
        tokio::spawn(axum::serve(listener, router).into_future());
        let origin = format!("http://127.0.0.1:{port}");
        Self {
            port,
            origin,
            service,
        }
    }

    pub fn url(&self, path: &str) -> String {
        format!("{}{path}", self.origin)
    }

    /// One header of each request so far, empty where a request lacked it.
    pub fn seen(&self, header: &str) -> Vec<String> {
        let seen = self.service.seen.lock().unwrap();
        seen.iter().map(|all| text(all, header)).collect()
    }
}

async fn answer(State(service): State<Arc<Service>>, request: Request) -> Response {
    let (head, body) = request.into_parts();
    let is_first = {
        let mut seen = service.seen.lock().unwrap();
        seen.push(head.headers.clone());
        seen.len() == 1
    };
    let query = head.uri.query().unwrap_or_default();
    let token = text(&head.headers, "authorization");
    let code = |code: &str| code.parse::<StatusCode>().unwrap();
    match Vec::from_iter(head.uri.path().split('/').skip(1))[..] {
        ["status", status] => (code(status), "no luck").into_response(),
        ["busy"] => (code("429"), [("retry-after", query.replace('+', " "))]).into_response(),
        ["flaky"] if is_first => code("503").into_response(),
        ["redirect", status] => (code(status), [("location", query)]).into_response(),
        ["loop"] => (code("302"), [("location", "loop")]).into_response(),
        ["silent"] => pending().await,
        ["stalled"] => streamed(stream::iter([vec![b'x']]).chain(stream::pending())),
        ["endless"] => streamed(stream::repeat(vec![b'x'; 1000])),
        ["compressed"] => ([("content-encoding", "gzip")], token).into_response(),
        ["token"] => {
            let bytes = Vec::from_iter(token.bytes().map(|byte| vec![byte]));
            ([("x-token", token)], streamed(stream::iter(bytes))).into_response()
        }
        ["meet"] => {
            service.meeting.wait().await;
            query.to_owned().into_response()
        }
        _ => {
            let body = to_bytes(body, usize::MAX).await.unwrap_or_default();
            let body = String::from_utf8_lossy(&body);
            format!("{} {} {body}", head.method, head.uri).into_response()
        }
    }
}

fn streamed(chunks: impl futures::Stream<Item = Vec<u8>> + Send + 'static) -> Response {
    Body::from_stream(chunks.map(Ok::<_, Infallible>)).into_response()
}

fn text(headers: &HeaderMap, name: &str) -> String {
    let values = headers.get_all(name).iter().map(|it| it.to_str().unwrap());
    Vec::from_iter(values).join(", ")
}
