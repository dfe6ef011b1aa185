//! The suite on PostgreSQL, and what nodes that share a store must do.

#[path = "suite/mod.rs"]
mod suite;

use std::{collections::BTreeSet, process::Command, time::Duration};

use futures::future::{join_all, try_join_all};
use reprise_store::{Changes, Delivery, Disposition, Error, News, Postgres, Recipient, Run, Store};
use reprise_test_postgres::{Database, Proxy, Server};

use self::suite::*;

const ENDLESS: Duration = Duration::from_secs(3600);

/// Somewhere that a store can be opened, any number of times at once.
struct Place(Database);

impl Place {
    fn new() -> Self {
        Self(Database::new())
    }

    async fn open(&self) -> Box<dyn Store> {
        Box::new(Postgres::open(&self.0.url, ENDLESS).await.unwrap())
    }

    /// Ends a host's use of a store in the roughest way after which its claims are due at once.
    async fn abandon(store: Box<dyn Store>) {
        store.close().await;
    }
}

async fn eventually(mut holds: impl AsyncFnMut() -> bool) {
    let polling = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    let patience = Duration::from_secs(120);
    tokio::time::timeout(patience, polling).await.unwrap();
}

async fn stored(store: &dyn Store, run: &Run) -> Run {
    let found = store.run(&run.identity.address, None).await;
    found.unwrap().unwrap()
}

fn post_to(id: &str, seq: u64) -> Changes {
    Changes {
        deliveries: vec![Delivery {
            id: name(id),
            recipient: Recipient::Open,
            job: job(seq),
            receipt: None,
        }],
        ..Changes::default()
    }
}

#[tokio::test]
async fn nodes_that_start_together_share_one_store_and_claim_each_run_once() {
    let place = Place::new();
    let nodes = join_all((0..3).map(|_| place.open())).await;
    let ids: Vec<_> = (0..300).map(|n| n.to_string()).collect();
    let due = Disposition::Until(time(1));
    join_all(ids.iter().map(|id| create(&*nodes[0], id, due))).await;
    let claims = (0..30).map(|n| claim(&*nodes[n % 3], 1, 10));
    let claimed = join_all(claims).await.into_iter().flat_map(|it| it.0);
    let claimed = Vec::from_iter(claimed);
    assert_eq!(claimed.len(), 300);
    assert_eq!(BTreeSet::from_iter(claimed).len(), 300);
}

#[tokio::test]
async fn only_its_holder_moves_a_run_until_its_lease_runs_out() {
    let place = Place::new();
    let other = &*place.open().await;
    let holder = place.open().await;
    let run = create(&*holder, "run", Disposition::Held).await;
    let seen = stored(other, &run).await.standing.disposition;
    assert!(matches!(seen, Disposition::Elsewhere(_)));
    let refused = commit(other, &run, everything()).await;
    assert!(matches!(refused, Err(Error::Stale)));
    assert_eq!(claim(other, 99, 9).await.0, []);

    drop(holder);
    eventually(async || {
        let sql = "UPDATE reprise.nodes SET expires_at = now()
                   WHERE token = (SELECT claim FROM reprise.runs)";
        place.0.sql(sql);
        stored(other, &run).await.position.crashes == 1
    })
    .await;
    assert_eq!(claim(other, 0, 9).await.0, [name("run")]);
    commit(other, &run, everything()).await.unwrap();
}

#[tokio::test]
async fn runs_that_post_to_each_other_from_two_nodes_keep_their_order_and_are_told() {
    let place = Place::new();
    let (left, right) = (&*place.open().await, &*place.open().await);
    let mut news = right.peers().unwrap().subscribe();
    let a = create(left, "a", Disposition::Held).await;
    let b = create(right, "b", Disposition::Held).await;
    let post = async |store, mut run: Run, to| {
        for seq in 0..50 {
            run = commit(store, &run, post_to(to, seq)).await.unwrap();
        }
    };
    tokio::join!(post(left, a.clone(), "b"), post(right, b.clone(), "a"));
    for run in [&a, &b] {
        assert_eq!(inbox(left, run).await, Vec::from_iter((0..50).map(job)));
    }
    assert!(matches!(news.recv().await, Some(News::Posted(at)) if at == b.identity.address));
}

