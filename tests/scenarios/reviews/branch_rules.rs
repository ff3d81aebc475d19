//! Trunk's rules, blocking labels, cancelled Tasks, and GitHub's lag.

use serde_json::{Value, json};

use super::{create_approved_pull_request, create_ready_pull_request, run_advance};
use crate::support::{PullRequestPage, TestEnvironment, TestUser, assert_contains};

/// Creates a sandbox with successful CI on every head, `protection`, and the `rules` switched on.
fn create_environment(protection: &str, rules: &[&str]) -> TestEnvironment {
    let environment = TestEnvironment::with_auto_ci();
    environment.set_option("protection", protection);
    for rule in rules {
        environment.set_option(rule, "on");
    }
    environment
}

fn run_gate_approve(person: &TestUser) -> Value {
    person
        .with_terminal_input("y")
        .run_workflow("gate approve sk-101")
        .assert_success()
}

#[test]
fn admin_does_not_bypass_a_required_check_or_an_unresolved_thread() {
    let environment = create_environment("classic", &["require-conversation-resolution"]);
    environment.set_option("required-checks", "build,e2e");
    let (worktree, page) = create_ready_pull_request(&environment, "a.txt", None);
    let admin = environment.get_human();
    assert_eq!(
        run_gate_approve(&admin)["blocked_by"],
        json!(["ci_pending"])
    );

    environment.run_sandbox(
        "threads",
        &[
            &page.number.to_string(),
            "1",
            "--grade",
            "C",
            "--as",
            "runner",
        ],
    );
    environment.run_sandbox("ci", &[&worktree.get_branch(), "success", "--name", "e2e"]);
    assert_eq!(
        run_gate_approve(&admin)["blocked_by"],
        json!(["unresolved_threads"])
    );
    let status = worktree.get_status();
    assert_contains(&status["reasons"][0], "every inline thread");
    assert_contains(&status["next"][2], "review reply");

    page.resolve_last_thread();
    assert_eq!(run_gate_approve(&admin)["state"], "MERGED");
}

#[test]
fn rule_that_only_github_evaluates_is_named_and_goes_to_a_person() {
    let environment = create_environment("classic", &["require-code-scanning"]);
    let (worktree, _) = create_ready_pull_request(&environment, "a.txt", None);
    let admin = environment.get_human();
    let result = run_gate_approve(&admin);
    assert_eq!(result["blocked_by"], json!(["merge_blocked"]));
    let status = worktree.get_status();
    assert_contains(&status["reasons"][0], "code_scanning");
    assert_eq!(status["next"][0]["command"], "ask_human");

    environment.run_sandbox(
        "ci",
        &[&worktree.get_branch(), "success", "--name", "CodeQL"],
    );
    assert_eq!(run_advance(&admin)[0], "merged sk-101");
}

#[test]
fn bypass_actor_does_not_merge_past_code_scanning() {
    let environment = create_environment("ruleset-bypass", &["require-code-scanning"]);
    environment.set_option("required-checks", "build");
    let (worktree, _) = create_ready_pull_request(&environment, "a.txt", None);
    environment.run_sandbox(
        "ci",
        &[&worktree.get_branch(), "failure", "--name", "CodeQL"],
    );
    let result = run_gate_approve(&environment.get_human());
    assert_eq!(result["blocked_by"], json!(["merge_blocked"]));
}

