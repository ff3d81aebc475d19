//! Comments, replies, resolving, and what `review show` makes of them.

use serde_json::{Value, json};

use super::{create_approved_pull_request, run_advance};
use crate::support::{PullRequestPage, TestEnvironment, assert_contains, format_rows};

fn assert_all_thread_kinds_work(environment: &TestEnvironment) {
    let (worktree, critic) = (
        environment.create_draft("정책.txt"),
        environment.get_user_in_clone("agent", "critic"),
    );
    let page = PullRequestPage::new(environment, &worktree);
    let run = |line: &str| {
        critic.run_workflow(&format!("review {line} --subtask sk-101 --revision rv-1"))
    };
    let comment = |flags: &str| {
        run(&format!("comment {flags}")).assert_success()["thread"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    critic.write_file("comment.md", "\u{feff}On the file.\r\n");
    let on_line = comment("--level R --path 정책.txt --line 1 --body 'On the line.'");
    comment("--level C --path ./정책.txt --body-file comment.md");
    let general = comment("--level R --body 'In general.'");
    comment("--level A --body '[R] Only a nit.'");
    let persons_line = format!(
        "thread-{}",
        page.post_line_comment("정책.txt", "Why this?")["id"]
    );
    let persons_general = page.post_comment("[R] Needs a test.");
    page.post_comment("Thanks!");
    page.with_user(environment.get_user("reader"))
        .post_comment("[R] From a passer-by.");
    page.with_user(environment.get_user("reviewer"))
        .submit_review("COMMENT", "[C] Consider a flag.");

    let shown = critic
        .run_workflow("review show --subtask sk-101")
        .assert_success();
    assert_eq!(
        format_rows(
            &shown["threads"],
            &["level", "author_kind", "path", "line", "blocking"]
        ),
        [
            "R agent 정책.txt 1 true",
            "C agent 정책.txt null false",
            "R human 정책.txt 1 true",
            "R agent null null true",
            "A agent null null false",
            "R human null null true",
            "null human null null false",
            "R human null null false",
            "C human null null false",
        ]
    );
    assert_eq!(
        shown["threads"][1]["comments"][0]["body"],
        "[Agent] [C] On the file."
    );
    assert_eq!(
        worktree.run_workflow("review show").assert_success()["threads"],
        shown["threads"]
    );

    let persons = [persons_line, format!("thread-c{}", persons_general["id"])];
    for thread in [&on_line, &general].into_iter().chain(&persons) {
        assert_eq!(
            run(&format!("reply --thread {thread} --body Done.")).assert_success()["resolved"],
            false
        );
    }
    assert_eq!(
        worktree.get_status()["threads"],
        json!({ "open": 9, "blocking": 4, "resolved": 0 })
    );
    let before = environment.get_remote_state();
    for thread in &persons {
        let refused = run(&format!("resolve --thread {thread}")).assert_failure("HUMAN_REQUIRED");
        assert_eq!(refused["next"], json!(["human_review"]));
    }
    run("resolve --thread thread-1").assert_failure("NOT_FOUND");
    assert_eq!(environment.get_remote_state(), before);

    run(&format!("resolve --thread {general}")).assert_success();
    let first = on_line.trim_start_matches("thread-");
    page.call_api(
        "POST",
        &format!("/comments/{first}/replies"),
        json!({ "body": "I want to see this one." }),
    );
    run(&format!("resolve --thread {on_line}")).assert_failure("HUMAN_REQUIRED");
    page.resolve_last_thread();
    page.run_mutation(
        "minimizeComment",
        &format!(
            "subjectId: {}, classifier: RESOLVED",
            persons_general["node_id"]
        ),
    );

    worktree.write_file("정책.txt", "second\n");
    worktree.update_review();
    run("comment --level R --body Late.").assert_failure("STATE_CONFLICT");
    let all = worktree
        .run_workflow("review show --threads all")
        .assert_success()["threads"]
        .take();
    let states = format_rows(&all, &["outdated", "resolved", "blocking"]);
    assert_eq!(
        [&states[0], &states[2], &states[3]],
        ["true false true", "true true false", "false true false"]
    );
    assert_eq!(
        worktree.get_status()["threads"],
        json!({ "open": 6, "blocking": 1, "resolved": 3 })
    );
}

#[test]
fn threads_work_from_another_clone_with_separate_accounts() {
    assert_all_thread_kinds_work(&TestEnvironment::new());
}

#[test]
fn threads_work_from_another_clone_with_one_shared_account() {
    assert_all_thread_kinds_work(&TestEnvironment::with_flags(&["--shared-account"]));
}

#[test]
fn an_open_thread_at_position_250_blocks_and_so_does_an_incomplete_read() {
    let environment = TestEnvironment::new();
    let (worktree, page) = create_approved_pull_request(&environment, "policy.txt", None);
    let (number, runner) = (page.number.to_string(), environment.get_agent());
    environment.report_ci(&worktree, "success");
    environment.run_sandbox("threads", &[&number, "249", "--resolved"]);
    environment.run_sandbox("threads", &[&number, "1", "--grade", "R"]);
    assert_eq!(run_advance(&runner), [""; 0]);
    assert_eq!(
        worktree.get_status()["blocked_by"],
        json!(["unresolved_threads"])
    );

    page.resolve_last_thread();
    let lose_a_page = || {
        environment.run_sandbox(
            "fault",
            &[
                "502-before",
                "--match",
                "Pulls",
                "--skip",
                "1",
                "--times",
                "3",
            ],
        )
    };
    lose_a_page();
    assert_eq!(run_advance(&runner), [""; 0]);
    lose_a_page();
    assert_eq!(
        worktree.get_status()["blocked_by"],
        json!(["incomplete_read"])
    );
    environment.run_sandbox("fault", &["rate-limit", "--match", "Pulls", "--skip", "1"]);
    assert!(
        runner
            .run_workflow("admin advance")
            .assert_failure("RATE_LIMITED")["retry_at"]
            .is_string()
    );
    assert_eq!(run_advance(&runner)[0], "merged sk-101");
}

#[test]
fn a_location_outside_the_diff_is_refused_and_since_excludes_restacks() {
    let environment = TestEnvironment::new();
    let numbered = |changed: &[u32]| -> String {
        (1..=40)
            .map(|line| {
                format!(
                    "{} {line}\n",
                    if changed.contains(&line) {
                        "new"
                    } else {
                        "old"
                    }
                )
            })
            .collect()
    };
    environment.push_files("main", &[("long.txt", &numbered(&[]))]);
    let worktree = environment.get_agent().start_subtask("Change two lines");
    worktree.write_file("long.txt", numbered(&[10, 30]));
    worktree.open_review();
    let comment = |place: &str| {
        worktree.run_workflow(&format!(
            "review comment --revision rv-1 --level R --body No. {place}"
        ))
    };
    let before = environment.get_remote_state();
    let outside = comment("--path long.txt --line 20").assert_failure("INVALID_ARGUMENT");
    assert_eq!(
        outside["valid_ranges"],
        json!([{ "start": 7, "end": 13 }, { "start": 27, "end": 33 }])
    );
    assert_contains(&outside["message"], "general comment");
    assert_eq!(
        comment("--path README.md").assert_failure("INVALID_ARGUMENT")["paths"],
        json!(["long.txt"])
    );
    assert_eq!(environment.get_remote_state(), before);
    comment("--path long.txt --line 13").assert_success();

    environment.push_files(
        "main",
        &[("long.txt", &numbered(&[1])), ("news.txt", "news\n")],
    );
    worktree.run_workflow("sync").assert_success();
    let critic = environment.get_user_in_clone("agent", "critic");
    let since = |revision: &str| {
        critic.run_workflow(&format!("review show --subtask sk-101 --since {revision}"))
    };
    assert_eq!(since("rv-1").assert_success()["diff"], "");
    worktree.write_file("long.txt", numbered(&[1, 10, 20, 30]));
    worktree.update_review();
    PullRequestPage::new(&environment, &worktree).call_api(
        "PATCH",
        "",
        json!({ "body": "Reworded." }),
    );
    let shown = since("rv-1").assert_success();
    let changed: Vec<_> = shown["diff"]
        .as_str()
        .unwrap()
        .lines()
        .filter(|it| it.starts_with(['+', '-']))
        .collect();
    assert_eq!(
        changed,
        ["--- a/long.txt", "+++ b/long.txt", "-old 20", "+new 20"]
    );
    assert_eq!(
        shown["since"],
        json!({ "revision": "rv-1", "body_changed": true })
    );
    since("rv-9").assert_failure("NOT_FOUND");
}

#[test]
fn writing_in_a_thread_takes_two_round_trips_and_reading_takes_one() {
    let environment = TestEnvironment::new();
    let worktree = environment.create_draft("policy.txt");
    environment.create_draft("other.txt");
    let mut result = Value::Null;
    let mut trips = |line: &str| {
        (
            environment.count_round_trips(|| result = worktree.run_workflow(line).assert_success()),
            result["thread"].clone(),
        )
    };
    let (comment, thread) =
        trips("review comment --revision rv-1 --level R --path policy.txt --line 1 --body No.");
    let reply = trips(&format!(
        "review reply --revision rv-1 --thread {thread} --body Yes."
    ))
    .0;
    let resolve = trips(&format!("review resolve --revision rv-1 --thread {thread}")).0;
    assert_eq!((comment, reply, resolve), (2, 2, 2));
    assert_eq!((trips("status --all").0, trips("admin advance").0), (1, 1));
}
