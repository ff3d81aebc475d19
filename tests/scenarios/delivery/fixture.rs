//! A sandbox with a provider script that logs its requests, and whose behavior each test sets.

use std::ops::Deref;

use serde_json::{Value, json};

use crate::support::{TestEnvironment, TestUser};

pub const DEPLOY: &str = "[deploy]\ncommand = 'sh scripts/provider'\ncanary = [10, 100]\n";
/// A single-step deploy, for tests that do not depend on canary steps.
pub const QUICK_DEPLOY: &str = "[deploy]\ncommand = 'sh scripts/provider'\n";
pub const RELEASE: &str = "[release]\ncommand = 'sh scripts/provider'\nsteps = [50, 100]\n";
pub const CANARY: [&str; 4] = ["deploy 10", "verify 10", "deploy 100", "verify 100"];
const RECORD: &str = "refs/workflow/shared/delivery";

/// `HOME` is the sandbox's directory.
pub fn build_provider_script(version: &str) -> String {
    format!(
        "request=$(cat)\nprintf '%s %s\\n' {version} \"$request\" >>\"$HOME/calls\"\n. \"$HOME/behaviour\"\n"
    )
}

pub struct DeliveryFixture {
    environment: TestEnvironment,
    home: TestUser,
}

impl Deref for DeliveryFixture {
    type Target = TestEnvironment;
    fn deref(&self) -> &TestEnvironment {
        &self.environment
    }
}

impl DeliveryFixture {
    pub fn new(policy: &str) -> Self {
        let environment = TestEnvironment::new();
        let policy = format!("{policy}\n[ci]\nenabled = false\n[worktree]\nspare = false\n");
        environment.push_files(
            "main",
            &[
                (".workflow.toml", &policy),
                ("scripts/provider", &build_provider_script("v1")),
            ],
        );
        let home = environment
            .get_user("human")
            .with_directory(&environment.directory);
        home.write_file("calls", "");
        home.write_file("behaviour", "");
        Self { environment, home }
    }

    /// Makes the provider run `script` for requests that match the shell `pattern`, and succeed for all others.
    pub fn set_provider_behavior(&self, pattern: &str, script: &str) {
        self.home.write_file(
            "behaviour",
            format!("case $request in {pattern}) {script} ;; esac\n"),
        );
    }

    pub fn reset_provider(&self) {
        self.home.write_file("behaviour", "");
    }

    /// Returns and clears the logged requests, each with the `version` of the script that received it.
    pub fn take_requests(&self) -> Vec<Value> {
        let calls = self.home.read_file("calls");
        self.home.write_file("calls", "");
        let parse = |line: &str| {
            let (version, request) = line.split_once(' ').unwrap();
            let mut request: Value = serde_json::from_str(request).unwrap();
            request["version"] = json!(version);
            request
        };
        calls.lines().map(parse).collect()
    }

    pub fn take_steps(&self) -> Vec<String> {
        format_steps(&self.take_requests())
    }

    pub fn get_runner(&self) -> TestUser {
        self.get_user_in_clone("runner", "runner")
    }

    pub fn run_advance(&self) -> Value {
        self.get_runner()
            .run_workflow("admin advance")
            .assert_success()
    }

    /// Runs `admin advance`, and returns the state of the latest deploy candidate.
    pub fn advance_deployment(&self) -> Value {
        self.run_advance()["deployment"]["state"].take()
    }

    pub fn run_gate(&self, line: &str) -> Value {
        self.get_human()
            .run_workflow(&format!("gate {line}"))
            .assert_success()
    }

    pub fn get_task_status(&self) -> Value {
        self.get_agent()
            .run_workflow("status --task TASK-42")
            .assert_success()
    }

    /// Publishes, approves and merges the SubTask. Returns its commit on trunk.
    pub fn land_subtask(&self, worktree: &TestUser, risk: &str) -> String {
        worktree.run_workflow("check").assert_success();
        worktree
            .run_workflow_with_input(&format!("review open --body-file - --risk {risk}"), "Why.")
            .assert_success();
        self.run_gate(&format!("ready {}", worktree.get_subtask_id()));
        assert_eq!(
            self.run_gate(&format!("approve {}", worktree.get_subtask_id()))["state"],
            "MERGED"
        );
        self.run_origin_git("rev-parse main")
    }

    pub fn land_file(&self, file: &str, risk: &str) -> String {
        let worktree = self.get_agent().start_subtask(&format!("Add {file}"));
        worktree.write_file(file, "first\n");
        self.land_subtask(&worktree, risk)
    }

    /// Pushes a commit that adds `file` directly to trunk.
    pub fn push_unapproved_commit(&self, file: &str) -> String {
        self.push_files("main", &[(file, "by hand\n")])
    }

    /// Pushes a commit directly to trunk, and deploys it to production through `gate deploy`.
    pub fn deploy_unapproved_commit(&self, file: &str) -> String {
        let commit = self.push_unapproved_commit(file);
        self.run_gate("deploy");
        assert_eq!(self.advance_deployment(), "PRODUCTION");
        self.take_requests();
        commit
    }

    /// Lists GitHub's deployments, oldest first: each one's commit, and its states in order.
    pub fn list_deployments(&self) -> Vec<(String, String)> {
        let (_, state) = self.get_remote_state();
        let row = |deployment: &Value| {
            let states = deployment["statuses"]
                .as_array()
                .unwrap()
                .iter()
                .map(|it| it["state"].as_str().unwrap());
            (
                deployment["commit"].as_str().unwrap().to_owned(),
                states.collect::<Vec<_>>().join(" "),
            )
        };
        state["deployments"]
            .as_object()
            .unwrap()
            .values()
            .map(row)
            .collect()
    }

    pub fn read_delivery_record(&self) -> Value {
        self.read_record(RECORD)
    }

    pub fn read_record(&self, name: &str) -> Value {
        serde_json::from_str(&self.run_origin_git(&format!("log -1 --format=%B {name}"))).unwrap()
    }

    /// Rewrites the record of deploys and releases, as anyone who can push may.
    pub fn forge_delivery_record(&self, change: impl FnOnce(&mut Value)) {
        self.forge_record(RECORD, change);
    }

    pub fn forge_record(&self, name: &str, change: impl FnOnce(&mut Value)) {
        let mut record = self.read_record(name);
        change(&mut record);
        self.home.write_file("forged", record.to_string());
        let commit = self.run_origin_git(&format!("commit-tree -F ../forged {name}^{{tree}}"));
        self.run_origin_git(&format!("update-ref {name} {commit}"));
    }
}

/// Formats each request as its action and percentage, such as `deploy 10`.
pub fn format_steps(requests: &[Value]) -> Vec<String> {
    let step = |request: &Value| {
        let percent = request
            .get("percent")
            .map(|percent| format!(" {percent}"))
            .unwrap_or_default();
        format!("{}{percent}", request["action"].as_str().unwrap())
    };
    requests.iter().map(step).collect()
}

#[track_caller]
pub fn assert_all_requests_have(requests: &[Value], field: &str, expected: &str) {
    assert!(
        !requests.is_empty() && requests.iter().all(|request| request[field] == expected),
        "{requests:#?}"
    );
}

pub const NO_STEPS: [&str; 0] = [];
pub const PAST_TIMESTAMP: &str = "2020-01-01T00:00:00Z";
