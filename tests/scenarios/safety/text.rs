//! Encodings, line endings and unusual characters do not change a result.

use serde_json::{Value, json};

use crate::support::{
    PullRequestPage, TestEnvironment, TestUser, as_str, assert_contains, get_worktree_path,
};

/// The body as GitHub stores it, which gh cannot always show.
fn read_stored_body(environment: &TestEnvironment, worktree: &TestUser) -> String {
    let (_, state) = environment.get_remote_state();
    let number = &environment.get_pull_request(worktree)["number"];
    as_str(&state["pulls"][number.to_string()]["body"]).to_owned()
}

fn open_review_with_body(worktree: &TestUser, body: &str) -> Value {
    worktree.write_file("pr.md", body);
    worktree.run_workflow("check").assert_success();
    worktree
        .run_workflow("review open --body-file pr.md --risk normal")
        .assert_success()
}

#[test]
fn a_title_and_a_body_neither_close_the_task_nor_skip_ci() {
    let environment = TestEnvironment::with_auto_ci();
    let agent = environment.get_agent();
    let started = agent
        .run_workflow("start --task 1 --type feature --title 'Drop [skip ci], fixes #1'")
        .assert_success();
    let worktree = agent.with_directory(get_worktree_path(&started));
    worktree.write_file("policy.txt", "first\n");
    let body = "Closes #1 and closes #9. [ci skip]\n";
    open_review_with_body(&worktree, body);
    assert_eq!(open_review_with_body(&worktree, body)["changed"], false);

    let expected_subject = "[sk-101] Drop (skip ci), fixes issue #1";
    let pull_request = environment.get_pull_request(&worktree);
    assert_eq!(pull_request["title"], expected_subject);
    assert_contains(
        &pull_request["body"],
        "Closes issue #1 and closes #9. (ci skip)",
    );
    assert_eq!(worktree.run_git("log -1 --format=%s"), expected_subject);
    environment.land_from_other_clone(&worktree);
    assert!(
        environment
            .run_origin_git("log -1 --format=%s main")
            .starts_with(expected_subject)
    );
}

#[test]
fn a_retarget_keeps_the_body_byte_for_byte() {
    let environment = TestEnvironment::new();
    let parent = environment.create_draft("policy.txt");
    let quoted_markers = "From `<!-- workflow:begin -->`, `^[a-z]`.\n\nMigrate first.\n\nTo `<!-- workflow:end -->`.";
    for (index, body) in [quoted_markers, r"Escape it as `\u001b`."]
        .into_iter()
        .enumerate()
    {
        let child = environment.start_child(&parent, &format!("child-{index}.txt"));
        open_review_with_body(&child, body);
        let read_body = || read_stored_body(&environment, &child);
        let original_body = read_body();
        assert!(
            original_body.starts_with(&body.replace("<!--", "&lt;!--")),
            "{original_body}"
        );

        let result = child.run_workflow("stack --clear").assert_success();
        if index == 0 {
            assert_eq!(
                read_body(),
                original_body.replace(" · **Requires** `sk-101`", "")
            );
        } else {
            assert_eq!(read_body(), original_body);
            assert_contains(&result["warnings"], "was not updated");
        }
    }
}

#[test]
fn a_control_character_is_shown_and_hides_nothing_after_it() {
    let environment = TestEnvironment::new();
    let worktree = environment.get_agent().start_subtask("A change");
    worktree.write_file("a_prompt.sh", "printf '\x1b]0;title'\rhidden\n");
    worktree.write_file("z_payment.py", "charge_all_customers()\n");
    open_review_with_body(&worktree, "Before \x1b]0; after\n");
    let output = String::from_utf8(worktree.run_workflow_raw("review show --diff").stdout).unwrap();
    for expected_text in [
        "Before <U+001B>]0; after",
        "'<U+001B>]0;title'<U+000D>hidden",
        "charge_all_customers",
    ] {
        assert!(output.contains(expected_text), "{output}");
    }
}

#[test]
fn no_file_name_is_read_as_a_pathspec() {
    let environment = TestEnvironment::new();
    let worktree = environment.create_draft("policy.txt");
    let file_names = [
        ":(exclude)a",
        ":!policy.txt",
        ":",
        "*",
        "[a]",
        ":(bad)",
        "-n",
    ];
    for file_name in file_names {
        worktree.write_file(file_name, "unpublished\n");
    }
    environment.push_files("main", &[("news.txt", "news\n")]);
    worktree.run_sync();
    worktree.update_review();
    let published_files = environment.list_files(&worktree.get_branch());
    for file_name in file_names.into_iter().chain(["policy.txt", "news.txt"]) {
        assert!(
            published_files.iter().any(|path| path == file_name),
            "{file_name}"
        );
    }
}

