//! Validation, limits, pagination and partial errors.

use std::collections::BTreeSet;

use apollo_compiler::Schema;
use apollo_compiler::schema::ExtendedType;
use serde_json::{Value, json};

use crate::world::World;

#[test]
fn unknown_fields_and_oversized_queries_are_refused_whole() {
    let world = World::new();
    let refuse = |fields: &str, reason| {
        let query = format!(r#"{{ repository(owner: "acme", name: "shop") {{ {fields} }} }}"#);
        assert!(
            world
                .graphql("agent", &query)
                .refused(reason)
                .get("data")
                .is_none()
        );
    };
    refuse("nameWithOnwer", "nameWithOnwer");
    refuse(
        "pullRequests { nodes { id } }",
        "MISSING_PAGINATION_BOUNDARIES",
    );
    refuse(
        "pullRequests(first: 101) { nodes { id } }",
        "EXCESSIVE_PAGINATION",
    );
    refuse(
        "pullRequests(first: 50) { nodes {
            reviewThreads(first: 100) { nodes { comments(first: 100) { totalCount } } } } }",
        "505050 possible nodes",
    );
}

#[test]
fn an_error_spoils_only_its_own_field() {
    let world = World::with_pull();
    world.control("set checks-forbidden on");
    let query = r#"{ pulls: nodes(ids: ["PR_9", "PR_2"]) { ... on PullRequest { number statusCheckRollup { state } } } }"#;
    let body = world
        .graphql("agent", query)
        .refused("Resource not accessible");
    assert_eq!(
        body["data"]["pulls"],
        json!([null, {"number": 2, "statusCheckRollup": null}])
    );
    assert_eq!(
        [0, 1].map(|index| json!([body["errors"][index]["type"], body["errors"][index]["path"]])),
        [
            json!(["NOT_FOUND", ["pulls", 0]]),
            json!(["FORBIDDEN", ["pulls", 1, "statusCheckRollup"]])
        ]
    );
}

#[test]
fn pages_cover_every_thread_once() {
    let world = World::with_pull();
    world.control("threads 2 250 --grade R");
    let expected: Vec<_> = (1..=250)
        .map(|position| format!("[R] Thread {position}"))
        .collect();
    let query = r#"query($endCursor: String) { node(id: "PR_2") { ... on PullRequest {
        reviewThreads(first: 100, after: $endCursor) {
            pageInfo { hasNextPage endCursor } nodes { comments(first: 1) { nodes { body } } } } } } }"#;
    let filter = ".data.node.reviewThreads.nodes[].comments.nodes[0].body";
    let by_graphql = world.sh(
        "agent",
        &format!("gh api graphql --paginate -f query='{query}' --jq '{filter}'"),
    );
    assert_eq!(by_graphql.text(), expected.join("\n"));
    let by_rest = world.sh(
        "agent",
        "gh api --paginate repos/acme/shop/pulls/2/comments --jq '.[].body'",
    );
    assert_eq!(by_rest.text(), expected.join("\n"));
}

/// The schema and the resolvers are written apart, so this asks a well-filled world for every field.
#[test]
fn every_field_of_the_schema_is_served() {
    let world = World::up("full", &["--merge-queue"]);
    let head = world.open("change", "main");
    for command in [
        "set required-checks build",
        "ci change success --annotation a:1:b",
        "threads 2 1 --resolved",
    ] {
        world.control(command);
    }
    world.control("ci change success --status --name lint");
    world
        .rest("agent", "POST labels", json!({"name": "risk"}))
        .json();
    world
        .rest("agent", "POST issues/2/labels", json!(["risk"]))
        .json();
    world
        .rest(
            "agent",
            "POST issues/2/comments",
            json!({"body": "On the change."}),
        )
        .json();
    world
        .rest(
            "agent",
            &format!("POST commits/{head}/comments"),
            json!({"body": "On the commit."}),
        )
        .json();
    let deployment = world
        .rest("agent", "POST deployments", json!({"ref": head}))
        .json()["id"]
        .take();
    world
        .rest(
            "agent",
            &format!("POST deployments/{deployment}/statuses"),
            json!({"state": "queued"}),
        )
        .json();
    world
        .mutate("agent", "enqueuePullRequest", r#"pullRequestId: "PR_2""#)
        .json();

    let files = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/schema")).unwrap();
    let text: String = files
        .map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap())
        .collect();
    let schema = Schema::parse(text, "schema").unwrap();
    let (mut queue, mut seen) = (
        vec!["R_shop".to_string(), format!("C_{head}")],
        BTreeSet::new(),
    );
    while let Some(id) = queue.pop() {
        let query = format!(
            r#"{{ node(id: "{id}") {{ {} }} }}"#,
            every_field(&schema, "Node", true)
        );
        collect_new_kinds(
            &world.graphql("human", &query).json(),
            &mut seen,
            &mut queue,
        );
    }
    assert_eq!(seen.into_iter().collect::<Vec<_>>(), FETCHABLE);
}

const FETCHABLE: [&str; 17] = [
    "Bot",
    "CheckRun",
    "Commit",
    "CommitComment",
    "Deployment",
    "Issue",
    "IssueComment",
    "Label",
    "MergeQueue",
    "PullRequest",
    "PullRequestReview",
    "PullRequestReviewComment",
    "PullRequestReviewThread",
    "Ref",
    "Repository",
    "StatusContext",
    "User",
];

/// Selects every field that needs no argument, stopping at the objects that can be fetched by id.
fn every_field(schema: &Schema, name: &str, is_root: bool) -> String {
    let object = match &schema.types[name] {
        ExtendedType::Object(_) if !is_root && FETCHABLE.contains(&name) => {
            return "__typename id".into();
        }
        ExtendedType::Object(object) => object,
        _ => {
            let members = schema
                .types
                .keys()
                .filter(|member| schema.is_subtype(name, member));
            let members = members.filter(|member| !is_root || FETCHABLE.contains(&member.as_str()));
            return members
                .map(|member| {
                    format!(
                        "... on {member} {{ {} }}",
                        every_field(schema, member, is_root)
                    )
                })
                .collect();
        }
    };
    let askable = object.fields.values().filter(|field| {
        !field
            .arguments
            .iter()
            .any(|argument| argument.is_required())
    });
    let selections = askable.map(|field| {
        let arguments = match field.name.as_str() {
            "isRequired" => "(pullRequestNumber: 2)",
            _ if field.argument_by_name("first").is_some() => "(first: 9)",
            _ => "",
        };
        let inner = field.ty.inner_named_type();
        let is_leaf = schema.types[inner].is_leaf();
        let selection = if is_leaf {
            String::new()
        } else {
            format!("{{ {} }}", every_field(schema, inner, false))
        };
        format!("{name}_{0}: {0}{arguments} {selection} ", field.name)
    });
    selections.collect()
}

fn collect_new_kinds(value: &Value, seen: &mut BTreeSet<String>, queue: &mut Vec<String>) {
    if let (Some(kind), Some(id)) = (value["__typename"].as_str(), value["id"].as_str())
        && seen.insert(kind.into())
    {
        queue.push(id.into());
    }
    let children = value
        .as_array()
        .into_iter()
        .flatten()
        .chain(value.as_object().into_iter().flat_map(|map| map.values()));
    children.for_each(|child| collect_new_kinds(child, seen, queue));
}
