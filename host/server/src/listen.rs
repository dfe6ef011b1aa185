//! Accepts connections, with or without TLS, and bounds what an idle or slow client can hold.

use std::{io, net::SocketAddr, pin::pin, sync::Arc, time::Duration};

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpStream},
    sync::Semaphore,
    time::{sleep, timeout},
};
use tokio_rustls::{TlsAcceptor, rustls::ServerConfig};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{Server, console, routes};

const MAX_CONNECTIONS: usize = 65_536;
const MAX_HEAD_BYTES: usize = 64 << 10;
/// For a handshake, and for the head of each request.
const PATIENCE: Duration = Duration::from_mins(2);

/// A bound port.
pub struct Listener {
    socket: TcpListener,
    tls: Option<TlsAcceptor>,
}

impl Listener {
    /// Binds `address`, which is a host and a port.
    pub async fn bind(address: &str, tls: Option<ServerConfig>) -> io::Result<Self> {
        Ok(Self {
            socket: TcpListener::bind(address).await?,
            tls: tls.map(|config| Arc::new(config).into()),
        })
    }

    /// The URL at which this machine reaches it.
    pub fn url(&self) -> io::Result<String> {
        let mut address = self.socket.local_addr()?;
        match address {
            _ if !address.ip().is_unspecified() => {}
            SocketAddr::V4(_) => address.set_ip(std::net::Ipv4Addr::LOCALHOST.into()),
            SocketAddr::V6(_) => address.set_ip(std::net::Ipv6Addr::LOCALHOST.into()),
        }
        let scheme = if self.tls.is_some() { "https" } else { "http" };
        Ok(format!("{scheme}://{address}"))
    }

    /// Serves until `stop`, and then finishes the requests under way.
    pub async fn serve(self, server: Server, stop: CancellationToken) {
        let pages = console::router(server.clone(), self.tls.is_some());
        let router = routes::router(server).merge(pages);
        let (connections, places) = (
            TaskTracker::new(),
            Arc::new(Semaphore::new(MAX_CONNECTIONS)),
        );
        let accepting = async {
            while let Ok(place) = places.clone().acquire_owned().await {
                let stream = self.accept().await;
                let (tls, router, stop) = (self.tls.clone(), router.clone(), stop.child_token());
                connections.spawn(async move {
                    let _place = place;
                    let Some(tls) = tls else {
                        return converse(stream, router, stop).await;
                    };
                    if let Ok(Ok(stream)) = timeout(PATIENCE, tls.accept(stream)).await {
                        Box::pin(converse(stream, router, stop)).await;
                    }
                });
            }
        };
        stop.run_until_cancelled(accepting).await;
        drop(self);
        connections.close();
        connections.wait().await;
    }

    async fn accept(&self) -> TcpStream {
        loop {
            let accepted = self.socket.accept().await;
            match accepted.and_then(|(stream, _)| stream.set_nodelay(true).map(|()| stream)) {
                Ok(stream) => return stream,
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection");
                    sleep(Duration::from_millis(100)).await;
                }
            }
        }
    }
}

async fn converse(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    router: Router,
    stop: CancellationToken,
) {
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(PATIENCE)
        .max_buf_size(MAX_HEAD_BYTES)
        .serve_connection(TokioIo::new(stream), TowerToHyperService::new(router));
    let mut connection = pin!(connection);
    if stop.run_until_cancelled(&mut connection).await.is_none() {
        connection.as_mut().graceful_shutdown();
        // A client's failure is the client's business.
        let _ = connection.await;
    }
}
