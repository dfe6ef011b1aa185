//! Search attributes, filters and paging.

use reprise_core::Version;
use reprise_store::{Filter, Status};
use serde_json::json;

use super::host::{Host, check, name};

fn having(attributes: &[(&str, &str)]) -> Filter {
    let pair = |&(key, text): &(&str, &str)| (name(key), text.to_owned());
    Filter {
        attributes: attributes.iter().map(pair).collect(),
        ..Filter::default()
    }
}

/// The ids on all pages, which hold two runs each.
async fn listed(host: &Host, mut filter: Filter) -> Vec<String> {
    let mut ids = Vec::new();
    filter.most = 2;
    while let page = host.tenant.list(filter.clone()).await.unwrap()
        && let Some(last) = page.last()
    {
        assert!(page.len() <= 2);
        filter.before = Some(last.key);
        ids.extend(page.iter().map(|run| run.identity.address.id.to_string()));
    }
    ids
}

#[test]
fn runs_are_listed_newest_first_by_status_and_workflow() {
    check(async |host| {
        for (id, count) in [("a", 0), ("b", 1), ("c", 0), ("d", 1), ("e", 1)] {
            host.start(id, "listen", count).await;
        }
        host.start("f", "nap", 10).await;
        let mut filter = Filter::default();
        assert_eq!(
            listed(host, filter.clone()).await,
            ["f", "e", "d", "c", "b", "a"]
        );
        filter.status = Some(Status::Running);
        assert_eq!(listed(host, filter.clone()).await, ["f", "e", "d", "b"]);
        filter.workflow = Some("lifecycle/listen".parse().unwrap());
        assert_eq!(listed(host, filter).await, ["e", "d", "b"]);
    });
}

#[test]
fn runs_are_listed_by_version_across_workflows() {
    check(async |host| {
        host.start("a", "tagged", json!({"city": "Oslo"})).await;
        host.start("b", "listen", 0).await;
        host.start("c", "nap", 10).await;
        let run = host.tenant.run(&name("a"), None).await.unwrap();
        let on = |version: &Version, filter| Filter {
            version: Some(version.clone()),
            ..filter
        };
        let (theirs, other) = (&run.standing.version, &Version::of(b"other"));
        let (all, in_oslo) = (Filter::default, || having(&[("city", "Oslo")]));
        assert_eq!(listed(host, on(theirs, all())).await, ["c", "b", "a"]);
        assert_eq!(listed(host, on(theirs, in_oslo())).await, ["a"]);
        assert!(listed(host, on(other, all())).await.is_empty());
        assert!(listed(host, on(other, in_oslo())).await.is_empty());
    });
}

#[test]
fn runs_are_listed_by_all_of_the_attributes_asked_for() {
    check(async |host| {
        for (id, city, floor) in [
            ("a", "Oslo", 1),
            ("b", "Lima", 1),
            ("c", "Oslo", 2),
            ("d", "Oslo", 1),
        ] {
            let attributes = json!({"city": city, "floor": floor, "open": true});
            host.start(id, "tagged", attributes).await;
        }
        assert_eq!(
            listed(host, having(&[("city", "Oslo")])).await,
            ["d", "c", "a"]
        );
        let mut filter = having(&[("floor", "1"), ("open", "true"), ("city", "Oslo")]);
        assert_eq!(listed(host, filter.clone()).await, ["d", "a"]);
        host.terminate("d").await.unwrap();
        filter.status = Some(Status::Running);
        assert_eq!(listed(host, filter).await, ["a"]);
    });
}

#[test]
fn an_attribute_can_be_changed_and_removed() {
    check(async |host| {
        host.start("a", "tagged", json!({"city": "Oslo", "floor": 1}))
            .await;
        host.signal("a", "tag", json!({"city": "Lima", "floor": null}))
            .await;
        assert_eq!(listed(host, having(&[("city", "Lima")])).await, ["a"]);
        assert!(listed(host, having(&[("city", "Oslo")])).await.is_empty());
        assert!(listed(host, having(&[("floor", "1")])).await.is_empty());
    });
}
