//! What waiting costs in GraphQL points, and what the poll's cache must not hide.

use std::sync::mpsc;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::reviews::{create_approved_pull_request, create_ready_pull_request};
use crate::support::{PullRequestPage, TestEnvironment, TestUser, as_array, as_str};

fn read_request_log(environment: &TestEnvironment) -> String {
    std::fs::read_to_string(environment.directory.join("requests.log")).unwrap()
}

/// Returns the counts of polls and of full reads that `action` made.
fn count_reads(environment: &TestEnvironment, action: impl FnOnce()) -> (usize, usize) {
    let log_offset = read_request_log(environment).len();
    action();
    let log = read_request_log(environment).split_off(log_offset);
    (
        log.matches("graphql Poll").count(),
        log.matches("graphql Pulls").count(),
    )
}

fn wait_after(worktree: &TestUser, status: &Value, timeout: &str) -> Value {
    let cursor = as_str(&status["cursor"]);
    worktree
        .run_workflow(&format!(
            "status --wait --timeout {timeout} --after {cursor}"
        ))
        .assert_success()
}

fn run_watch_pass(user: &TestUser) {
    user.run_workflow("admin advance --watch --timeout 1ms")
        .assert_success();
}

#[test]
fn only_a_changed_pull_request_is_read_in_full_and_waiters_share_a_poll() {
    let environment = TestEnvironment::new();
    let (worktree, page) = create_ready_pull_request(&environment, "a.txt", None);
    let other_worktree = environment.create_draft("b.txt");
    let agent = environment.get_agent();
    let wait_for_all = || {
        drop(
            agent
                .run_workflow("status --all --wait --timeout 1ms")
                .assert_success(),
        )
    };
    wait_for_all();
    environment.run_sandbox("points", &["--reset"]);
    let (poll_count, full_read_count) = count_reads(&environment, wait_for_all);
    assert_eq!(full_read_count, 0);
    assert_eq!(
        environment.run_sandbox("points", &[]),
        poll_count.to_string()
    );

    assert_eq!(count_reads(&environment, || run_watch_pass(&agent)), (1, 0));

    let mut status = worktree.get_status();
    let changes: [(&str, &dyn Fn()); 6] = [
        ("threads", &|| drop(page.post_comment("A thought."))),
        ("threads", &|| {
            drop(page.post_line_comment("a.txt", "[C] Why?"))
        }),
        ("threads", &|| page.resolve_last_thread()),
        ("ci", &|| environment.report_ci(&worktree, "pending")),
        ("review", &|| drop(page.submit_approval())),
        ("sync", &|| {
            drop(environment.push_files("main", &[("news.txt", "news\n")]))
        }),
    ];
    for (expected_topic, make_change) in changes {
        make_change();
        let (_, full_read_count) = count_reads(&environment, || {
            status = wait_after(&worktree, &status, "1ms")
        });
        assert!(
            as_array(&status["changed"]).contains(&json!(expected_topic)),
            "{expected_topic}: {status:#}"
        );
        assert_eq!(full_read_count, 1, "{expected_topic}");
    }
    assert_eq!(status["cursor"], worktree.get_status()["cursor"]);

    // Each wait polls at its start. At the timeout, a poll that began during its sleep serves it.
    let other_status = other_worktree.get_status();
    let (poll_count, _) = count_reads(&environment, || {
        std::thread::scope(|scope| {
            for _ in 0..3 {
                scope.spawn(|| {
                    assert_eq!(
                        wait_after(&other_worktree, &other_status, "6s")["timed_out"],
                        true
                    )
                });
            }
        })
    });
    assert!(poll_count < 6, "{poll_count}");
}

#[test]
fn waiter_sees_an_edited_inline_comment_and_watch_does_not_merge_from_the_cache() {
    let environment = TestEnvironment::new();
    let (worktree, page) = create_approved_pull_request(&environment, "a.txt", None);
    environment.report_ci(&worktree, "success");
    let comment = page.post_line_comment("a.txt", "[A] Fine.");
    let agent = environment.get_agent();
    let status = worktree
        .run_workflow("status --wait --timeout 1ms")
        .assert_success();

    let comment_path = format!("pulls/comments/{}", comment["id"]);
    page.user
        .call_api("PATCH", &comment_path, json!({ "body": "[R] Not fine." }));
    let status = wait_after(&worktree, &status, "1ms");
    assert!(
        as_array(&status["changed"]).contains(&json!("blocked_by")),
        "{status:#}"
    );

    // This simulates a change that the poll misses: the cache has a pull request that may be merged.
    let mut stale_file_count = 0;
    for entry in std::fs::read_dir(agent.directory.join(".git/workflow/poll")).unwrap() {
        let path = entry.unwrap().path();
        let content = std::fs::read_to_string(&path).unwrap();
        stale_file_count += usize::from(content.contains("[R] Not fine."));
        std::fs::write(path, content.replace("[R] Not fine.", "[A] Fine.")).unwrap();
    }
    assert_eq!(stale_file_count, 1);
    run_watch_pass(&agent);
    assert!(!environment.is_on_trunk("a.txt"));

    page.resolve_last_thread();
    run_watch_pass(&agent);
    assert!(environment.is_on_trunk("a.txt"));
}