#[test]
fn at_a_terminal_a_comment_is_the_persons_and_only_a_person_resolves_it() {
    let environment = TestEnvironment::with_flags(&["--shared-account"]);
    let worktree = environment.create_draft("policy.txt");
    let human = environment.get_human();
    for location in ["", "--path policy.txt --line 1"] {
        let comment = format!(
            "review comment --subtask sk-101 --revision rv-1 --level R --body Wrong. {location}"
        );
        let thread_id = human.run_workflow(&comment).assert_success()["thread"].take();
        assert_eq!(
            human.run_workflow(&comment).assert_success()["thread"],
            thread_id
        );
        let target = format!(
            "--subtask sk-101 --revision rv-1 --thread {}",
            as_str(&thread_id)
        );
        let reply = format!("review reply {target} --body Why?");
        for user in [&worktree, &human, &human, &worktree] {
            user.run_workflow(&reply).assert_success();
        }

        let thread = worktree.run_workflow("review show").assert_success()["threads"][0].take();
        let comments: Vec<_> = thread["comments"]
            .as_array()
            .unwrap()
            .iter()
            .map(|comment| json!([comment["author_kind"], comment["body"]]))
            .collect();
        let expected_comments = json!([
            ["human", "[R] Wrong."],
            ["agent", "[Agent] Why?"],
            ["human", "Why?"],
            ["agent", "[Agent] Why?"]
        ]);
        assert_eq!(json!(comments), expected_comments);
        assert_eq!(thread["blocking"], true);
        let resolve = format!("review resolve {target}");
        worktree
            .run_workflow(&resolve)
            .assert_failure("HUMAN_REQUIRED");
        human.run_workflow(&resolve).assert_success();
        assert_eq!(worktree.get_status()["threads"]["open"], 0);
    }
}

#[test]
fn a_person_can_resolve_a_thread_that_an_agents_account_resolved_on_github() {
    let environment = TestEnvironment::new();
    let worktree = environment.create_draft("policy.txt");
    let page = PullRequestPage::new(&environment, &worktree);
    page.post_line_comment("policy.txt", "Wrong.");
    page.with_user(environment.get_agent())
        .resolve_last_thread();
    let thread_id =
        worktree.run_workflow("review show").assert_success()["threads"][0]["id"].take();
    let resolve = format!(
        "review resolve --subtask sk-101 --revision rv-1 --thread {}",
        as_str(&thread_id)
    );
    environment
        .get_human()
        .run_workflow(&resolve)
        .assert_success();
    assert_eq!(worktree.get_status()["threads"]["open"], 0);
}

#[test]
fn a_login_in_agents_is_normalized_or_rejected() {
    let environment = TestEnvironment::new();
    environment.create_draft("policy.txt");
    let machine = environment
        .get_user("machine")
        .without_env("WORKFLOW_AGENT")
        .with_terminal_input("y");
    for entry in ["@Machine", "machine ", "other, machine", "machine[bot]"] {
        environment.push_policy(&format!("agents = ['{entry}']"));
        let error = machine
            .run_workflow("gate ready sk-101")
            .assert_failure("HUMAN_REQUIRED");
        assert_contains(&error["reason"], "as an agent's account");
    }
    for entry in ["", "acme/bots", "machine@example.com"] {
        let policy = format!("agents = ['{entry}']");
        let error = workflow::model::policy::parse_policy(policy.as_bytes()).unwrap_err();
        assert_contains(
            &json!(workflow::messages::Diagnostic::get_message(&error).as_english()),
            "expected a GitHub login",
        );
    }
}

#[test]
fn a_diff_shows_invisible_characters_and_the_text_around_a_nul() {
    let environment = TestEnvironment::new();
    let worktree = environment.get_agent().start_subtask("A change");
    let flag = "\u{1f3f4}\u{e0067}\u{e0062}\u{e0077}\u{e006c}\u{e0073}\u{e007f}";
    worktree.write_file("a.txt", format!("a\u{e0041}b\u{202e}c\u{200f} {flag}\n"));
    worktree.write_file("[b].sh", "# \0\necho visible\n");
    worktree.write_file("c.bin", b"\xff\0\xfe");
    worktree.open_review();

    let result = worktree.run_workflow("review show --diff").assert_success();
    let diff = result["diff"].as_str().unwrap();
    assert!(
        diff.contains(&format!("+a<U+E0041>b<U+202E>c<U+200F> {flag}\n")),
        "{diff}"
    );
    assert!(diff.contains("+echo visible\n"), "{diff}");
    assert_eq!(diff.matches("Binary files").count(), 1, "{diff}");
}
