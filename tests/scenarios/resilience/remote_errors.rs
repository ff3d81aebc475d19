//! A refusal by the remote or by GitHub is reported with its cause, and affects only the SubTask that it concerns.

use serde_json::{Value, json};

use crate::support::{TestEnvironment, TestUser};

const START: &str = "start --task TASK-42 --type feature --title Another";

fn list_subjects<'a>(result: &'a Value, action: &str) -> Vec<&'a str> {
    let actions = result["actions"].as_array().unwrap();
    actions
        .iter()
        .filter(|entry| entry["action"] == action)
        .map(|entry| entry["subject"].as_str().unwrap())
        .collect()
}

fn count_pushes(environment: &TestEnvironment) -> usize {
    let log = std::fs::read_to_string(environment.directory.join("requests.log")).unwrap();
    log.matches("\tpush\t").count()
}

fn contains_trunk(environment: &TestEnvironment, worktree: &TestUser) -> bool {
    let range = format!("rev-list --count {}..main", worktree.get_branch());
    environment.run_origin_git(&range) == "0"
}

/// Gives the main clone the remote URL `url`, which git rewrites to the sandbox's repository.
fn set_remote_url(environment: &TestEnvironment, url: &str) -> TestUser {
    let agent = environment.get_agent().without_env("GH_REPO");
    let origin = environment.directory.join("origin.git");
    agent.run_git(&format!("config url.{}.insteadOf {url}", origin.display()));
    agent.run_git(&format!("remote set-url origin {url}"));
    agent
}

#[test]
fn missing_access_is_not_reported_as_an_outage() {
    let environment = TestEnvironment::new();
    let failure = environment
        .get_user("reader")
        .run_workflow(START)
        .assert_failure("AUTH_REQUIRED");
    assert_eq!(failure["next"], json!(["ask_human"]));

    environment.set_option("no-access", "on");
    environment
        .get_agent()
        .run_workflow(START)
        .assert_failure("AUTH_REQUIRED");
}

#[test]
fn a_stale_lock_on_the_remote_is_named_after_a_few_pushes() {
    let environment = TestEnvironment::new();
    let agent = environment.get_agent();
    let lock_path = "../origin.git/refs/workflow/shared/counter.lock";
    agent.write_file(lock_path, "");
    let failure = agent.run_workflow(START).assert_failure("BUSY");
    let message = failure["message"].as_str().unwrap();
    assert!(
        message.contains("cannot lock refs/workflow/shared/counter"),
        "{message}"
    );
    assert_eq!(count_pushes(&environment), 5);

    agent.delete_file(lock_path);
    agent.write_script(
        "../origin.git/hooks/update",
        "rm \"$0\"; echo fatal error in commit_refs >&2; exit 1",
    );
    assert_eq!(agent.start_subtask("Another").get_subtask_id(), "sk-101");
}

#[test]
fn an_ssh_alias_is_resolved_by_the_configured_ssh_command() {
    let environment = TestEnvironment::new();
    let agent = set_remote_url(&environment, "git@work:acme/shop.git");
    agent.write_script(
        "../ssh",
        "[ \"$*\" = '-G work' ] && echo hostname ssh.github.com",
    );
    let ssh_path = environment.directory.join("ssh");
    agent.run_git(&format!("config core.sshCommand {}", ssh_path.display()));
    let worktree = agent.start_subtask("Add a.txt");
    worktree.write_file("a.txt", "a\n");
    worktree.open_review();
    assert_eq!(environment.get_pull_request(&worktree)["state"], "open");
}

#[test]
fn rest_writes_reach_a_renamed_repository() {
    let environment = TestEnvironment::new();
    environment.set_option("former-name", "acme/store");
    let agent = set_remote_url(&environment, "https://github.com/acme/store.git");
    let worktree = agent.start_subtask("Add a.txt");
    worktree.write_file("a.txt", "a\n");
    worktree.open_review();
    let pull_request = environment.get_pull_request(&worktree);
    assert_eq!(pull_request["labels"][0]["name"], "risk:normal");
}

#[test]
fn a_branch_that_may_not_be_deleted_is_kept_and_reported_once() {
    let environment = TestEnvironment::with_auto_ci();
    environment.set_option("forbid-deletion", "on");
    let worktree = environment.create_draft("a.txt");
    environment.squash_on_github(&worktree);

    let result = environment.advance_in_other_clone();
    assert_eq!(list_subjects(&result, "kept"), ["sk-101"]);
    assert!(
        result.to_string().contains("Cannot delete this branch"),
        "{result}"
    );
    assert_eq!(
        environment.list_files(&worktree.get_branch()),
        environment.list_files("main")
    );
    assert_eq!(
        environment.run_origin_git("for-each-ref refs/workflow/subtasks"),
        ""
    );

    let push_count = count_pushes(&environment);
    assert_eq!(environment.advance_in_other_clone()["actions"], json!([]));
    assert_eq!(count_pushes(&environment), push_count);
}