#[test]
fn answered_change_request_is_no_work_for_the_agent() {
    let environment = TestEnvironment::new();
    let (worktree, page) = create_ready_pull_request(&environment, "a.txt", None);
    page.submit_review("REQUEST_CHANGES", "Why this way?");
    let wait_briefly = || {
        worktree
            .run_workflow("status --wait --timeout 1ms")
            .assert_success()
    };
    assert_eq!(wait_briefly()["timed_out"], false);
    let review = worktree.run_workflow("review show").assert_success();
    let (revision, thread_id) = (
        as_str(&review["revision"]),
        as_str(&review["threads"][0]["id"]),
    );
    worktree
        .run_workflow(&format!(
            "review reply --revision {revision} --thread {thread_id} --body Because."
        ))
        .assert_success();
    worktree.get_status();
    assert_eq!(wait_briefly()["timed_out"], true);
}

#[test]
fn comment_past_the_hourly_limit_is_refused_before_it_is_sent() {
    let environment = TestEnvironment::new();
    let worktree = environment.create_draft("a.txt");
    let agent = environment.get_agent();
    let schedule_path = ".git/workflow/writes.json";
    let mut schedules: Value = serde_json::from_str(&agent.read_file(schedule_path)).unwrap();
    for schedule in schedules.as_object_mut().unwrap().values_mut() {
        let post = as_array(&schedule["writes"])
            .iter()
            .find(|write| write[1] == "Post");
        schedule["writes"] = json!(vec![post.unwrap(); 480]);
    }
    agent.write_file(schedule_path, schedules.to_string());

    let command_line = format!(
        "review comment --revision {} --level A --body Note.",
        worktree.get_revision()
    );
    let expected_state = environment.get_remote_state();
    let failure = worktree
        .run_workflow(&command_line)
        .assert_failure("RATE_LIMITED");
    assert!(failure["retry_at"].is_string(), "{failure:#}");
    assert_eq!(environment.get_remote_state(), expected_state);
    // Another account has its own limit.
    environment
        .get_user("reviewer")
        .with_directory(&worktree.directory)
        .run_workflow(&command_line)
        .assert_success();
}

#[test]
fn submitted_too_quickly_is_a_rate_limit() {
    let environment = TestEnvironment::new();
    let worktree = environment.get_agent().start_subtask("Add a file");
    worktree.write_file("a.txt", "a\n");
    worktree.write_file("pr.md", "Why, and how.\n");
    worktree.run_workflow("check").assert_success();
    environment.inject_fault("too-quickly", "createPullRequest");
    let command_line = "review open --body-file pr.md --risk normal";
    let failure = worktree
        .run_workflow(command_line)
        .assert_failure("RATE_LIMITED");
    assert!(failure["retry_at"].is_string(), "{failure:#}");
    worktree.run_workflow(command_line).assert_success();
}

#[test]
fn next_wait_has_the_cursor_of_its_status() {
    let environment = TestEnvironment::new();
    let (worktree, page) = create_approved_pull_request(&environment, "a.txt", None);
    environment.report_ci(&worktree, "pending");
    let status = worktree.get_status();
    let command_line = format!("status --wait --after {}", as_str(&status["cursor"]));
    let expected_action = json!({ "actor": "agent", "command": command_line });
    assert!(
        as_array(&status["next"]).contains(&expected_action),
        "{status:#}"
    );
    page.post_comment("A thought.");
    // Another status in the same checkout does not consume the change.
    worktree.get_status();
    let status = worktree.run_workflow(&command_line).assert_success();
    assert!(as_array(&status["changed"]).contains(&json!("threads")));
}

