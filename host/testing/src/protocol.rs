//! What this crate and `reprise test-host` say to each other: one JSON value a line.
//!
//! The host begins with [`VERSION`]. The client then sends one [`Request`] at a time. Until the
//! host has replied to it, the host may ask for mocks, and gets a [`Mocked`] for each.

use std::{
    io::{self, BufRead, Write},
    path::PathBuf,
    time::Duration,
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::value::RawValue;

use crate::{Attempt, Failure, Interrupt, Status};

/// Changes whenever a line's meaning does.
pub const VERSION: u32 = 1;

/// A payload.
pub type Json = Box<RawValue>;

/// What the client asks. Each variant's comment ends with its reply, unless that is `null`.
#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    /// Deploys a component, and the graph documents in a folder. It comes first.
    Load {
        component: PathBuf,
        graphs: Option<PathBuf>,
    },
    /// Forgets all runs and mocks, and sets the clock back.
    Reset { seed: u64, faults: Faults },
    /// Has the host ask for the outcome of this activity's attempts.
    Mock { activity: String },
    /// Lets unmocked activities send requests to an origin.
    AllowHttp { origin: String },
    /// Gives unmocked activities a secret.
    Secret { name: String, value: String },
    /// Bounds the moments that one request may take.
    LimitMoments(u64),
    /// Starts a run: its id.
    Start {
        workflow: String,
        id: Option<String>,
        input: Json,
    },
    /// Sends a message at a time since the start, or at once if that has passed: its ticket.
    Send {
        id: String,
        message: Message,
        at: Duration,
    },
    /// Waits until a message is dealt with: a `Result<Json, Failure>`.
    Answer { ticket: usize },
    /// Asks a query: a `Result<Json, Failure>`.
    Query {
        id: String,
        name: String,
        input: Json,
    },
    /// Lets time pass.
    Advance(Duration),
    /// Reads the clock: a `Duration` since [`START`].
    Elapsed,
    /// Waits until a run stops running: its [`Standing`].
    Wait { id: String },
    /// Reads how a run stands now: its [`Standing`].
    Standing { id: String },
    /// Reads what the runs under an id asked for: `Vec<Command>`.
    Commands { id: String },
    /// Reads what they printed: a `String`.
    Logs { id: String },
    /// Reads a run's search attributes: an object.
    Attributes { id: String },
    /// Reads a graph's run: its [`Graph`].
    Graph { id: String },
    /// Reads the attempts that ran: `Vec<Attempt>`.
    Attempts { activity: String },
    /// Exports every run, oldest first: `Vec<History>`.
    Histories,
}

/// What the host says.
#[derive(Debug, Serialize, Deserialize)]
pub enum Response {
    /// How does this attempt go?
    Mock(Attempt),
    /// The request's reply.
    Done(Json),
    /// Why the test cannot go on.
    Failed(String),
}

/// How a mocked attempt went, or `None` if the mock panicked.
pub type Mocked = Option<(Result<Json, Failure>, Duration)>;

/// What can be sent to a run.
#[derive(Debug, Serialize, Deserialize)]
pub enum Message {
    Signal { name: String, payload: Json },
    Update { name: String, input: Json },
    Query { name: String, input: Json },
    Answer { interrupt: String, value: Json },
    Cancel,
}

/// How a run stands.
#[derive(Debug, Serialize, Deserialize)]
pub struct Standing {
    pub status: Status,
    pub outcome: Option<Result<Json, Failure>>,
}

/// A graph's run as of its last commit.
#[derive(Debug, Serialize, Deserialize)]
pub struct Graph {
    pub state: serde_json::Value,
    pub interrupts: Vec<Interrupt>,
}

/// One run's history, as `reprise history` writes it.
#[derive(Debug, Serialize, Deserialize)]
pub struct History {
    pub id: String,
    pub text: String,
}

/// What a seed may vary. [`Explore`](crate::Explore) describes each; the default is nothing.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Faults {
    pub latency: Duration,
    pub message_delay: Duration,
    pub failures: f64,
    pub repeats: f64,
    pub cancels: f64,
    pub evictions: f64,
}

/// What the clock reads at first, since the Unix epoch: midnight UTC on 1 January 2025.
pub const START: Duration = Duration::from_hours(482136);

/// Writes one line.
pub fn write(to: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(value)?;
    // A raw payload may have line breaks between its tokens.
    line.retain(|&byte| byte != b'\n');
    line.push(b'\n');
    to.write_all(&line)?;
    to.flush()
}

/// Reads one line. The other side's leaving is [`io::ErrorKind::UnexpectedEof`].
pub fn read<T: DeserializeOwned>(from: &mut impl BufRead) -> io::Result<T> {
    let mut line = String::new();
    from.read_line(&mut line)?;
    Ok(serde_json::from_str(&line)?)
}