#[test]
fn a_restack_exceeds_no_push_limit_and_one_refused_branch_stops_only_its_descendants() {
    let environment = TestEnvironment::with_auto_ci();
    let parent = environment.create_draft("a.txt");
    let refused = environment.create_child_draft(&parent, "b.txt");
    let grandchild = environment.create_child_draft(&refused, "c.txt");
    let sibling = environment.create_child_draft(&parent, "d.txt");
    environment.squash_on_github(&parent);
    environment.set_option("push-limit", "2");
    let origin = environment.get_agent().with_directory("../origin.git");
    origin.write_script(
        "hooks/update",
        &format!("[ $1 != refs/heads/{} ]", refused.get_branch()),
    );

    let result = environment.advance_in_other_clone();
    assert_eq!(list_subjects(&result, "failed"), [refused.get_subtask_id()]);
    assert_eq!(
        list_subjects(&result, "restacked"),
        [sibling.get_subtask_id()]
    );
    assert!(contains_trunk(&environment, &sibling));
    assert!(!contains_trunk(&environment, &grandchild));

    origin.delete_file("hooks/update");
    let result = environment.advance_in_other_clone();
    assert_eq!(
        list_subjects(&result, "branch_deleted"),
        [parent.get_subtask_id()]
    );
    assert!(contains_trunk(&environment, &grandchild));
    assert_eq!(environment.list_pull_request_files(&grandchild), "c.txt");
}

#[test]
fn a_rule_on_file_paths_refuses_only_changes_to_those_paths() {
    let environment = TestEnvironment::new();
    environment.set_option("restricted-path", "README.md");
    let worktree = environment.create_draft("a.txt");
    assert_eq!(worktree.get_status()["state"], "DRAFT");

    worktree.write_file("README.md", "changed\n");
    worktree.run_workflow("check").assert_success();
    let failure = worktree
        .run_workflow("review update --revision rv-1")
        .assert_failure("PUSH_REJECTED");
    let message = failure["message"].as_str().unwrap();
    assert!(message.contains("File path is restricted"), "{message}");
}

#[test]
fn a_thread_on_a_deleted_line_says_so() {
    let environment = TestEnvironment::new();
    environment.push_files("main", &[("job.txt", "one\ntwo\nthree\n")]);
    let worktree = environment.get_agent().start_subtask("Delete a line");
    worktree.write_file("job.txt", "one\nthree\n");
    worktree.open_review();
    let pull_request = environment.get_pull_request(&worktree);
    let path = format!("pulls/{}/comments", pull_request["number"]);
    for side in ["LEFT", "RIGHT"] {
        let commit = &pull_request["head"]["sha"];
        let request = json!({ "body": "Keep it.", "path": "job.txt", "line": 2, "side": side, "commit_id": commit });
        environment
            .get_user("reviewer")
            .call_api("POST", &path, request);
    }
    let review = worktree.run_workflow("review show").assert_success();
    assert_eq!(review["threads"][0]["on_deleted_line"], true);
    assert_eq!(review["threads"][1].get("on_deleted_line"), None);
    let text = String::from_utf8(worktree.run_workflow_raw("review show").stdout).unwrap();
    assert_eq!(text.matches("job.txt:2  deleted line").count(), 1, "{text}");
}

/// Closes the SubTask's pull request, and opens another from its branch. Returns the new number.
fn replace_pull_request(environment: &TestEnvironment, worktree: &TestUser) -> Value {
    let path = format!("pulls/{}", environment.get_pull_request(worktree)["number"]);
    let person = environment.get_user("reviewer");
    person.call_api("PATCH", &path, json!({ "state": "closed" }));
    let request =
        json!({ "title": "New", "head": worktree.get_branch(), "base": "main", "body": "New." });
    person.call_api("POST", "pulls", request)["number"].take()
}

#[test]
fn a_replacement_pull_request_is_adopted_without_the_earlier_decisions() {
    let environment = TestEnvironment::with_auto_ci();
    let worktree = environment.create_ready_subtask("a.txt");
    let number = replace_pull_request(&environment, &worktree);
    let status = worktree.get_status();
    assert_eq!(
        (&status["state"], &status["review"]["number"]),
        (&json!("DRAFT"), &number)
    );

    // A failed search must not show the SubTask as closed, for which `next` is `admin discard`.
    environment.inject_fault("unprocessable", "BranchPulls");
    let output = worktree.run_workflow("status").envelope.to_string();
    assert!(!output.contains("CLOSED"), "{output}");

    worktree.write_file("a.txt", "second\n");
    assert_eq!(worktree.update_review()["review"]["number"], number);
    environment.land_from_other_clone(&worktree);
    assert!(environment.is_on_trunk("a.txt"));
}

#[test]
fn a_replacement_that_was_merged_on_github_finishes_the_subtask() {
    let environment = TestEnvironment::with_auto_ci();
    let worktree = environment.create_draft("a.txt");
    let number = replace_pull_request(&environment, &worktree);
    let request = json!({ "merge_method": "squash" });
    environment
        .get_user("human")
        .call_api("PUT", &format!("pulls/{number}/merge"), request);
    let result = environment.advance_in_other_clone();
    assert_eq!(list_subjects(&result, "branch_deleted"), ["sk-101"]);
    let status = worktree.get_status();
    assert_eq!(
        (&status["state"], &status["review"]["number"]),
        (&json!("MERGED"), &number)
    );
}
