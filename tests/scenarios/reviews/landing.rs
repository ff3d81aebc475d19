//! The built-in merge queue and GitHub's.

use serde_json::json;

use super::{create_approved_pull_request, create_ready_pull_request, run_advance};
use crate::support::{TestEnvironment, TestUser, assert_contains, format_rows};

fn list_landed_commits(environment: &TestEnvironment, count: usize) -> Vec<String> {
    let subjects = environment.run_origin_git(&format!("log --reverse -{count} --format=%s main"));
    subjects
        .lines()
        .map(|subject| subject.split(' ').next().unwrap().to_owned())
        .collect()
}

fn assert_stack_lands(environment: &TestEnvironment, height: usize) {
    environment.set_option("auto-ci", "success");
    let mut stack: Vec<TestUser> = Vec::new();
    for level in 0..height {
        let (worktree, page) =
            create_ready_pull_request(environment, &format!("{level}.txt"), stack.last());
        match level % 3 {
            1 => drop(
                environment
                    .get_human()
                    .run_workflow(&format!("gate approve {}", worktree.get_subtask_id()))
                    .assert_success(),
            ),
            _ if level > 0 => drop(page.submit_approval()),
            _ => {}
        }
        stack.push(worktree);
    }
    super::PullRequestPage::new(environment, &stack[0]).submit_approval();
    environment.push_files("main", &[("news.txt", "news\n")]);
    // A pass ends where it has to wait for CI, whose end starts the next in a new checkout.
    for run in 0..=height {
        let name = format!("run-{run}");
        environment.run_sandbox("clone", &[&name, "--depth", "1"]);
        let actions = run_advance(
            &environment
                .get_user_in_clone("runner", &name)
                .with_env("GITHUB_ACTIONS", "true"),
        );
        assert!(
            !actions.iter().any(|action| action.starts_with("failed")),
            "{actions:?}"
        );
    }
    assert_eq!(
        list_landed_commits(environment, height),
        stack
            .iter()
            .map(|worktree| format!("[{}]", worktree.get_subtask_id()))
            .collect::<Vec<_>>()
    );
    assert_eq!(
        environment.run_origin_git("for-each-ref refs/heads/feature refs/workflow/subtasks"),
        ""
    );
    let trail = environment
        .get_agent()
        .run_workflow("admin audit")
        .assert_success()["events"]
        .take();
    let merges = format_rows(&trail, &["event", "detail"])
        .into_iter()
        .filter(|row| row.starts_with("merged"));
    assert_eq!(
        merges
            .filter(|row| row.ends_with("approved by human"))
            .count(),
        height
    );
    // Deploys ask the same, long after the branch has gone.
    let top = environment
        .get_agent()
        .run_workflow(&format!(
            "status --subtask {}",
            stack[height - 1].get_subtask_id()
        ))
        .assert_success();
    assert_eq!(
        top["approval"],
        json!({ "state": "approved", "by": ["human"] })
    );
}

#[test]
fn an_approved_stack_of_five_lands_in_order_from_fresh_shallow_checkouts() {
    assert_stack_lands(&TestEnvironment::new(), 5);
}

#[test]
fn a_stack_lands_through_githubs_queue_which_retargets_children_itself() {
    let environment = TestEnvironment::with_flags(&["--merge-queue"]);
    environment.set_option("delete-branch-on-merge", "on");
    assert_stack_lands(&environment, 3);
}