#[tokio::test]
async fn a_call_is_answered_or_ends_with_its_holder() {
    let place = Place::new();
    let (caller, holder) = (&*place.open().await, &*place.open().await);
    let mut news = holder.peers().unwrap().subscribe();
    let run = create(holder, "run", Disposition::Held).await;
    let Disposition::Elsewhere(node) = stored(caller, &run).await.standing.disposition else {
        panic!("the run is held");
    };
    let call = |body| (caller.peers().unwrap()).call(node, &run.identity.address, body);
    let (answer, ()) = tokio::join!(call(b"ping"), async {
        let Some(News::Call(call)) = news.recv().await else {
            panic!("there is no other news");
        };
        assert_eq!(call.body, b"ping");
        holder.peers().unwrap().answer(&call, b"pong").await;
    });
    assert_eq!(answer.unwrap().unwrap(), b"pong");
    let (answer, ()) = tokio::join!(call(b"again"), async {
        news.recv().await;
        holder.close().await;
    });
    assert_eq!(answer.unwrap(), None);
}

#[tokio::test]
async fn a_commit_or_a_claim_whose_answer_is_lost_is_read_back() {
    let server = Server::start();
    let proxy = Proxy::to(&server);
    let store = &Postgres::open(&proxy.url(), ENDLESS).await.unwrap();
    let run = create(store, "run", Disposition::Until(time(1))).await;
    let cut_once = async |sql| {
        eventually(async || server.sql(sql) == "t").await;
        proxy.cut();
    };
    proxy.mute();
    let is_moved = cut_once("SELECT moments = 2 FROM reprise.runs");
    let (committed, ()) = tokio::join!(commit(store, &run, everything()), is_moved);
    assert_eq!(committed.unwrap().position.moments, 2);
    assert_eq!(store.history(run.key, 0).await.unwrap().len(), 1);

    // Prepares the statement on the new connection, which takes an answer.
    assert_eq!(claim(store, 0, 0).await.0, []);
    proxy.mute();
    let is_claimed = cut_once("SELECT claim IS NOT NULL FROM reprise.runs");
    let (claimed, ()) = tokio::join!(claim(store, 99, 9), is_claimed);
    assert_eq!(claimed.0, [name("run")]);
}

#[tokio::test]
async fn commits_wait_for_a_server_that_has_crashed() {
    let mut server = Server::start();
    let store = &Postgres::open(&server.url(), ENDLESS).await.unwrap();
    let before = create(store, "before", Disposition::Idle).await;
    server.crash();
    let runs = ["a", "b"].map(|id| new_run("default", id, Disposition::Idle));
    let commits = try_join_all(runs.iter().map(|run| commit(store, run, everything())));
    let (committed, ()) = tokio::join!(commits, async {
        let error = store.peers().unwrap().contact_lost().await.to_string();
        assert!(error.contains("cannot reach PostgreSQL"), "{error}");
        server.start_again();
    });
    committed.unwrap();
    assert_eq!(stored(store, &before).await.position.moments, 1);
}

#[tokio::test]
async fn an_at_sign_in_the_query_ends_no_credentials() {
    let server = Server::start();
    let base = format!("postgres://127.0.0.1:{}/postgres", server.port());
    let url = format!("{base}?password=hunter2&user=me@127.0.0.1");
    let refused = Postgres::open(&url, ENDLESS).await.err().unwrap();
    let refused = refused.to_string();
    assert!(refused.contains("role \"me@127.0.0.1\""), "{refused}");
}

#[tokio::test]
async fn a_write_that_the_database_refuses_spares_those_beside_it() {
    let place = Place::new();
    let store = &*place.open().await;
    place
        .0
        .sql("ALTER TABLE reprise.runs ADD CHECK (id <> 'bad')");
    let runs = ["a", "b", "bad", "c", "d"].map(|id| new_run("default", id, Disposition::Idle));
    let commits = runs
        .iter()
        .map(|run| commit(store, run, Changes::default()));
    for (run, committed) in runs.iter().zip(join_all(commits).await) {
        let is_bad = run.identity.address.id == name("bad");
        assert_eq!(committed.is_err(), is_bad);
        if let Ok(committed) = committed {
            assert_eq!(stored(store, run).await.key.0, committed.key.0);
        }
    }
}

