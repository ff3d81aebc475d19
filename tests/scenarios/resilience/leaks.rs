//! What must not leave the machine: secrets, body files and credentials.

use serde_json::json;

use super::OPEN;
use crate::support::TestEnvironment;

/// Returns every object on the remote, reachable or not.
fn dump_remote_objects(environment: &TestEnvironment) -> String {
    environment
        .get_agent()
        .with_directory(environment.directory.join("origin.git"))
        .run_shell("git cat-file --batch-all-objects --batch")
}

#[test]
fn a_secret_in_a_manual_commit_or_a_snapshot_is_never_pushed() {
    let environment = TestEnvironment::new();
    let secret = format!("ghp_{}", "a1".repeat(18));
    let parent = environment.get_agent().start_subtask("A parent");
    parent.write_file("settings.txt", &secret);
    parent.write_file("node_modules/left-pad/index.js", "dependency-text\n");
    let findings = parent.run_workflow("check").assert_failure("CHECK_FAILED");
    assert!(
        findings.to_string().contains("dependency_folder")
            && !findings.to_string().contains(&secret)
    );
    let child = environment
        .get_agent()
        .start_subtask_with_flags("A child", "--requires sk-101");
    assert_eq!(child.read_file("settings.txt"), secret);
    parent.run_shell("git add -A; git commit -q -m 'By hand'; rm -r settings.txt node_modules");
    parent.write_file("a.txt", "harmless\n");
    environment.push_files("main", &[("news.txt", "news\n")]);
    parent.run_workflow("sync").assert_success();
    parent.open_review();
    child.write_file("b.txt", "harmless\n");
    child.run_workflow("sync").assert_success();
    child.open_review();
    assert_eq!(
        environment.run_origin_git("diff --name-only main feature/sk-102"),
        "a.txt\nb.txt"
    );
    let remote = dump_remote_objects(&environment);
    assert!(!remote.contains(&secret) && !remote.contains("dependency-text"));
}

#[test]
fn body_files_are_never_published_and_block_nothing() {
    let environment = TestEnvironment::new();
    let worktree = environment.get_agent().start_subtask("A change");
    worktree.write_file("a.txt", "first\n");
    worktree.write_file("docs/body.md", "message-text of the body\n");
    worktree.run_workflow("check").assert_success();
    worktree
        .with_directory("docs")
        .run_workflow("review open --body-file body.md --risk normal")
        .assert_success();
    worktree.write_file("a.txt", "second\n");
    worktree.run_workflow("check").assert_success();
    worktree.write_file("finding.md", "message-text of a comment\n");
    worktree.write_file("reply.md", "message-text that is never sent\n");
    worktree
        .run_workflow("review comment --revision rv-1 --level A --body-file finding.md")
        .assert_success();
    let updated = worktree
        .run_workflow("review update --revision rv-1")
        .assert_success();
    assert_eq!(
        updated["left_out"],
        json!(["docs/body.md", "finding.md", "reply.md"])
    );
    environment.report_ci(&worktree, "success");
    environment
        .get_human()
        .run_workflow("gate ready sk-101")
        .assert_success();
    environment
        .get_human()
        .run_workflow("gate approve sk-101")
        .assert_success();
    assert!(
        environment.is_on_trunk("a.txt")
            && !worktree.directory.exists()
            && !dump_remote_objects(&environment).contains("message-text")
    );
    assert!(
        environment
            .get_agent()
            .read_file("../repo.worktrees/.kept/sk-101/finding.md")
            .contains("a comment")
    );
}

#[test]
fn no_credential_reaches_a_result_a_log_a_note_or_a_pull_request() {
    let environment = TestEnvironment::new();
    let (token, password, header) = (
        "sandbox-token-agent",
        "pass@word-in-a-url",
        "eC1hY2Nlc3MtdG9rZW46c2VjcmV0",
    );
    let url = format!("https://user:{password}@github.com/acme/shop.git");
    let tell = "echo $GH_TOKEN $npm_token; git config --local --get-regexp 'url|header'; echo $GH_TOKEN >&2; exit 1";
    environment.push_files("main", &[("tell.sh", tell)]);
    environment.push_policy("[[check]]\nname = 'tell'\nrun = 'sh tell.sh'\npaths = ['told']\n[deploy]\ncommand = 'sh tell.sh'");
    let agent = environment
        .get_agent()
        .with_env("WORKFLOW_TRACE", "1")
        .with_env("npm_token", "a-lower-case-secret");
    agent.run_git(&format!("remote set-url origin {url}"));
    agent.run_git(&format!(
        "config --add url.{}/origin.git.insteadOf {url}",
        environment.directory.display()
    ));
    agent.run_git(&format!(
        "config http.extraheader 'AUTHORIZATION: basic {header}'"
    ));
    let worktree = agent.start_subtask("A change");

    let mut shown = String::new();
    let mut run = |line: &str, expected: &str| {
        let output = worktree.run_workflow_raw(&format!("{line} --json"));
        let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(printed.contains(expected), "`{line}`: {printed:.2000}");
        shown += &printed;
    };
    worktree.write_file("told", "\n");
    run("check", "[redacted] [redacted]");
    std::fs::rename(
        worktree.directory.join("told"),
        worktree.directory.join("a.txt"),
    )
    .unwrap();
    run("check", "success");
    worktree.write_file("pr.md", format!("Use {token}."));
    run(OPEN, "INVALID_ARGUMENT");
    run(
        &format!("start --task TASK-1 --type fix --title {token}"),
        "INVALID_ARGUMENT",
    );
    run(
        &format!("start --task {token} --type fix --title Mistaken"),
        "INVALID_ARGUMENT",
    );
    run(&format!("status --subtask {token}"), "INVALID_ARGUMENT");
    run(
        &format!("review open --body-file {token} --risk normal"),
        "INVALID_ARGUMENT",
    );
    worktree.write_file("pr.md", "Why.");
    agent.write_script(".git/hooks/pre-push", tell);
    run(OPEN, "HOOK_FAILED");
    agent.write_script(".git/hooks/pre-push", "true");
    run(OPEN, "success");
    run(
        &format!("review comment --revision rv-1 --level A --body {token}"),
        "INVALID_ARGUMENT",
    );
    environment.report_ci(&worktree, "success");
    environment
        .get_human()
        .run_workflow("gate ready sk-101")
        .assert_success();
    environment
        .get_human()
        .with_directory(&worktree.directory)
        .run_workflow("gate approve")
        .assert_success();
    run("admin advance", "[redacted]");
    run("admin doctor", "type");
    environment.set_option("offline", "on");
    run("status", "warnings");

    let kept = agent
        .with_directory(".git/workflow")
        .read_all_files(&[])
        .into_values()
        .flatten()
        .collect::<Vec<_>>();
    let places = [
        ("a result", shown),
        (
            "the clone's files",
            String::from_utf8_lossy(&kept).into_owned(),
        ),
        ("the remote", dump_remote_objects(&environment)),
        ("GitHub", environment.get_remote_state().1.to_string()),
    ];
    for (place, text) in places {
        for secret in [
            token,
            "sandbox-token-human",
            "word-in-a-url",
            header,
            "a-lower-case-secret",
        ] {
            assert_eq!(
                text.lines().find(|line| line.contains(secret)),
                None,
                "in {place}"
            );
        }
    }
}