#[test]
fn two_runners_land_nothing_twice_and_no_untested_combination() {
    let environment = TestEnvironment::new();
    let works = ["a.txt", "b.txt", "c.txt"]
        .map(|file| create_approved_pull_request(&environment, file, None).0);
    let runners = ["one", "two"].map(|clone| environment.get_user_in_clone("runner", clone));
    let (start, mut tested) = (environment.run_origin_git("rev-parse main"), Vec::new());
    for _ in 0..works.len() {
        for branch in environment
            .run_origin_git("for-each-ref --format=%(refname:short) refs/heads/feature")
            .lines()
        {
            environment.run_sandbox("ci", &[branch, "success"]);
            tested.push(environment.run_origin_git(&format!("rev-parse {branch}^{{tree}}")));
        }
        std::thread::scope(|scope| {
            runners
                .iter()
                .for_each(|runner| drop(scope.spawn(|| run_advance(runner))))
        });
    }
    assert_eq!(
        list_landed_commits(&environment, 3),
        ["[sk-101]", "[sk-102]", "[sk-103]"]
    );
    let trees = environment.run_origin_git(&format!("log --format=%T {start}..main"));
    assert_eq!(
        trees
            .lines()
            .map(|tree| tested.iter().any(|it| it == tree))
            .collect::<Vec<_>>(),
        [true; 3]
    );
}

#[test]
fn a_failure_a_conflict_or_a_timeout_removes_a_change_from_our_queue() {
    let environment = TestEnvironment::new();
    let [failing, _, slow, sound] = ["a.txt", "b.txt", "c.txt", "d.txt"]
        .map(|file| create_approved_pull_request(&environment, file, None).0);
    environment.report_ci(&failing, "failure");
    environment.report_ci(&sound, "success");
    environment.push_files("main", &[("b.txt", "someone else's\n")]);
    assert_eq!(run_advance(&environment.get_agent())[0], "restacked sk-103");
    environment.report_ci(&slow, "pending");
    assert_eq!(
        (
            run_advance(&environment.get_agent()),
            slow.get_status()["merge_queue"].take()
        ),
        (
            vec![],
            json!({ "state": "IN_LINE", "position": 1, "waits_for": "own_ci" })
        )
    );

    environment.push_policy("[ci]\ntimeout = \"1ms\"\n");
    environment.set_option("auto-ci", "success");
    assert_eq!(
        run_advance(&environment.get_agent())[..2],
        ["kept sk-103", "restacked sk-104"]
    );
    assert!(run_advance(&environment.get_agent()).contains(&"merged sk-104".to_owned()));
    let blocked = format_rows(
        &environment.get_agent().get_status()["subtasks"],
        &["blocked_by"],
    );
    assert_eq!(
        blocked,
        [
            r#"["ci_failed"]"#,
            r#"["conflict","ci_missing"]"#,
            r#"["ci_pending","ci_timed_out"]"#
        ]
    );
}

#[test]
fn githubs_queue_reports_an_ejection_and_loses_what_a_person_objects_to() {
    let environment = TestEnvironment::with_flags(&["--merge-queue"]);
    let ((worktree, page), runner) = (
        create_approved_pull_request(&environment, "policy.txt", None),
        environment.get_user_in_clone("runner", "ci"),
    );
    environment.report_ci(&worktree, "success");
    assert_eq!(run_advance(&runner), ["queued sk-101"]);
    let head = environment.run_origin_git("rev-parse feature/sk-101");
    environment.push_files("main", &[("news.txt", "news\n")]);
    assert_eq!(
        (run_advance(&runner), worktree.get_status()["state"].take()),
        (vec![], json!("QUEUED"))
    );

    environment.run_sandbox("queue", &["failure"]);
    assert_eq!(
        (
            run_advance(&runner),
            environment.run_origin_git("rev-parse feature/sk-101")
        ),
        (vec![], head)
    );
    let ejected = worktree.get_status();
    assert_eq!(
        ejected["merge_queue"],
        json!({ "state": "EJECTED", "reason": "failed_checks" })
    );
    assert_eq!(ejected["next"][0]["command"], "sync");
    worktree.run_workflow("sync").assert_success();
    environment.report_ci(&worktree, "success");
    assert_eq!(run_advance(&runner), ["queued sk-101"]);

    page.post_line_comment("policy.txt", "Wait, this is wrong.");
    assert_eq!(run_advance(&runner), ["dequeued sk-101"]);
    page.resolve_last_thread();
    assert_eq!(
        environment
            .get_human()
            .run_workflow("gate approve sk-101")
            .assert_success()["state"],
        "QUEUED"
    );
    environment.run_sandbox("queue", &["success"]);
    assert_eq!(worktree.get_status()["state"], "MERGED");
}

