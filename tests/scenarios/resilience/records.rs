//! Records come from anyone who can push. A bad one harms nothing, and hides no other SubTask.

use serde_json::{Value, json};

use crate::support::{TestEnvironment, TestUser};

pub struct RawRefWriter(pub TestUser);

impl RawRefWriter {
    pub fn new(environment: &TestEnvironment) -> Self {
        Self(
            environment
                .get_user("human")
                .with_directory(environment.directory.join("origin.git")),
        )
    }

    pub fn read_record(&self, id: &str) -> Value {
        serde_json::from_str(
            &self
                .0
                .run_git(&format!("log -1 --format=%B refs/workflow/subtasks/{id}")),
        )
        .unwrap()
    }

    /// Writes commits with these messages, under `refs/workflow/`.
    pub fn write_records(&self, records: impl IntoIterator<Item = (String, Vec<u8>)>) {
        let commit = |(name, message): (String, Vec<u8>)| {
            let head = format!(
                "commit refs/workflow/{name}\ncommitter f <f@example.com> 1 +0000\ndata {}\n",
                message.len()
            );
            [head.as_bytes(), &message, b"\n"].concat()
        };
        self.0.write_file(
            "../forged",
            records.into_iter().flat_map(commit).collect::<Vec<_>>(),
        );
        self.0
            .run_shell("git fast-import --quiet --force < ../forged");
    }
}

/// `record` as the SubTask `id`, with some fields replaced.
pub fn alter_record(record: &Value, id: &str, fields: Value) -> (String, Vec<u8>) {
    let mut record = record.clone();
    record["id"] = id.into();
    record
        .as_object_mut()
        .unwrap()
        .extend(fields.as_object().unwrap().clone());
    (format!("subtasks/{id}"), record.to_string().into_bytes())
}

fn get_overview_state(user: &TestUser, id: &str) -> Value {
    let listed = user.run_workflow("status --all").assert_success()["subtasks"].take();
    listed
        .as_array()
        .unwrap()
        .iter()
        .find(|it| it["subtask"] == id)
        .unwrap()["state"]
        .clone()
}