#[test]
fn required_signatures_are_kept_and_only_the_author_merges() {
    let environment = create_environment("classic", &["require-signatures"]);
    let (worktree, _) = create_ready_pull_request(&environment, "a.txt", None);
    let admin = environment.get_user_in_clone("human", "gates");
    assert_eq!(
        run_gate_approve(&admin)["blocked_by"],
        json!(["unsigned_commit"])
    );

    let signer = environment.directory.join("signer");
    worktree.write_script(
        signer.to_str().unwrap(),
        "cat >/dev/null; printf '\\n[GNUPG:] SIG_CREATED \\n' >&2\n\
         printf -- '-----BEGIN PGP SIGNATURE-----\\n\\nc2ln\\n-----END PGP SIGNATURE-----\\n'",
    );
    worktree.run_git("config gpg.format openpgp");
    worktree.run_git(&format!("config gpg.program {}", signer.display()));
    worktree.run_git("config commit.gpgSign true");
    environment.push_files("main", &[("first.txt", "first\n")]);
    worktree.run_sync();
    assert_eq!(
        run_gate_approve(&admin)["blocked_by"],
        json!(["author_merge_required"])
    );

    environment.push_files("main", &[("other.txt", "other\n")]);
    let unsigning_author = environment.get_user_in_clone("agent", "unsigned");
    unsigning_author.run_git("config commit.gpgSign false");
    let actions = unsigning_author
        .run_workflow("admin advance")
        .assert_success()["actions"]
        .take();
    assert_contains(&actions[0]["detail"], "commit.gpgSign");
    worktree.run_sync();
    worktree.run_sync();
    assert!(environment.is_on_trunk("a.txt"));
}

#[test]
fn restack_does_not_dismiss_the_approval_of_a_non_admin() {
    let environment = create_environment("classic", &["dismiss-stale-approvals"]);
    environment.set_option("required-approvals", "1");
    create_ready_pull_request(&environment, "a.txt", None);
    environment.push_files("main", &[("other.txt", "other\n")]);
    environment.set_option("lag", "1500");
    assert_eq!(
        run_gate_approve(&environment.get_user("reviewer"))["state"],
        "MERGED"
    );
}

#[test]
fn advance_does_not_restack_if_that_would_dismiss_the_approval() {
    let environment = create_environment("ruleset", &["dismiss-stale-approvals"]);
    let (worktree, _) = create_approved_pull_request(&environment, "a.txt", None);
    environment.push_files("main", &[("other.txt", "other\n")]);
    environment.advance_in_other_clone();
    let status = worktree.get_status();
    assert_eq!(status["approval"]["state"], "approved");
    assert_eq!(status["blocked_by"], json!(["restack_dismisses_approval"]));
    assert_eq!(
        run_gate_approve(&environment.get_human())["state"],
        "MERGED"
    );
}

#[test]
fn approver_does_not_become_the_last_pusher() {
    let environment = create_environment("ruleset", &["require-last-push-approval"]);
    let (worktree, _) = create_approved_pull_request(&environment, "a.txt", None);
    environment.push_files("main", &[("other.txt", "other\n")]);
    let state_before = environment.get_remote_state();
    let person = environment.get_human();
    person
        .run_workflow("gate approve sk-101")
        .assert_failure("STATE_CONFLICT");
    assert_eq!(environment.get_remote_state(), state_before);

    worktree.run_sync();
    assert_eq!(run_gate_approve(&person)["state"], "MERGED");
}

#[test]
fn blocking_label_and_cancelled_task_block_until_a_person_clears_them() {
    let environment = TestEnvironment::with_auto_ci();
    let worktree = environment
        .get_agent()
        .run_workflow("start --task 1 --type feature --title Add")
        .assert_success();
    let worktree = environment
        .get_agent()
        .with_directory(crate::support::get_worktree_path(&worktree));
    worktree.write_file("a.txt", "first\n");
    worktree.open_review();
    let page = PullRequestPage::new(&environment, &worktree);
    page.mark_ready();
    let person = environment.get_human();
    let labels_path = format!("issues/{}/labels", page.number);
    person.call_api("POST", "labels", json!({ "name": "DO-NOT-MERGE" }));
    person.call_api("POST", &labels_path, json!({ "labels": ["DO-NOT-MERGE"] }));
    person.call_api(
        "PATCH",
        "issues/1",
        json!({ "state": "closed", "state_reason": "not_planned" }),
    );
    assert_eq!(
        run_gate_approve(&person)["blocked_by"],
        json!(["blocking_label", "task_cancelled"])
    );

    person.call_api(
        "DELETE",
        &format!("{labels_path}/DO-NOT-MERGE"),
        Value::Null,
    );
    environment.advance_in_other_clone();
    assert_eq!(
        worktree.get_status()["blocked_by"],
        json!(["task_cancelled"])
    );
    person.call_api("PATCH", "issues/1", json!({ "state": "open" }));
    environment.advance_in_other_clone();
    assert!(environment.is_on_trunk("a.txt"));
}

