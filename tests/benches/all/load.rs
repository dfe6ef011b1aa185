//! Generates HTTP load. It shares the machine with the host, so it does as little as it can.

use std::time::{Duration, Instant};

use futures::future::join_all;
use reprise_tests::host::Api;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::TcpStream,
};

/// How long a rate is measured for.
pub const SPAN: Duration = Duration::from_secs(10);
pub const WARM_UP: Duration = Duration::from_secs(1);

/// One keep-alive connection.
pub struct Connection {
    stream: BufReader<TcpStream>,
    token: String,
}

/// What some clients got done.
pub struct Load {
    pub per_second: f64,
    pub latencies: Vec<Duration>,
}

pub fn block_on<T>(work: impl Future<Output = T>) -> T {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    runtime.enable_all().build().unwrap().block_on(work)
}

/// Has each of `clients` do `request` over and over, for `span`.
pub async fn load(
    api: &Api,
    clients: usize,
    span: Duration,
    request: impl AsyncFn(&mut Connection),
) -> Load {
    let began = Instant::now();
    let client = async |_| {
        let (mut connection, mut latencies) = (Connection::open(api).await, Vec::new());
        while began.elapsed() < span {
            let sent = Instant::now();
            request(&mut connection).await;
            latencies.push(sent.elapsed());
        }
        latencies
    };
    let latencies = join_all((0..clients).map(client)).await.concat();
    Load {
        per_second: latencies.len() as f64 / began.elapsed().as_secs_f64(),
        latencies,
    }
}

impl Connection {
    pub async fn open(api: &Api) -> Self {
        let stream = TcpStream::connect(api.url.trim_start_matches("http://"));
        let stream = stream.await.unwrap();
        stream.set_nodelay(true).unwrap();
        Self {
            stream: BufReader::new(stream),
            token: api.token.clone(),
        }
    }

    /// Runs a workflow under a fresh id, and checks that it returns `result`.
    pub async fn run(&mut self, workflow: &str, input: &str, result: &str) {
        let start = format!(r#"{{"workflow":"{workflow}","input":{input}}}"#);
        let run = self.post("/v1/runs?wait=10m", &start).await;
        assert!(run.contains(&format!(r#""result":{result},"#)), "{run}");
    }

    /// The body of an answer that must be a success.
    pub async fn post(&mut self, path: &str, body: &str) -> String {
        let request = format!(
            "POST {path} HTTP/1.1\r\nhost: bench\r\nauthorization: Bearer {}\r\n\
             content-length: {}\r\n\r\n{body}",
            self.token,
            body.len()
        );
        self.stream.write_all(request.as_bytes()).await.unwrap();
        let mut head = String::with_capacity(256);
        while self.stream.read_line(&mut head).await.unwrap() > "\r\n".len() {}
        let mut headers = head.lines();
        let length = headers.find_map(|line| line.strip_prefix("content-length: "));
        let mut body = vec![0; length.unwrap().parse().unwrap()];
        self.stream.read_exact(&mut body).await.unwrap();
        let body = String::from_utf8(body).unwrap();
        assert!(head.starts_with("HTTP/1.1 200"), "{head}{body}");
        body
    }
}
