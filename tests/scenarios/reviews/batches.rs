//! The built-in merge queue's tests ahead, batches and bisection.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::{create_approved_pull_request, run_advance};
use crate::support::{PullRequestPage, TestEnvironment, TestUser, assert_contains};

/// A queue of approved, passing changes, with a CI service that reports once for each head of an open pull request.
struct QueueFixture {
    environment: TestEnvironment,
    runner: TestUser,
    entries: Vec<(TestUser, PullRequestPage)>,
    reported_heads: HashSet<String>,
    passed_trees: HashSet<String>,
    /// Trunk's tip before the first merge.
    start_commit: String,
    actions: Vec<String>,
}

/// Returns the outcome of a run from its pull request and the files of its head. `None` means that no run starts.
type CiRule<'a> = &'a dyn Fn(&Value, &[String]) -> Option<&'static str>;

const ALWAYS_PASS: CiRule<'static> = &|_, _| Some("success");

impl QueueFixture {
    fn new(environment: TestEnvironment) -> Self {
        Self {
            runner: environment.get_user_in_clone("runner", "ci"),
            start_commit: environment.run_origin_git("rev-parse main"),
            environment,
            entries: Vec::new(),
            reported_heads: HashSet::new(),
            passed_trees: HashSet::new(),
            actions: Vec::new(),
        }
    }

    /// Adds `count` changes that each add `INDEX.txt`.
    fn with_independent_entries(mut self, count: usize) -> Self {
        for index in 0..count {
            let file = format!("{index}.txt");
            let entry = create_approved_pull_request(&self.environment, &file, None);
            self.entries.push(entry);
        }
        self.report_ci(ALWAYS_PASS);
        self
    }

    /// Adds a stack of `height` changes that each rewrite the one line of `stack.txt`.
    fn with_stack(mut self, height: usize) -> Self {
        for level in 0..height {
            let flags = match self.entries.last() {
                Some((parent, _)) => format!("--requires {}", parent.get_subtask_id()),
                None => String::new(),
            };
            let agent = self.environment.get_agent();
            let worktree = agent.start_subtask_with_flags(&format!("Level {level}"), &flags);
            worktree.write_file("stack.txt", format!("level {level}\n"));
            worktree.open_review();
            let page = PullRequestPage::new(&self.environment, &worktree);
            page.mark_ready();
            page.submit_approval();
            self.entries.push((worktree, page));
        }
        self
    }

    fn push_to_trunk(&mut self, path: &str, content: &str) {
        self.start_commit = self.environment.push_files("main", &[(path, content)]);
    }

    fn set_batch_size(&mut self, batch_size: usize) {
        let policy = format!("[merge_queue]\nbatch_size = {batch_size}\n");
        self.push_to_trunk(".workflow.toml", &policy);
    }

    fn list_open_pull_requests(&self) -> Vec<Value> {
        let human = self.environment.get_user("human");
        let pulls = human.call_api("GET", "pulls?per_page=100", Value::Null);
        pulls.as_array().unwrap().clone()
    }

    fn list_batch_branches(&self) -> Vec<String> {
        let command = "for-each-ref --format=%(refname:short) refs/heads/workflow-batch-*";
        let listing = self.environment.run_origin_git(command);
        listing.lines().map(Into::into).collect()
    }

    /// Returns the number of runs.
    fn report_ci(&mut self, rule: CiRule<'_>) -> usize {
        let mut run_count = 0;
        for pull in self.list_open_pull_requests() {
            let branch = pull["head"]["ref"].as_str().unwrap();
            let command = format!("rev-parse {branch} {branch}^{{tree}}");
            let object_ids = self.environment.run_origin_git(&command);
            let (head, tree) = object_ids.split_once('\n').unwrap();
            if !self.reported_heads.contains(head)
                && let Some(outcome) = rule(&pull, &self.environment.list_files(head))
            {
                self.environment.run_sandbox("ci", &[branch, outcome]);
                self.reported_heads.insert(head.into());
                if outcome == "success" {
                    self.passed_trees.insert(tree.into());
                }
                run_count += 1;
            }
        }
        run_count
    }