/// The measured time includes one start of every wait, as each 100 s of waiting do.
#[test]
#[ignore = "takes minutes; scripts/soak budget runs it"]
fn soak_api_budget_of_twenty_waiting_agents() {
    const AGENT_COUNT: usize = 20;
    const MEASURED_TIME: Duration = Duration::from_secs(90);
    const MAX_LATENCY: Duration = Duration::from_secs(30);
    // All processes then draw on one account's budget.
    let environment = TestEnvironment::with_flags(&["--shared-account"]);
    environment.push_policy("[worktree]\nspare = false\n");
    let worktrees: Vec<_> = (0..AGENT_COUNT)
        .map(|index| environment.create_draft(&format!("{index}.txt")))
        .collect();
    let reviewer = environment.get_user("reviewer");
    let pages: Vec<_> = worktrees[..5]
        .iter()
        .map(|worktree| PullRequestPage::new(&environment, worktree).with_user(reviewer.clone()))
        .collect();
    pages[2].post_line_comment("2.txt", "[C] Why?");
    pages[4].mark_ready();
    let agent = environment.get_agent();
    environment.run_sandbox("points", &["--reset"]);
    run_watch_pass(&agent);
    let cold_points: u64 = environment
        .run_sandbox("points", &["--reset"])
        .parse()
        .unwrap();
    // The first wait in a worktree also identifies its account.
    for worktree in &worktrees {
        worktree
            .run_workflow("status --wait --timeout 1ms")
            .assert_success();
    }
    environment.run_sandbox("points", &["--reset"]);

    let start_time = Instant::now();
    let get_remaining_seconds = || MEASURED_TIME.saturating_sub(start_time.elapsed()).as_secs();
    let (sender, receiver) = mpsc::channel();
    let mut expected_events = Vec::new();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            agent
                .run_workflow("admin advance --watch --timeout 90s")
                .assert_success()
        });
        for (index, worktree) in worktrees.iter().enumerate() {
            let sender = sender.clone();
            scope.spawn(move || {
                while get_remaining_seconds() > 0 {
                    let timeout = get_remaining_seconds().max(1);
                    let status = worktree
                        .run_workflow(&format!("status --wait --timeout {timeout}s"))
                        .assert_success();
                    assert!(status.get("retry_at").is_none());
                    for topic in as_array(&status["changed"]) {
                        sender
                            .send((index, as_str(topic).to_owned(), Instant::now()))
                            .unwrap();
                    }
                    // An agent that has work or is finished stops waiting.
                    let has_work =
                        status["timed_out"] == false && as_array(&status["changed"]).is_empty();
                    if has_work || status["state"] == "MERGED" {
                        break;
                    }
                }
            });
        }
        let mut expect_event = |index: usize, topic: &'static str| {
            expected_events.push((index, topic, Instant::now()))
        };
        std::thread::sleep(Duration::from_secs(20));
        pages[0].post_comment("A thought.");
        expect_event(0, "threads");
        pages[1].submit_review("COMMENT", "A review.");
        expect_event(1, "threads");
        pages[2].resolve_last_thread();
        expect_event(2, "threads");
        environment.report_ci(&worktrees[3], "success");
        expect_event(3, "ci");
        std::thread::sleep(Duration::from_secs(12));
        environment.push_files("main", &[("news.txt", "news\n")]);
        (0..AGENT_COUNT).for_each(|index| expect_event(index, "sync"));
        std::thread::sleep(Duration::from_secs(20));
        pages[4].call_api("PUT", "/merge", json!({ "merge_method": "squash" }));
        expect_event(4, "state");
    });
    let points: u64 = environment.run_sandbox("points", &[]).parse().unwrap();
    // Every cached read expires four times an hour.
    let hourly_points = points * 3600 / MEASURED_TIME.as_secs() + 4 * cold_points;
    let events: Vec<_> = receiver.try_iter().collect();
    let get_latency = |&(index, topic, change_time): &(usize, &str, Instant)| {
        let event = events
            .iter()
            .find(|event| event.0 == index && event.1 == topic && event.2 >= change_time);
        event
            .unwrap_or_else(|| panic!("agent {index} missed {topic}"))
            .2
            - change_time
    };
    let max_latency = expected_events.iter().map(get_latency).max().unwrap();
    println!(
        "{points} points in {MEASURED_TIME:?}, {cold_points} for an empty cache, {hourly_points} an hour; latency at most {max_latency:.1?}"
    );
    assert!(hourly_points < 2200 && max_latency < MAX_LATENCY);
}