#[test]
fn bad_records_hide_nothing_and_stop_nothing() {
    let environment = TestEnvironment::new();
    let (worktree, ref_writer) = (
        environment.create_ready_subtask("a.txt"),
        RawRefWriter::new(&environment),
    );
    let (good, absent, trunk) = (
        ref_writer.read_record("sk-101"),
        "1".repeat(40),
        environment.run_origin_git("rev-parse main"),
    );
    let victim = environment.directory.join("victim");
    let unreadable = [
        ("subtasks/sk-11".into(), b"\xff\xfe not JSON".to_vec()),
        ("subtasks/sk-12".into(), "[".repeat(100_000).into_bytes()),
        alter_record(&good, "sk-13", json!({ "padding": "x".repeat(9 << 20) })),
        alter_record(&good, "sk-14", json!({ "id": "../../../victim" })),
        alter_record(
            &good,
            "sk-15",
            json!({ "parent": format!("--output={}", victim.display()) }),
        ),
        alter_record(
            &good,
            "sk-16",
            json!({ "published": { "base": trunk, "head": format!("--output={}", victim.display()) } }),
        ),
        alter_record(&good, "sk-17", json!({ "title": "\u{1b}]0;title\u{7}" })),
        alter_record(&good, "sk-18", json!({ "id": "sk-101" })),
        alter_record(&good, "sk-19", json!({ "version": 2 })),
        ("subtasks/sk-102/below".into(), b"{}".to_vec()),
    ];
    let nowhere = json!({ "base": absent, "head": absent });
    let misleading = [
        alter_record(&good, "sk-21", json!({})),
        alter_record(
            &good,
            "sk-22",
            json!({ "pull": { "number": 9, "id": "\") { x }", "url": "\u{1b}[2J" } }),
        ),
        alter_record(
            &good,
            "sk-23",
            json!({ "published": nowhere, "pull": null }),
        ),
        alter_record(
            &good,
            "sk-24",
            json!({ "parent": "sk-25", "published": null, "pull": null }),
        ),
        alter_record(
            &good,
            "sk-25",
            json!({ "parent": "sk-24", "published": null, "pull": null }),
        ),
        alter_record(
            &good,
            "sk-26",
            json!({ "published": nowhere, "outcome": { "kind": "merged", "commit": absent, "head": absent } }),
        ),
        alter_record(
            &good,
            "sk-27",
            json!({ "parent": "sk-999", "owner": "../../victim" }),
        ),
    ];
    ref_writer.write_records(unreadable.into_iter().chain(misleading));
    ref_writer
        .0
        .run_shell("git update-ref refs/workflow/subtasks/sk-10 main:README.md");

    assert_eq!(get_overview_state(&worktree, "sk-101"), "REVIEW");
    for line in [
        "status --all",
        "status --task TASK-42",
        "status --subtask sk-22",
        "admin doctor",
    ] {
        let output = environment.get_agent().run_workflow_raw(line);
        assert!(
            ![output.stdout, output.stderr].concat().contains(&0x1b),
            "`{line}` steers the terminal"
        );
    }
    for number in 10..=19 {
        let code = if number == 19 {
            "UPGRADE_REQUIRED"
        } else {
            "RECORD_INVALID"
        };
        let refused = environment
            .get_agent()
            .run_workflow(&format!("start --resume sk-{number}"))
            .assert_failure(code);
        assert!(refused.to_string().len() < 2000);
    }
    let bad = || environment.run_origin_git("for-each-ref 'refs/workflow/subtasks/sk-1?'");
    let before = bad();
    assert_eq!(
        environment
            .get_agent()
            .start_subtask("Another")
            .get_subtask_id(),
        "sk-103"
    );
    environment.report_ci(&worktree, "pending");
    environment
        .get_human()
        .run_workflow("gate approve sk-101")
        .assert_success();
    environment.report_ci(&worktree, "success");
    environment
        .get_agent()
        .run_workflow("admin advance")
        .assert_success();
    assert!(environment.is_on_trunk("a.txt") && !worktree.directory.exists() && !victim.exists());
    assert_eq!(
        (
            environment.run_origin_git("for-each-ref refs/heads/feature"),
            bad()
        ),
        (String::new(), before)
    );
}

#[test]
fn an_invalid_counter_archive_merge_lease_or_audit_log_stops_nothing() {
    let environment = TestEnvironment::new();
    let (worktree, ref_writer) = (
        environment.create_ready_subtask("a.txt"),
        RawRefWriter::new(&environment),
    );
    let spoil = "for name in $(git for-each-ref --format='%(refname)' refs/notes) refs/workflow/shared/archive; do \
                 git update-ref $name main:README.md; done";
    ref_writer.0.run_shell(spoil);
    let huge = "{ printf '\\0\"subject\":'; head -c 1000000 /dev/zero | tr '\\0' x; } | git hash-object -w --stdin";
    ref_writer.0.run_shell(&format!(
        "git notes --ref workflow/stranger add -C $({huge}) main"
    ));
    ref_writer.write_records(
        ["counter", "landing"].map(|name| (format!("shared/{name}"), b"damaged".to_vec())),
    );

    assert_eq!(
        environment
            .get_human()
            .run_workflow("gate approve sk-101")
            .assert_success()["state"],
        "MERGED"
    );
    assert!(!worktree.directory.exists());
    let other = environment.get_user_in_clone("agent", "other");
    assert_eq!(
        other.run_workflow("admin audit").assert_success()["total"],
        4
    );
    assert_eq!(
        other
            .run_workflow("status --subtask sk-101")
            .assert_success()["state"],
        "MERGED"
    );
    assert_eq!(other.start_subtask("Another").get_subtask_id(), "sk-102");
}
