//! The specification's JSON examples, field for field.

use serde_json::{Value, json};

use crate::support::TestEnvironment;

#[track_caller]
fn assert_matches_example(data: &Value, example: Value) {
    for (field, value) in example.as_object().unwrap() {
        assert_eq!(&data[field], value, "{field} in {data:#}");
    }
}

#[test]
fn start_returns_the_worktree() {
    let environment = TestEnvironment::new();
    environment
        .get_agent()
        .start_subtask("추천 정책 선택 경계 추가");
    let started = environment.get_agent().run_workflow(
        "start --task TASK-42 --type feature --title '신규 추천 정책 구현' --requires sk-101",
    );
    let example = json!({
        "task": "TASK-42",
        "subtask": "sk-102",
        "branch": "feature/sk-102",
        "workspace": { "path": environment.directory.join("repo.worktrees/sk-102") },
        "state": "DEVELOPMENT",
        "next": ["check"],
    });
    assert_matches_example(&started.assert_success(), example);
}

#[test]
fn commands_that_change_a_subtask_need_its_worktree() {
    let environment = TestEnvironment::new();
    environment.get_agent().start_subtask("A change");
    let korean = environment.get_agent().with_env("WORKFLOW_LANG", "ko");
    let example = json!({
        "code": "WORKTREE_REQUIRED",
        "message": "이 작업은 관리되는 SubTask Worktree에서 실행해야 합니다.",
        "next": ["status --subtask sk-101"],
    });
    let before = environment.get_remote_state();
    for line in [
        "check",
        "review open --body-file pr.md --risk normal",
        "review update --revision rv-1",
        "stack --clear",
        "sync",
    ] {
        assert_eq!(
            korean
                .run_workflow(line)
                .assert_failure("WORKTREE_REQUIRED"),
            example
        );
        environment
            .get_agent()
            .with_directory("..")
            .run_workflow(line)
            .assert_failure("WORKTREE_REQUIRED");
    }
    assert_eq!(environment.get_remote_state(), before);
}

#[test]
fn status_names_the_gate_that_is_waiting() {
    let environment = TestEnvironment::new();
    let worktree = environment.create_ready_subtask("policy.txt");
    let example = json!({
        "task": "TASK-42",
        "subtask": "sk-101",
        "workspace": { "path": worktree.directory },
        "branch": "feature/sk-101",
        "state": "REVIEW",
        "blocked_by": ["human_approval"],
        "next": [{ "actor": "human", "command": "gate approve sk-101" }],
    });
    assert_matches_example(&worktree.get_status(), example.clone());
    assert_matches_example(
        &environment
            .get_agent()
            .run_workflow("status --subtask sk-101")
            .assert_success(),
        example,
    );
}

#[test]
fn an_agent_at_any_gate_is_sent_to_a_person() {
    let environment = TestEnvironment::new();
    let worktree = environment
        .create_draft("policy.txt")
        .with_env("WORKFLOW_LANG", "ko");
    let before = environment.get_remote_state();
    for line in [
        "gate ready sk-101",
        "gate approve sk-101",
        "gate deploy",
        "gate release",
    ] {
        let example =
            json!({ "message": "사람 리뷰어의 확인이 필요합니다.", "next": ["human_review"] });
        assert_matches_example(
            &worktree.run_workflow(line).assert_failure("HUMAN_REQUIRED"),
            example,
        );
    }
    assert_eq!(environment.get_remote_state(), before);
}

#[test]
fn a_sync_conflict_names_the_worktree() {
    let environment = TestEnvironment::new();
    let worktree = environment
        .create_draft("policy.txt")
        .with_env("WORKFLOW_LANG", "ko");
    environment.push_files("main", &[("policy.txt", "another\n")]);
    let example = json!({
        "message": "자동으로 동기화할 수 없는 코드 충돌이 있습니다.",
        "workspace": { "path": worktree.directory },
        "next": ["resolve_conflict"],
    });
    assert_matches_example(
        &worktree
            .run_workflow("sync")
            .assert_failure("SYNC_CONFLICT"),
        example,
    );
}
