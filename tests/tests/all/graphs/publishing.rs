//! Which version of a graph a run gets.

use reprise_core::Payload;
use reprise_engine::{Error, NewRun};
use serde_json::{Value, json};

use super::host::{Host, cached_and_evicted, edges, graph, name, payload, result};

fn saying(word: &str) -> Value {
    json!({
        "state": {"word": {}},
        "nodes": {"write": {"config": {"writes": {"word": word}}}},
        "edges": edges(&["$start write"]),
        "outputs": {"word": "word"},
    })
}

async fn word_of(host: &Host, id: &str, new: NewRun) -> Value {
    host.start_as(id, new).await;
    result(&*host.finish(id).await)["word"].take()
}

fn say() -> NewRun {
    NewRun::new(graph("say"), Payload::null())
}

#[test]
fn the_app_s_own_types_judge_configs_along_with_all_else() {
    cached_and_evicted(async |host| {
        let document = json!({
            "nodes": {
                "copy": {"config": {"form": "x"}},
                "double": {},
                "flaky": {"config": {"failures": "many"}},
                "sign": {"config": {"loudly": true}},
            },
            "edges": edges(&["$start copy double flaky sign"]),
        });
        let name = graph("bad");
        let published = host
            .tenant
            .publish_graph(&name, document.to_string().into());
        let errors = published.await.unwrap().unwrap_err().0;
        let found = errors.iter().map(|it| format!("{} {}", it.code, it.path));
        let expected = [
            "unknown_field /nodes/double",
            "bad_config /nodes/copy/config",
            "bad_config /nodes/flaky/config",
            "bad_config /nodes/sign/config",
        ];
        assert_eq!(Vec::from_iter(found), expected);
        assert_eq!(
            errors[1].message,
            "`form` is not a setting; there are: from, to"
        );
        assert_eq!(host.tenant.graphs(&name.app).await.unwrap(), []);
    });
}

#[test]
fn new_runs_get_what_was_last_published() {
    cached_and_evicted(async |host| {
        let first = host.publish("say", &saying("one")).await;
        assert_ne!(host.publish("say", &saying("two")).await, first);
        assert_eq!(word_of(&host, "a", say()).await, "two");
        assert_eq!(host.publish("say", &saying("one")).await, first);
        assert_eq!(word_of(&host, "b", say()).await, "one");
        assert_eq!(host.finish("b").await.standing.version, first);
    });
}

#[test]
fn a_draft_is_only_for_runs_that_ask_for_its_component() {
    cached_and_evicted(async |host| {
        host.publish("say", &saying("published")).await;
        let (draft, say_name) = (saying("draft").to_string().into(), graph("say"));
        let stored = host.tenant.store_graph(&say_name, draft, None, false).await;
        stored.unwrap().unwrap();
        let component = reprise_core::Version::of(&reprise_tests::guests::component("graphs"));
        let parent = NewRun::new(graph("parent"), payload(json!(["say", null])));

        for (id, mut new) in [("own", say()), ("parent", parent)] {
            assert_eq!(word_of(&host, id, new.clone()).await, "published");
            new.version = Some(component.clone());
            assert_eq!(word_of(&host, &format!("{id}-draft"), new).await, "draft");
        }
    });
}

#[test]
fn a_graph_follows_a_deploy_and_a_rollback() {
    cached_and_evicted(async |host| {
        let old_code = reprise_core::Version::of(&reprise_tests::guests::component("graphs"));
        let on_old_code = host.publish("say", &saying("one")).await;
        host.redeploy().await;
        assert_eq!(word_of(&host, "carried", say()).await, "one");
        assert_ne!(host.finish("carried").await.standing.version, on_old_code);

        host.publish("say", &saying("two")).await;
        host.tenant.promote(&name("app"), &old_code).await.unwrap();
        assert_eq!(word_of(&host, "rolled-back", say()).await, "one");
    });
}

#[test]
fn a_graph_stays_on_its_code_when_a_deploy_lacks_its_functions() {
    cached_and_evicted(async |host| {
        let version = host.publish("say", &saying("one")).await;
        let unrelated = reprise_tests::guests::component("bench");
        host.tenant.deploy(&name("app"), unrelated).await.unwrap();
        assert_eq!(word_of(&host, "run", say()).await, "one");
        assert_eq!(host.finish("run").await.standing.version, version);
    });
}

#[test]
fn a_graph_cannot_take_a_workflow_s_name() {
    cached_and_evicted(async |host| {
        let (name, document) = (graph("parent"), saying("").to_string().into());
        let refusal = host.tenant.publish_graph(&name, document).await;
        assert!(matches!(refusal, Err(Error::Conflict(_))));
    });
}
