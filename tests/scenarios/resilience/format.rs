//! Data that an earlier version stored is read without loss.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use workflow::model::audit_event::AuditEvent;
use workflow::model::delivery::DeliveryRecord;
use workflow::model::records::{IdCounter, MergeLeaseRecord, Subtask};
use workflow::model::snapshot::FileSnapshotRecord;
use workflow::model::worktree_record::WorktreeRecord;
use workflow::rules::threads::CommentMarker;
use workflow::rules::{approval, body, marker, rollout};
use workflow::store::codec;

use crate::support::{TestEnvironment, get_worktree_path};

const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/testdata/format-1");

/// Later versions may add fields.
fn contains_all_fields(now: &Value, stored: &Value) -> bool {
    match (now, stored) {
        (Value::Object(_), Value::Object(fields)) => fields
            .iter()
            .all(|(name, field)| name == "nonce" || contains_all_fields(&now[name], field)),
        (Value::Array(now), Value::Array(stored)) => {
            now.len() == stored.len()
                && now
                    .iter()
                    .zip(stored)
                    .all(|(now, stored)| contains_all_fields(now, stored))
        }
        _ => now == stored,
    }
}

/// Reads a record a line, and returns how many there are. Written again, none may have lost a field.
fn assert_records_round_trip<T: Serialize + DeserializeOwned>(lines: String) -> usize {
    let read = |line: &&str| {
        let again = codec::encode_record(&codec::decode_record::<T>("stored", line).unwrap());
        assert!(
            contains_all_fields(&again.parse().unwrap(), &line.parse().unwrap()),
            "{line}\nbecame\n{again}"
        );
    };
    lines
        .lines()
        .filter(|line| !line.is_empty())
        .inspect(read)
        .count()
}

#[test]
fn a_version_1_repository_is_read_without_loss() {
    let environment = TestEnvironment::new();
    let root = environment
        .get_agent()
        .with_directory(&environment.directory)
        .with_env("FIXTURE", FIXTURE)
        .without_env("GH_REPO");
    root.run_shell("git init -q old; cd old; git fetch -q \"$FIXTURE/clone.bundle\" 'refs/*:refs/*'; git reset -q --hard origin/main
         mkdir .git/workflow; cp \"$FIXTURE/clone.json\" .git/workflow
         git init -q --bare ../old.git; git remote add origin ../old.git
         git push -q origin main 'refs/heads/feature/*' 'refs/workflow/subtasks/*' 'refs/workflow/shared/*' 'refs/notes/*'
         git clone -q ../old.git ../new",
    );
    let (old, new) = (root.with_directory("old"), root.with_directory("new"));
    let under = |name: &str| {
        old.run_git(&format!(
            "for-each-ref --format=%(contents) refs/workflow/{name}"
        ))
    };
    let counts = [
        assert_records_round_trip::<Subtask>(under("subtasks")),
        assert_records_round_trip::<Subtask>(
            old.run_git("log --format=%B refs/workflow/shared/archive"),
        ),
        assert_records_round_trip::<WorktreeRecord>(under("local/workspaces")),
        assert_records_round_trip::<FileSnapshotRecord>(under("local/snapshots")),
        assert_records_round_trip::<IdCounter>(under("shared/counter")),
        assert_records_round_trip::<MergeLeaseRecord>(under("shared/landing")),
        assert_records_round_trip::<DeliveryRecord>(under("shared/delivery")),
    ];
    assert_eq!(counts, [4, 2, 3, 2, 1, 1, 1]);
    let events = assert_records_round_trip::<AuditEvent>(
        old.run_shell("git grep -h . $(git for-each-ref --format='%(refname)' refs/notes)"),
    );
    assert!(events > 10 && new.run_workflow("admin audit").assert_success()["total"] == events);

    let listed = old.run_workflow("status").assert_success()["subtasks"].take();
    let ids: Vec<_> = listed
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["subtask"].as_str().unwrap())
        .collect();
    assert_eq!(ids, ["sk-104", "sk-105", "sk-106"]);
    assert_eq!(
        old.run_workflow("admin restore").assert_success()["snapshots"][0]["reason"],
        "discard"
    );
    let status = |id: &str| {
        new.run_workflow(&format!("status --subtask {id}"))
            .assert_success()
    };
    assert_eq!(
        [&status("sk-101")["state"], &status("sk-103")["state"]],
        ["MERGED", "CLOSED"]
    );
    let deployed = status("sk-102");
    assert_eq!(
        [
            &deployed["deployment"]["state"],
            &deployed["release"]["state"]
        ],
        ["PRODUCTION", "AWAITING_APPROVAL"]
    );
    assert_eq!(status("sk-105")["dependency"]["subtask"], json!("sk-104"));
    let started = new
        .run_workflow("start --task TASK-5 --type fix --title Next")
        .assert_success();
    assert!(get_worktree_path(&started).ends_with("sk-107"));
}

#[test]
fn version_1_markers_are_still_read() {
    let texts: Value = std::fs::read_to_string(format!("{FIXTURE}/github.json"))
        .unwrap()
        .parse()
        .unwrap();
    let text = |kind: &str, index: usize| texts[kind][index].as_str().unwrap();
    assert!(
        (0..4).all(|index| body::strip_generated_block(text("pulls", index)) == "Why and how.")
    );
    let approval_marker: approval::ApprovalMarker =
        marker::parse_leading_marker("approval", text("reviews", 1)).unwrap();
    assert_eq!(
        (
            approval_marker.pull_number,
            approval_marker.base_branch.as_str(),
            approval_marker.risk.to_string()
        ),
        (3, "main", "high".into())
    );
    assert!(
        approval::has_approval_marker(text("reviews", 0))
            && rollout::RolloutMarker::parse(text("comments", 0)).is_some()
    );
    let mark = |index| {
        marker::parse_marker::<CommentMarker>(
            "agent",
            text("comments", index).lines().last().unwrap(),
        )
        .unwrap()
    };
    assert!(mark(1).thread.is_none() && mark(2).thread.is_some());
    // A revision is told from an outside edit by this digest, which records hold.
    assert_eq!(
        body::compute_body_digest(text("pulls", 2)).as_str(),
        "c9ab25b806f5dfd6bff3eca1f5c57e06"
    );
}