#[test]
fn merge_after_a_restack_waits_for_github() {
    let environment = TestEnvironment::new();
    environment.push_policy("[ci]\nenabled = false\n");
    create_ready_pull_request(&environment, "a.txt", None);
    environment.push_files("main", &[("other.txt", "other\n")]);
    environment.set_option("lag", "2000");
    assert_eq!(
        run_gate_approve(&environment.get_human())["state"],
        "MERGED"
    );
}

#[test]
fn merge_is_retried_after_base_branch_was_modified() {
    let environment = TestEnvironment::with_auto_ci();
    create_ready_pull_request(&environment, "a.txt", None);
    environment.run_sandbox("fault", &["base-modified", "--match", "mergePullRequest"]);
    assert_eq!(
        run_gate_approve(&environment.get_human())["state"],
        "MERGED"
    );
    let log = std::fs::read_to_string(environment.directory.join("requests.log")).unwrap();
    assert_eq!(log.to_lowercase().matches("merge").count(), 2, "{log}");
}

#[test]
fn unreadable_task_blocks_the_merge_until_it_is_readable() {
    let environment = TestEnvironment::with_auto_ci();
    let agent = environment.get_agent();
    let started = agent
        .run_workflow("start --task 1 --type feature --title Add")
        .assert_success();
    let worktree = agent.with_directory(crate::support::get_worktree_path(&started));
    worktree.write_file("a.txt", "first\n");
    worktree.open_review();
    PullRequestPage::new(&environment, &worktree).mark_ready();
    environment.run_sandbox("fault", &["forbidden", "--field", "issue", "--times", "99"]);
    let person = environment.get_human();
    assert_eq!(
        run_gate_approve(&person)["blocked_by"],
        json!(["task_unknown"])
    );
    assert_eq!(worktree.get_status()["next"][0]["command"], "ask_human");

    environment.run_sandbox("fault", &["clear"]);
    assert_eq!(run_advance(&person)[0], "merged sk-101");
}

#[test]
fn startup_failure_without_a_run_prevents_the_merge() {
    let environment = TestEnvironment::with_auto_ci();
    let (worktree, _) = create_ready_pull_request(&environment, "a.txt", None);
    let branch = worktree.get_branch();
    environment.run_sandbox("ci", &[&branch, "unidentified-failure", "--name", "test"]);
    assert_eq!(
        run_gate_approve(&environment.get_human())["blocked_by"],
        json!(["ci_failed"])
    );
    assert_eq!(
        worktree.get_status()["ci"]["checks"][0]["name"],
        "GitHub Actions"
    );
}

#[test]
fn unreadable_rulesets_block_only_the_merge() {
    let environment = TestEnvironment::with_auto_ci();
    create_ready_pull_request(&environment, "a.txt", None);
    environment.run_sandbox("fault", &["partial", "--field", "rules", "--times", "99"]);
    assert_eq!(
        run_gate_approve(&environment.get_human())["blocked_by"],
        json!(["rules_unknown"])
    );
}

#[test]
fn rebasing_merge_queue_lands_one_commit() {
    let environment = create_environment("ruleset", &["merge-queue", "queue-rebases"]);
    let (worktree, _) = create_ready_pull_request(&environment, "a.txt", None);
    environment.push_files(&worktree.get_branch(), &[("b.txt", "b\n")]);
    let old_tip = environment.run_origin_git("rev-parse main");
    run_gate_approve(&environment.get_human());
    environment.advance_in_other_clone();
    assert!(environment.is_on_trunk("b.txt"));
    assert_eq!(environment.run_origin_git("rev-parse main^"), old_tip);
}