    fn advance(&mut self) -> Vec<String> {
        let actions = run_advance(&self.runner);
        self.actions.extend(actions.clone());
        actions
    }

    /// Alternates passes and CI until no run starts. Returns the number of runs in each round.
    fn drain_queue(&mut self, rule: CiRule<'_>) -> Vec<usize> {
        let mut run_counts = Vec::new();
        loop {
            self.advance();
            match self.report_ci(rule) {
                0 => return run_counts,
                run_count => run_counts.push(run_count),
            }
            assert!(run_counts.len() < 10, "{:?}", self.actions);
        }
    }

    /// Asserts that trunk gained one commit for each of `indexes`, whose pull request is shown as merged, and that no
    /// batch is left. Returns the number of those commits whose tree did not pass CI.
    #[track_caller]
    fn assert_merged(&self, indexes: &[usize]) -> usize {
        let format = "--format='%T %(trailers:key=Workflow-SubTask,valueonly,separator=%x20)'";
        let command = format!("log --reverse {format} {}..main", self.start_commit);
        let log = self.environment.run_origin_git(&command);
        let (trees, ids): (Vec<_>, Vec<_>) =
            log.lines().filter_map(|line| line.split_once(' ')).unzip();
        let worktrees: Vec<_> = indexes.iter().map(|&it| &self.entries[it].0).collect();
        let expected_ids: Vec<_> = worktrees.iter().map(|it| it.get_subtask_id()).collect();
        assert_eq!(ids, expected_ids, "{:?}", self.actions);
        for worktree in worktrees {
            assert!(self.environment.is_pull_request_merged(worktree));
        }
        assert_eq!(self.list_batch_branches(), [""; 0], "{:?}", self.actions);
        let has_passed = |tree: &&str| self.passed_trees.contains(*tree);
        assert!(trees.last().is_none_or(has_passed), "{:?}", self.actions);
        trees.iter().filter(|tree| !has_passed(tree)).count()
    }

    fn get_queue_status(&self, index: usize) -> Value {
        self.entries[index].0.get_status()["merge_queue"].take()
    }
}

fn create_queue(entry_count: usize) -> QueueFixture {
    QueueFixture::new(TestEnvironment::new()).with_independent_entries(entry_count)
}

#[test]
fn every_commit_is_tested_ahead_and_status_shows_the_position() {
    let mut queue = create_queue(4);
    queue.environment.set_option("required-checks", "build");
    queue.push_to_trunk(".workflow.toml", "[merge_queue]\nmax_parallel_checks = 3\n");
    let head = queue.environment.run_origin_git("rev-parse feature/sk-102");
    queue.advance();

    let statuses = [0, 1, 3].map(|index| queue.get_queue_status(index));
    let waits = statuses.each_ref().map(|status| &status["waits_for"]);
    assert_eq!(waits, ["own_ci", "batch_ci", "earlier_entries"]);
    assert_eq!(statuses.each_ref().map(|it| &it["position"]), [1, 2, 4]);
    assert_contains(&statuses[1]["batch"]["branch"], "workflow-batch-");
    assert_contains(&queue.entries[1].0.get_status()["next"][0], "--wait");
    queue.entries[1].0.run_sync();
    let synced_head = queue.environment.run_origin_git("rev-parse feature/sk-102");
    assert_eq!(synced_head, head);

    let remote_state = queue.environment.run_origin_git("for-each-ref");
    assert_eq!(queue.advance(), [""; 0]);
    assert_eq!(
        queue.environment.run_origin_git("for-each-ref"),
        remote_state
    );
    assert_eq!(queue.drain_queue(ALWAYS_PASS), [3, 1]);
    assert_eq!(queue.assert_merged(&[0, 1, 2, 3]), 0);
    let result = queue.runner.run_workflow("admin advance").assert_success();
    assert_eq!(result["pending"], false);
}