#[tokio::test]
async fn nodes_keep_their_runs_when_the_database_stalls_past_every_lease() {
    let place = Place::new();
    let (holder, other) = (place.open().await, place.open().await);
    let run = create(&*holder, "run", Disposition::Held).await;
    drop(holder);
    place.0.sql("UPDATE reprise.nodes SET expires_at = now()");
    let renewed = "SELECT count(*) FROM reprise.nodes WHERE expires_at > now()";
    eventually(async || place.0.sql(renewed) == "1").await;
    let judge = "SET search_path = reprise; SELECT dismiss_expired(max(token), '1h') FROM nodes";
    place.0.sql(judge);
    assert_eq!(stored(&*other, &run).await.position.crashes, 0);

    place.0.sql("UPDATE reprise.nodes SET judges_from = now()");
    eventually(async || stored(&*other, &run).await.position.crashes == 1).await;
}

#[tokio::test]
async fn a_node_that_froze_while_it_read_its_letters_is_dismissed() {
    let server = Server::start();
    let other = &Postgres::open(&server.url(), ENDLESS).await.unwrap();
    let run = create(other, "run", Disposition::Held).await;
    server.sql(
        "UPDATE reprise.runs SET claim = 999;
         INSERT INTO reprise.letters (recipient, sender) VALUES (999, 1)",
    );
    let url = server.url();
    let connected = tokio_postgres::connect(&url, tokio_postgres::NoTls).await;
    let (frozen, connection) = connected.unwrap();
    tokio::spawn(connection);
    let burning = "BEGIN; DELETE FROM reprise.letters";
    frozen.batch_execute(burning).await.unwrap();

    server.sql("INSERT INTO reprise.nodes (token, expires_at) VALUES (999, now())");
    eventually(async || stored(other, &run).await.position.crashes == 1).await;
}

#[tokio::test]
async fn a_store_of_a_newer_format_is_refused() {
    let place = Place::new();
    place.open().await.close().await;
    place.0.sql("UPDATE reprise.store SET format = 999");
    let opened = Postgres::open(&place.0.url, ENDLESS).await;
    assert!(matches!(opened, Err(Error::Newer { found: 999, .. })));
}

#[tokio::test]
async fn a_url_chooses_how_far_the_server_is_trusted() {
    let folder = tempfile::tempdir().unwrap();
    for stem in ["server", "stranger"] {
        let arguments = format!(
            "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN={stem} \
             -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE \
             -out {stem}.crt -keyout {stem}.key"
        );
        let mut openssl = Command::new("openssl");
        let made = openssl.args(arguments.split(' ')).current_dir(&folder);
        assert!(made.output().unwrap().status.success());
    }
    let [own, key, other] =
        ["server.crt", "server.key", "stranger.crt"].map(|file| folder.path().join(file));
    let server = Server::start_with(&["ssl=on"], &[&own, &key]);
    let (own, other, port) = (own.display(), other.display(), server.port());
    let (url, misnamed) = (
        server.url(),
        format!("postgresql://postgres@localhost:{port}/postgres"),
    );
    for (url, expected) in [
        (format!("{url}?sslmode=disable"), "f"),
        (url.clone(), "t"),
        (format!("{url}?sslmode=require&connect_timeout=99"), "t"),
        (format!("{url}?sslmode=verify-full&sslrootcert={own}"), "t"),
        (
            format!("{misnamed}?sslmode=verify-ca&sslrootcert={own}"),
            "t",
        ),
        (
            format!("{misnamed}?sslmode=verify-full&sslrootcert={own}"),
            "certificate",
        ),
        (
            format!("{url}?sslmode=require&sslrootcert={other}"),
            "certificate",
        ),
        (format!("{url}?sslmode=verify-full"), "certificate"),
        (format!("{url}?sslmode=on"), "sslmode is one of"),
        (format!("{url}?colour=red"), "unknown option `colour`"),
        ("mysql://user:hunter2@127.0.0.1".into(), "postgres://"),
    ] {
        let found = match Postgres::open(&url, ENDLESS).await {
            Err(error) => error.to_string(),
            Ok(_store) => server.sql(
                "SELECT ssl FROM pg_stat_ssl JOIN pg_stat_activity USING (pid)
                 WHERE application_name = 'reprise' ORDER BY backend_start DESC LIMIT 1",
            ),
        };
        let is_right = found == expected || (expected.len() > 1 && found.contains(expected));
        assert!(is_right && !found.contains("hunter2"), "{url}: {found}");
    }
}
