//! Stands between a node and its server, and breaks their connections on request.

use std::{
    io::{self, Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    thread,
};

use crate::Server;

/// A way to a server.
pub struct Proxy {
    port: u16,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    sockets: Mutex<Vec<TcpStream>>,
    is_muted: AtomicBool,
    is_gone: AtomicBool,
}

impl Proxy {
    /// Starts one.
    pub fn to(server: &Server) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("a port is free");
        let port = listener.local_addr().expect("it is bound").port();
        let (shared, server) = (Arc::<Shared>::default(), server.port());
        let proxy = Self {
            port,
            shared: shared.clone(),
        };
        thread::spawn(move || {
            let clients = listener.incoming().flatten();
            for client in clients.take_while(|_| !shared.is_gone.load(SeqCst)) {
                // The client finds its connection closed if the server is down.
                let _ = shared.join(client, server);
            }
        });
        proxy
    }

    /// The URL of the server's database `postgres`, by way of this.
    pub fn url(&self) -> String {
        format!("postgres://postgres@127.0.0.1:{}/postgres", self.port)
    }

    /// Loses all that the server says until the next cut. It still hears, and commits.
    pub fn mute(&self) {
        self.shared.is_muted.store(true, SeqCst);
    }

    /// Breaks every connection. New ones work.
    pub fn cut(&self) {
        let mut sockets = self.shared.sockets.lock().expect("no thread panics");
        for socket in sockets.drain(..) {
            let _ = socket.shutdown(Shutdown::Both);
        }
        self.shared.is_muted.store(false, SeqCst);
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.shared.is_gone.store(true, SeqCst);
        self.cut();
        // Wakes the thread that accepts.
        let _ = TcpStream::connect(("127.0.0.1", self.port));
    }
}

impl Shared {
    fn join(self: &Arc<Self>, client: TcpStream, port: u16) -> io::Result<()> {
        let server = TcpStream::connect(("127.0.0.1", port))?;
        let mut sockets = self.sockets.lock().expect("no thread panics");
        for (from, to, is_answer) in [(&client, &server, false), (&server, &client, true)] {
            to.set_nodelay(true)?;
            let (from, to, shared) = (from.try_clone()?, to.try_clone()?, self.clone());
            thread::spawn(move || pass_on(from, to, || is_answer && shared.is_muted.load(SeqCst)));
        }
        sockets.extend([client, server]);
        Ok(())
    }
}

fn pass_on(mut from: TcpStream, mut to: TcpStream, is_lost: impl Fn() -> bool) {
    let mut buffer = vec![0; 64 << 10];
    while let Ok(length @ 1..) = from.read(&mut buffer)
        && (is_lost() || to.write_all(&buffer[..length]).is_ok())
    {}
    let _ = to.shutdown(Shutdown::Both);
}
