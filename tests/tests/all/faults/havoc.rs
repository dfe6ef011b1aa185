//! The hosts and their store, and what goes wrong with them.

use std::{fs, path::PathBuf, thread::sleep, time::Duration};

use jiff::Timestamp;
use rand::{RngExt, seq::SliceRandom};
use rand_chacha::ChaCha8Rng;
use reprise_test_postgres::{Proxy, Server};
use reprise_tests::host::{Api, Home, Host, eventually};
use rustix::process::Signal;

use super::workload::Workload;

const LEASE: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    Kill,
    Terminate,
    /// SIGSTOP, until the other nodes have taken its runs over.
    Freeze,
    DropConnections,
    /// The server hears a node and commits, but its answers are lost.
    LoseAnswers,
    RestartPostgres,
    CrashPostgres,
    /// Writes fail past some point in each file.
    FillDisk,
}

pub struct Site {
    pub nodes: Vec<Node>,
    server: Option<Server>,
}

pub struct Node {
    pub host: Host,
    pub home: Home,
    /// Its way to PostgreSQL.
    proxy: Option<Proxy>,
    /// When it went on after losing its lease, as far as its present log does not say.
    lapses: Vec<Timestamp>,
}

impl Fault {
    /// Each kind comes as often as any other.
    pub fn plan(kinds: &[Self], count: usize, chance: &mut ChaCha8Rng) -> Vec<Self> {
        let mut plan = Vec::from_iter(kinds.iter().copied().cycle().take(count));
        plan.shuffle(chance);
        plan
    }
}

impl Site {
    pub fn sqlite(program: Option<PathBuf>) -> Self {
        let nodes = vec![Node::start(Home::on_sqlite(), None, program)];
        let server = None;
        Self { nodes, server }
    }

    pub fn postgres(program: Option<PathBuf>) -> Self {
        let server = Server::start();
        let node = |_| {
            let proxy = Proxy::to(&server);
            let home = Home::on_postgres(&proxy.url());
            Node::start(home, Some(proxy), program.clone())
        };
        Self {
            nodes: (0..3).map(node).collect(),
            server: Some(server),
        }
    }

    pub fn apis(&self) -> Vec<Api> {
        self.nodes.iter().map(|it| it.host.api.clone()).collect()
    }

    pub fn kinds(&self) -> &'static [Fault] {
        match self.server {
            None => &[Fault::Kill, Fault::FillDisk],
            Some(_) => &[
                Fault::Kill,
                Fault::Terminate,
                Fault::Freeze,
                Fault::DropConnections,
                Fault::LoseAnswers,
                Fault::RestartPostgres,
                Fault::CrashPostgres,
            ],
        }
    }

    /// Brings a fault about, and ends it.
    pub fn suffer(&mut self, fault: Fault, chance: &mut ChaCha8Rng, workload: &Workload) {
        let number = chance.random_range(0..self.nodes.len());
        let a_while = Duration::from_millis(chance.random_range(50..400));
        let (node, server) = (&mut self.nodes[number], self.server.as_mut());
        assert!(!node.host.process.has_ended(), "it quit: {}", node.log());
        match fault {
            Fault::Kill | Fault::Terminate => {
                match fault {
                    Fault::Kill => drop(node.host.process.end(Signal::KILL)),
                    _ => assert!(node.host.process.end(Signal::TERM).success()),
                }
                node.lapses = node.lapses();
                node.host = node.home.serve();
                workload.move_node(number, node.host.api.clone());
            }
            Fault::Freeze => {
                node.host.process.signal(Signal::STOP);
                let (server, sql) = (server.unwrap(), "SELECT count(*) FROM reprise.nodes");
                sleep(LEASE);
                eventually("its dismissal", || {
                    (server.sql(sql).parse::<u32>().unwrap() < 3).then_some(())
                });
                sleep(a_while);
                node.lapses.push(Timestamp::now());
                node.host.process.signal(Signal::CONT);
            }
            Fault::DropConnections => node.proxy.as_ref().unwrap().cut(),
            Fault::LoseAnswers => {
                let proxy = node.proxy.as_ref().unwrap();
                proxy.mute();
                sleep(4 * a_while);
                proxy.cut();
            }
            Fault::RestartPostgres | Fault::CrashPostgres => {
                let server = server.unwrap();
                match fault {
                    Fault::RestartPostgres => server.stop(),
                    _ => server.crash(),
                }
                sleep(a_while);
                server.start_again();
            }
            Fault::FillDisk => {
                let log = fs::metadata(node.home.path().join("reprise.db-wal")).unwrap();
                let room = chance.random::<f64>().powi(4) * log.len() as f64;
                node.host.process.limit_files(Some(room as u64));
                sleep(a_while);
                node.host.process.limit_files(None);
            }
        }
    }
}

impl Node {
    fn start(home: Home, proxy: Option<Proxy>, program: Option<PathBuf>) -> Self {
        let mut home = home.with_output(&format!("[store]\nlease = '{LEASE:?}'"));
        home.program = program;
        Self {
            host: home.serve(),
            home,
            proxy,
            lapses: Vec::new(),
        }
    }

    /// When it went on after losing its lease. A busy machine can bring that about, too.
    pub fn lapses(&self) -> Vec<Timestamp> {
        let log = self.log();
        let lines = log.lines().filter(|line| line.contains("lease ran out"));
        let logged = lines.map(|line| line.split(' ').next().unwrap().parse().unwrap());
        self.lapses.iter().copied().chain(logged).collect()
    }

    fn log(&self) -> String {
        let log = fs::read(self.home.path().join("log")).unwrap();
        String::from_utf8_lossy(&log).into_owned()
    }
}
