//! Records stay readable and are restored, and trunk follows the remote's default branch.

use workflow::model::records::TrackerLink;
use workflow::model::{ErrorCode, limits};
use workflow::store::codec::encode_readable_record;

use crate::support::{TestEnvironment, assert_contains};

/// Deletes every ref but `main` from the remote, as `git push --mirror` from a new clone does.
fn delete_remote_refs(environment: &TestEnvironment) {
    let listing = environment.run_origin_git(
        "for-each-ref --format=%(refname) refs/workflow refs/notes refs/heads/feature",
    );
    for ref_name in listing.lines() {
        environment.run_origin_git(&format!("update-ref -d {ref_name}"));
    }
}

fn list_remote_records(environment: &TestEnvironment) -> String {
    environment.run_origin_git("for-each-ref --format=%(refname:lstrip=3) refs/workflow/subtasks")
}

#[test]
fn a_conflict_list_above_the_shared_record_limit_is_read_back() {
    let environment = TestEnvironment::new();
    let directory = vec!["d".repeat(200); 4].join("/");
    let paths: Vec<_> = (0..350)
        .map(|index| format!("{directory}/{index}"))
        .collect();
    assert!(paths.concat().len() > limits::MAX_RECORD_BYTES);
    let worktree = environment.get_agent().start_subtask("A change");
    for path in &paths {
        worktree.write_file(path, "ours\n");
    }
    let files: Vec<_> = paths
        .iter()
        .map(|path| (path.as_str(), "theirs\n"))
        .collect();
    environment.push_files("main", &files);

    for _ in 0..2 {
        worktree
            .run_workflow("sync")
            .assert_failure("SYNC_CONFLICT");
    }
    worktree.run_workflow("sync --abort").assert_success();
    assert_eq!(worktree.read_file(&paths[349]), "ours\n");
}

#[test]
fn a_shared_record_that_a_reader_would_refuse_is_not_encoded() {
    let record = TrackerLink {
        error: Some("x".repeat(limits::MAX_RECORD_BYTES)),
        ..TrackerLink::default()
    };
    let error = encode_readable_record("refs/workflow/subtasks/sk-101", &record).unwrap_err();
    assert!(error.has_code(ErrorCode::RecordInvalid));
}

#[test]
fn each_clone_restores_its_own_active_subtasks() {
    let environment = TestEnvironment::with_auto_ci();
    let worktree = environment.create_draft("a.txt");
    let other_clone = environment.get_user_in_clone("agent", "other");
    other_clone.start_subtask("In another clone");
    environment.get_agent().start_subtask("To discard");
    environment
        .get_human()
        .run_workflow("admin discard sk-103")
        .assert_success();
    let head = environment.run_origin_git("rev-parse feature/sk-101");
    delete_remote_refs(&environment);

    assert_contains(&worktree.get_status()["warnings"], "sk-101");
    assert_eq!(list_remote_records(&environment), "sk-101");
    assert_eq!(environment.run_origin_git("rev-parse feature/sk-101"), head);
    let new_clone = environment.get_user_in_clone("agent", "new");
    assert_eq!(
        new_clone.start_subtask("After the loss").get_subtask_id(),
        "sk-104"
    );
    other_clone.run_workflow("status").assert_success();
    assert_eq!(list_remote_records(&environment), "sk-101\nsk-102\nsk-104");
    let archived = new_clone
        .run_workflow("status --subtask sk-103")
        .assert_success();
    assert_eq!(archived["state"], "CLOSED");
}

#[test]
fn a_subtask_that_another_clone_archived_is_not_revived() {
    let environment = TestEnvironment::with_auto_ci();
    let worktree = environment.create_draft("a.txt");
    environment.land_from_other_clone(&worktree);
    assert_eq!(list_remote_records(&environment), "");
    delete_remote_refs(&environment);

    // Only trunk shows a new clone that sk-101 was used.
    let new_clone = environment.get_user_in_clone("agent", "new");
    assert_eq!(
        new_clone.start_subtask("After the loss").get_subtask_id(),
        "sk-102"
    );
    assert_eq!(worktree.get_status()["state"], "MERGED");
    environment
        .get_user_in_clone("human", "gates")
        .run_workflow("status")
        .assert_success();
    worktree.get_status();
    assert_eq!(list_remote_records(&environment), "sk-102");
}

#[test]
fn a_changed_or_renamed_default_branch_is_followed() {
    let environment = TestEnvironment::new();
    let agent = environment.get_agent();
    let worktree = agent.start_subtask("A change");
    // The new default branch is at the same commit, so only its name shows the change.
    environment.run_origin_git("branch develop main");
    environment.run_origin_git("symbolic-ref HEAD refs/heads/develop");
    assert_contains(&worktree.get_status()["warnings"], "develop");

    environment.push_files("develop", &[("develop.txt", "new\n")]);
    environment.run_origin_git("branch -m develop 개발1");
    assert!(agent.start_subtask("Another").has_file("develop.txt"));
    worktree.run_sync();
    assert!(worktree.has_file("develop.txt"));
    assert_eq!(
        environment.count_round_trips(|| drop(worktree.run_sync())),
        1
    );
}

#[test]
fn a_misspelled_trunk_is_named_and_its_correction_is_fetched() {
    let environment = TestEnvironment::new();
    let agent = environment.get_agent();
    environment.push_policy("trunk = \"mian\"\n");
    agent.run_git("fetch -q");
    let start = "start --task T-1 --type fix --title Fix";
    let failure = agent.run_workflow(start).assert_failure("POLICY_INVALID");
    assert_contains(&failure["message"], "mian");

    environment.push_policy("");
    agent.run_workflow(start).assert_failure("POLICY_INVALID");
    agent.run_workflow(start).assert_success();
}

#[test]
fn conflicts_are_listed_a_hundred_at_a_time_until_none_remains() {
    let environment = TestEnvironment::new();
    let paths: Vec<String> = (0..130).map(|index| format!("many/{index}.txt")).collect();
    let worktree = environment.get_agent().start_subtask("A change");
    for path in &paths {
        worktree.write_file(path, "ours\n");
    }
    let trunk_files: Vec<_> = paths
        .iter()
        .map(|path| (path.as_str(), "theirs\n"))
        .collect();
    environment.push_files("main", &trunk_files);
    for (expected_listed_count, expected_total) in [(100, 130), (30, 30)] {
        let error = worktree
            .run_workflow("sync")
            .assert_failure("SYNC_CONFLICT");
        assert_eq!(error["conflict_count"], expected_total);
        assert_eq!(worktree.get_status()["conflicts"], error["conflicts"]);
        let conflicts = error["conflicts"].as_array().unwrap();
        assert_eq!(conflicts.len(), expected_listed_count);
        for conflict in conflicts {
            worktree.write_file(conflict["path"].as_str().unwrap(), "resolved\n");
        }
    }
    worktree.run_sync();
}