#[test]
fn the_branchs_rules_are_met_and_never_overridden() {
    let environment = TestEnvironment::new();
    let (worktree, page) = create_ready_pull_request(&environment, "policy.txt", None);
    for (key, value) in [
        ("dismiss-stale-approvals", "on"),
        ("required-approvals", "2"),
        ("auto-ci", "success"),
    ] {
        environment.set_option(key, value);
    }
    environment.push_files("main", &[("news.txt", "news\n")]);
    let decided = environment
        .get_human()
        .run_workflow("gate approve sk-101")
        .assert_success();
    assert_contains(&decided["actions"][0], "restacked");
    assert_eq!(
        (&decided["blocked_by"], &decided["next"]),
        (&json!(["branch_rules"]), &json!(["human_review"]))
    );
    assert_eq!(run_advance(&environment.get_user("human")), [""; 0]);
    page.with_user(environment.get_user("reviewer"))
        .submit_approval();
    worktree.run_workflow("sync").assert_success();
    assert!(environment.is_on_trunk("policy.txt"));
}

fn is_merge_lease_free(environment: &TestEnvironment) -> bool {
    environment
        .run_origin_git("log -1 --format=%B refs/workflow/shared/landing")
        .contains("\"claim\":null")
}

#[test]
fn the_merge_lease_is_released_however_an_approval_ends() {
    let environment = TestEnvironment::new();
    environment.create_ready_subtask("policy.txt");
    // The approval is refused, then the query after it, then the merge.
    for (request, skip) in [
        ("addPullRequestReview", "0"),
        ("query Pulls", "2"),
        ("mergePullRequest", "0"),
    ] {
        environment.run_sandbox(
            "fault",
            &["secondary-limit", "--match", request, "--skip", skip],
        );
        environment
            .get_human()
            .run_workflow("gate approve sk-101")
            .assert_failure("RATE_LIMITED");
        assert!(
            is_merge_lease_free(&environment) && !environment.is_on_trunk("policy.txt"),
            "{request}"
        );
    }
    environment
        .get_human()
        .run_workflow("gate approve sk-101")
        .assert_success();
    assert!(is_merge_lease_free(&environment) && environment.is_on_trunk("policy.txt"));
}

fn create_abandoned_merge_lease() -> TestEnvironment {
    let environment = TestEnvironment::new();
    environment.create_ready_subtask("policy.txt");
    environment.run_sandbox(
        "fault",
        &["502-before", "--match", "mergePullRequest", "--times", "3"],
    );
    environment
        .get_human()
        .run_workflow("gate approve sk-101")
        .assert_failure("GITHUB_UNAVAILABLE");
    assert!(!is_merge_lease_free(&environment));
    environment
}

#[test]
fn taking_over_an_abandoned_lease_detects_a_late_merge() {
    let environment = create_abandoned_merge_lease();
    environment.run_origin_git("branch late main");
    let late = environment.push_files("late", &[("news.txt", "news\n")]);
    let hook = format!(
        "[ $1 = committed ] && grep -q shared/landing || exit 0; rm \"$0\"; git update-ref refs/heads/main {late}"
    );
    environment
        .get_agent()
        .with_directory("../origin.git")
        .write_script("hooks/reference-transaction", &hook);
    run_advance(&environment.get_user("human"));
    assert!(
        environment.is_on_trunk("news.txt") && !environment.is_on_trunk("policy.txt"),
        "CI has not seen the two together"
    );
}

