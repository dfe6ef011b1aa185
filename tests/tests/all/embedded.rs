//! The engine as a library.

use std::{sync::Arc, time::Duration};

use reprise_core::{Name, Outcome, Payload};
use reprise_engine::{Engine, Error, NewRun, NewSignal, Options, UpdateStatus, store::Sqlite};
use reprise_tests::guests;

const WAIT: Duration = Duration::from_secs(60);

fn name(text: &str) -> Name {
    text.parse().unwrap()
}

fn json(text: &str) -> Payload {
    text.parse().unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn an_application_can_embed_the_engine() {
    let data = tempfile::tempdir().unwrap();
    let store = Arc::new(Sqlite::open(data.path()).unwrap());
    let engine = Engine::open(store, guests::sandbox(), Options::default());
    let engine = engine.await.unwrap();
    let tenant = engine.default_tenant();
    let component = guests::component("bench");
    tenant.deploy(&name("bench"), component).await.unwrap();

    for workflow in ["bench/chain", "bench/fanout", "bench/nap"] {
        let new = NewRun::new(workflow.parse().unwrap(), json("30"));
        let run = tenant.start(new, WAIT).await.unwrap().run;
        assert_eq!(run.standing.outcome, Some(Outcome::Ok(json("30"))));
    }

    let new = NewRun::new("bench/counter".parse().unwrap(), json("10"));
    let run = tenant.start(new, Duration::ZERO).await.unwrap().run;
    let id = &run.identity.address.id;
    let add = |amount| tenant.update(id, name("add"), json(amount), None, WAIT);
    assert!(matches!(add("-1").await, Err(Error::Refused(_))));
    let added = add("5").await.unwrap();
    assert!(matches!(added, UpdateStatus::Answered(Outcome::Ok(total)) if total == json("15")));
    let total = tenant.query(&run, &name("total"), &Payload::null()).await;
    assert_eq!(total.unwrap(), json("15"));
    let done = NewSignal {
        name: name("done"),
        payload: Payload::null(),
        key: None,
    };
    let run = tenant.signal(id, done).await.unwrap();
    assert_eq!(run.standing.outcome, Some(Outcome::Ok(json("15"))));
    engine.stop(WAIT).await;
}