#[test]
fn a_restack_by_gate_approve_starts_the_queue_so_that_later_entries_keep_their_heads() {
    let mut queue = create_queue(2);
    queue.push_to_trunk("news.txt", "news\n");
    let head = queue.environment.run_origin_git("rev-parse feature/sk-102");
    let human = queue.environment.get_human();
    for subtask_id in ["sk-101", "sk-102"] {
        human
            .run_workflow(&format!("gate approve {subtask_id}"))
            .assert_success();
    }
    assert_eq!(
        queue.environment.run_origin_git("rev-parse feature/sk-102"),
        head
    );
    assert_eq!(queue.get_queue_status(1)["waits_for"], "batch_ci");
    assert_eq!(queue.drain_queue(ALWAYS_PASS), [2]);
    assert_eq!(queue.assert_merged(&[0, 1]), 0);
}

#[test]
fn bisection_shows_the_failure_on_its_pull_request_and_merges_the_others() {
    let mut queue = create_queue(4);
    queue.set_batch_size(4);
    let run_counts = queue.drain_queue(&|_, files| {
        let has_failing_file = files.iter().any(|file| file == "1.txt");
        Some(if has_failing_file {
            "failure"
        } else {
            "success"
        })
    });
    assert_eq!(run_counts, [1, 3, 2]);
    assert_eq!(queue.assert_merged(&[0, 2, 3]), 1);
    let status = queue.entries[1].0.get_status();
    assert_eq!(status["blocked_by"], json!(["ci_failed"]));
}

#[test]
fn an_up_to_date_stack_waits_only_for_checks_that_github_requires() {
    for (required_checks, expected_run_counts) in [("off", vec![]), ("build", vec![1, 1])] {
        let mut queue = QueueFixture::new(TestEnvironment::new()).with_stack(3);
        let environment = &queue.environment;
        environment.set_option("required-checks", required_checks);
        queue.report_ci(ALWAYS_PASS);
        assert_eq!(queue.drain_queue(ALWAYS_PASS), expected_run_counts);
        assert_eq!(queue.assert_merged(&[0, 1, 2]), 0);
    }
}

#[test]
fn a_childs_pass_does_not_count_if_a_workflow_runs_only_into_trunk() {
    let mut queue = QueueFixture::new(TestEnvironment::new());
    let workflow = "on: {pull_request: {branches: [main]}}\n";
    queue.push_to_trunk(".github/workflows/integration.yml", workflow);
    let mut queue = queue.with_stack(3);
    queue.report_ci(ALWAYS_PASS);
    queue.advance();
    assert!(
        !queue
            .environment
            .is_pull_request_merged(&queue.entries[1].0)
    );
    queue.drain_queue(&|pull, _| (pull["base"]["ref"] == "main").then_some("success"));
    assert_eq!(queue.assert_merged(&[0, 1, 2]), 0);
}

#[test]
fn a_batch_that_ci_skips_is_opened_as_ready_and_then_given_up() {
    let is_batch = |pull: &Value| pull["head"]["ref"].as_str().unwrap().contains("batch");
    let mut queue = create_queue(2);
    queue.set_batch_size(2);
    queue.advance();
    queue.report_ci(&|pull, _| (pull["draft"] == true).then_some("skipped"));
    queue.advance();
    let mut batches = queue.list_open_pull_requests();
    batches.retain(is_batch);
    assert_eq!((batches.len(), &batches[0]["draft"]), (1, &json!(false)));

    queue.report_ci(&|_, _| Some("skipped"));
    assert_contains(&json!(queue.advance()), "kept merge-queue");
    assert_contains(&queue.get_queue_status(1)["reason"], "did not run");
    assert_eq!(queue.drain_queue(ALWAYS_PASS), [1, 1]);
    assert_eq!(queue.assert_merged(&[0, 1]), 0);
}