#[test]
fn an_abandoned_lease_is_kept_until_trunk_has_been_fetched_again() {
    let environment = create_abandoned_merge_lease();
    // An invalid setting that only the server side of a fetch reads, so that only fetches fail.
    let hook =
        "grep -q shared/landing || exit 0; rm \"$0\"; git config uploadpack.allowFilter broken";
    environment
        .get_agent()
        .with_directory("../origin.git")
        .write_script("hooks/reference-transaction", hook);
    environment
        .get_user("human")
        .run_workflow_raw("admin advance");
    assert!(!is_merge_lease_free(&environment) && !environment.is_on_trunk("policy.txt"));

    environment.run_origin_git("config --unset uploadpack.allowFilter");
    assert_eq!(
        run_advance(&environment.get_user("human"))[0],
        "merged sk-101"
    );
    assert!(is_merge_lease_free(&environment));
}

#[test]
fn nothing_overtakes_a_merge_that_may_still_be_under_way() {
    let environment = TestEnvironment::new();
    for file in ["a.txt", "b.txt"] {
        environment.report_ci(
            &create_approved_pull_request(&environment, file, None).0,
            "success",
        );
    }
    environment.run_sandbox("fault", &["502-before", "--match", "mergePullRequest"]);
    environment.run_sandbox("fault", &["unprocessable", "--match", "mergePullRequest"]);
    assert_eq!(
        run_advance(&environment.get_user("human")),
        ["failed sk-101"]
    );
    assert!(!environment.is_on_trunk("b.txt"));
    assert_eq!(
        run_advance(&environment.get_user("human"))[0],
        "merged sk-101"
    );
}

#[test]
fn an_objection_that_comes_with_the_approval_stops_the_merge() {
    let environment = TestEnvironment::new();
    environment.create_ready_subtask("policy.txt");
    // The merge lease is pushed concurrently with the approval, after the last query before it.
    let reviewer = environment.directory.join("reviewer.env");
    let object =
        "gh api -X POST repos/acme/shop/pulls/2/reviews -f event=REQUEST_CHANGES -f body=No";
    let hook = format!(
        "grep -q shared/landing || exit 0; rm \"$0\"; . '{}'; {object}",
        reviewer.display()
    );
    environment
        .get_agent()
        .with_directory("../origin.git")
        .write_script("hooks/reference-transaction", &hook);
    let decided = environment
        .get_human()
        .run_workflow("gate approve sk-101")
        .assert_success();
    assert_eq!(decided["blocked_by"], json!(["changes_requested"]));
    assert!(is_merge_lease_free(&environment) && !environment.is_on_trunk("policy.txt"));
}

#[test]
fn a_merged_branch_stays_while_someones_pull_request_is_based_on_it() {
    let environment = TestEnvironment::new();
    let worktree = environment.create_ready_subtask("policy.txt");
    let person = environment.get_user_in_clone("human", "by-hand");
    person.run_git(&format!("fetch -q origin {}", worktree.get_branch()));
    person.run_git("push -q origin FETCH_HEAD:refs/heads/theirs");
    environment.push_files("theirs", &[("theirs.txt", "theirs\n")]);
    let create = "mutation($repository: ID!, $base: String!) { createPullRequest(input: \
        {repositoryId: $repository, baseRefName: $base, headRefName: \"theirs\", title: \"Theirs\"}) { clientMutationId } }";
    let find = r#"api graphql --jq .data.repository.id -f 'query={ repository(owner: "acme", name: "shop") { id } }'"#;
    let repository =
        String::from_utf8(person.build_command("gh", find).output().unwrap().stdout).unwrap();
    let fields = format!(
        "api graphql -f repository={repository} -f base={} -f 'query={create}'",
        worktree.get_branch()
    );
    assert!(
        person
            .build_command("gh", &fields)
            .output()
            .unwrap()
            .status
            .success()
    );

    assert_contains(
        &environment
            .get_human()
            .run_workflow("gate approve sk-101")
            .assert_success()["actions"],
        "would close #3",
    );
    assert!(environment.is_on_trunk("policy.txt"));
    assert_eq!(
        person.call_api("GET", "pulls/3", json!(null))["state"],
        "open"
    );
}