#[test]
fn a_passed_batch_is_void_after_an_objection_a_push_or_a_rewritten_record() {
    let mut queue = create_queue(4);
    queue.set_batch_size(4);
    let assert_retested = |queue: &mut QueueFixture| {
        let actions = queue.advance();
        assert!(
            !json!(actions).to_string().contains("merged"),
            "{actions:?}"
        );
        assert_eq!(queue.report_ci(ALWAYS_PASS), 1, "{actions:?}");
    };
    assert_retested(&mut queue);
    queue.entries[1].1.submit_review("REQUEST_CHANGES", "No.");
    assert_retested(&mut queue);
    queue.push_to_trunk("news.txt", "news\n");
    assert_retested(&mut queue);
    let environment = &queue.environment;
    environment.push_files("feature/sk-103", &[("unreviewed.txt", "new\n")]);
    queue.report_ci(ALWAYS_PASS);
    assert_retested(&mut queue);

    // The record now lists the objected entry first, and the passed batch has another tree than its name.
    let branch = queue.list_batch_branches().remove(0);
    let environment = &queue.environment;
    environment.push_files(&branch, &[("1.txt", "first\n")]);
    let batch = json!({ "branch": branch, "number": 1 });
    let entries = ["sk-102", "sk-103", "sk-101", "sk-104"]
        .map(|id| json!({ "subtask": id, "waits_for": "earlier_entries", "batch": batch }));
    let record = json!({ "version": 1, "entries": entries });
    let commit = environment.run_origin_git(&format!("commit-tree main^{{tree}} -m '{record}'"));
    environment.run_origin_git(&format!("update-ref refs/workflow/shared/queue {commit}"));
    queue.report_ci(ALWAYS_PASS);
    assert_retested(&mut queue);
    queue.advance();
    assert_eq!(queue.assert_merged(&[0, 3]), 1);
}

const PUSH_TO_TRUNK_SCRIPT: &str = "cd \"${0%/*}/../by-hand\" && git pull -q origin main && echo news > news.txt \
                                    && git add -A && git commit -qm News && git push -q origin HEAD:main";

#[derive(Clone, Copy)]
enum HookPoint {
    BeforeMerge,
    AfterMerge,
}

/// Runs a pass, and `script` as `reviewer` at `hook_point` of its first merge request.
fn advance_with_hook(queue: &QueueFixture, hook_point: HookPoint, script: &str) -> Vec<String> {
    let directory = queue.environment.directory.display();
    let path = queue.runner.get_path_variable();
    let hook = format!(
        "case $request in *mergePullRequest*) mkdir '{directory}/done' 2>/dev/null && \
         (. '{directory}/reviewer.env'; {script}) >/dev/null 2>&1;; esac"
    );
    let send_request = "printf %s \"$request\" | gh \"$@\"; status=$?";
    let steps = match hook_point {
        HookPoint::BeforeMerge => format!("{hook}\n{send_request}"),
        HookPoint::AfterMerge => format!("{send_request}\n{hook}"),
    };
    let wrapper = format!("PATH='{path}'; request=$(cat)\n{steps}\nexit $status");
    queue.runner.write_script("../wrappers/gh", &wrapper);
    run_advance(
        &queue
            .runner
            .with_env("PATH", &format!("{directory}/wrappers:{path}")),
    )
}

fn create_passed_batch() -> QueueFixture {
    let mut queue = create_queue(2);
    queue.set_batch_size(2);
    queue.advance();
    queue.report_ci(ALWAYS_PASS);
    queue
}

#[test]
fn an_objection_or_a_push_to_trunk_between_two_merges_stops_the_batch() {
    let objection =
        "gh api -X POST repos/acme/shop/pulls/3/reviews -f event=REQUEST_CHANGES -f body=No";
    for script in [objection, PUSH_TO_TRUNK_SCRIPT] {
        let queue = create_passed_batch();
        let actions = advance_with_hook(&queue, HookPoint::AfterMerge, script);
        let files = ["0.txt", "1.txt", "news.txt"].map(|file| queue.environment.is_on_trunk(file));
        assert_eq!(
            files,
            [true, false, script == PUSH_TO_TRUNK_SCRIPT],
            "{actions:?}"
        );
    }
}

#[test]
fn an_unexpected_tree_stops_the_pass_and_is_reported_once() {
    let mut queue = create_passed_batch();
    let actions = advance_with_hook(&queue, HookPoint::BeforeMerge, PUSH_TO_TRUNK_SCRIPT);
    assert_contains(&json!(actions), "failed sk-101");
    let files = ["0.txt", "1.txt", "news.txt"].map(|file| queue.environment.is_on_trunk(file));
    assert_eq!(files, [true, false, true], "{actions:?}");

    queue.start_commit = queue.environment.run_origin_git("rev-parse main");
    assert_eq!(queue.drain_queue(ALWAYS_PASS), [1]);
    assert_eq!(queue.assert_merged(&[1]), 0);
    let human = queue.environment.get_user("human");
    let comments = human
        .call_api("GET", "issues/2/comments", Value::Null)
        .to_string();
    let report = format!("merged as {}, whose tree is not", queue.start_commit);
    assert_eq!(comments.matches(&report).count(), 1, "{comments}");
}

#[test]
fn a_refused_batch_branch_or_pull_request_makes_the_queue_serial() {
    for is_branch_refused in [true, false] {
        let mut queue = create_queue(2);
        queue.set_batch_size(2);
        if is_branch_refused {
            let hook = "case $1 in refs/heads/workflow-batch-*) exit 1;; esac";
            queue
                .runner
                .write_script("../origin.git/hooks/update", hook);
        } else {
            queue
                .environment
                .inject_fault("unprocessable", "createPullRequest");
        }
        assert_contains(&json!(queue.advance()), "kept merge-queue");
        assert_contains(&queue.get_queue_status(1)["reason"], "was refused");
        assert_eq!(queue.list_batch_branches(), [""; 0]);
        assert_eq!(queue.drain_queue(ALWAYS_PASS), [1, 1]);
        assert_eq!(queue.assert_merged(&[0, 1]), 0);
    }
}

#[test]
fn a_batch_branch_that_cannot_be_deleted_is_closed_and_does_not_block_the_queue() {
    let mut queue = create_passed_batch();
    let branch = queue.list_batch_branches().remove(0);
    queue.environment.set_option("forbid-deletion", "on");
    assert_contains(&json!(queue.advance()), &format!("kept {branch}"));
    assert!(queue.environment.is_on_trunk("1.txt"));
    assert_eq!(queue.list_open_pull_requests(), [Value::Null; 0]);
    let actions = queue.advance();
    assert!(
        !actions.iter().any(|action| action.contains(&branch)),
        "{actions:?}"
    );
}

#[test]
fn entries_keep_their_approvals_under_a_rule_that_dismisses_them_on_a_push() {
    let mut queue = create_queue(3);
    for (key, value) in [
        ("dismiss-stale-approvals", "on"),
        ("required-approvals", "1"),
    ] {
        queue.environment.set_option(key, value);
    }
    assert_eq!(queue.drain_queue(ALWAYS_PASS), [2]);
    assert_eq!(queue.assert_merged(&[0, 1, 2]), 0);
}

#[test]
fn a_rule_that_requires_up_to_date_branches_restacks_only_the_first_entry() {
    let mut queue = create_queue(3);
    queue.environment.set_option("protection", "classic");
    queue.environment.set_option("require-up-to-date", "on");
    assert_eq!(queue.drain_queue(ALWAYS_PASS), [1, 1]);
    assert_eq!(queue.assert_merged(&[0, 1, 2]), 0);
}

#[test]
fn two_runners_merge_a_queue_once_under_githubs_lag() {
    let environment = TestEnvironment::with_flags(&["--like-github"]);
    let mut queue = QueueFixture::new(environment)
        .with_stack(2)
        .with_independent_entries(2);
    queue.push_to_trunk("news.txt", "news\n");
    let runners = ["one", "two"].map(|name| queue.environment.get_user_in_clone("runner", name));
    for _ in 0..2 {
        std::thread::scope(|scope| {
            for runner in &runners {
                scope.spawn(|| run_advance(runner));
            }
        });
        queue.report_ci(ALWAYS_PASS);
    }
    queue.drain_queue(ALWAYS_PASS);
    assert_eq!(queue.assert_merged(&[0, 1, 2, 3]), 0);
}
