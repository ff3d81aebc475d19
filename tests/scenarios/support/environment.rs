use std::path::{Path, PathBuf};
use std::process::Command;

use assert_fs::TempDir;
use serde_json::{Value, json};

use super::TestUser;
use super::user::LAG_MARKER_FILE;

/// A new sandbox. Dropping it deletes `directory`, which stops the sandbox's server.
pub struct TestEnvironment {
    pub directory: PathBuf,
    _parent: TempDir,
}

pub fn get_workflow_binary() -> &'static Path {
    Path::new(env!("CARGO_BIN_EXE_workflow"))
}

pub fn get_sandbox_binary() -> PathBuf {
    let binary = get_workflow_binary().with_file_name("sandbox");
    assert!(
        binary.exists(),
        "build the sandbox first: run `make test`, or `cargo test --workspace`"
    );
    binary
}

impl TestEnvironment {
    pub fn new() -> Self {
        Self::with_flags(&[])
    }

    /// `flags` are those of `sandbox up`.
    pub fn with_flags(flags: &[&str]) -> Self {
        let parent = TempDir::new().unwrap();
        let environment = Self {
            directory: parent.path().canonicalize().unwrap().join("shop"),
            _parent: parent,
        };
        let real_gh = std::env::var_os("SANDBOX_GH").map(|_| "--real-gh");
        let profile = std::env::var("SANDBOX_PROFILE").ok();
        let mut flags = [flags, real_gh.as_slice()].concat();
        if profile.is_some() && !flags.contains(&"--like-github") {
            flags.push("--like-github");
        }
        environment.run_sandbox("up", &flags);
        if flags.contains(&"--like-github") {
            std::fs::write(environment.directory.join(LAG_MARKER_FILE), "").unwrap();
        }
        if let Some(profile) = profile {
            environment.apply_profile(&profile, flags.contains(&"--shared-account"));
        }
        super::nondefault_config::write_config_files(&environment.directory);
        environment
    }

    /// Applies a value of `SANDBOX_PROFILE`. Every profile runs under `--like-github`.
    fn apply_profile(&self, profile: &str, is_account_shared: bool) {
        match profile {
            "admin-classic" => {
                self.set_option("protection", "classic");
                self.set_option("require-up-to-date", "on");
            }
            "app-ruleset" => {
                self.set_option("protection", "ruleset");
                self.set_option("require-up-to-date", "on");
                // An App would give the agent an account of its own.
                if !is_account_shared {
                    self.configure_agent_app();
                }
            }
            _ => panic!("unknown SANDBOX_PROFILE `{profile}`"),
        }
    }

    /// Makes the `workflow` commands of `agent` act through a registered App, in every clone.
    fn configure_agent_app(&self) {
        let key_file = self.directory.join("agent.pem");
        let key_file = key_file.to_str().unwrap();
        let app_id = self.run_sandbox("app", &[key_file]);
        let env_file = self.directory.join("agent.env");
        let variables = std::fs::read_to_string(&env_file).unwrap();
        let app_variables = format!(
            "export WORKFLOW_AGENT_APP_ID={app_id}\nexport WORKFLOW_AGENT_APP_KEY_FILE='{key_file}'\n"
        );
        std::fs::write(env_file, variables + &app_variables).unwrap();
    }

    /// Runs `sandbox COMMAND DIR ARGS...`.
    pub fn run_sandbox(&self, command: &str, args: &[&str]) -> String {
        let output = Command::new(get_sandbox_binary())
            .arg(command)
            .arg(&self.directory)
            .args(args)
            .output()
            .unwrap();
        assert!(
            output.status.success(),
            "sandbox {command} {args:?}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8(output.stdout)
            .unwrap()
            .trim_end()
            .to_owned()
    }

    pub fn set_option(&self, key: &str, value: &str) {
        self.run_sandbox("set", &[key, value]);
    }

    /// Returns the sandbox account `name`, in the main checkout.
    pub fn get_user(&self, name: &str) -> TestUser {
        TestUser::new(&self.directory, name, self.directory.join("repo"))
    }

    pub fn get_agent(&self) -> TestUser {
        self.get_user("agent")
    }

    /// Returns the `human` account, at a terminal where it answers `y`.
    pub fn get_human(&self) -> TestUser {
        self.get_user("human").with_terminal_input("y")
    }

    /// Returns `account` in the clone named `clone`, which is created on first use.
    pub fn get_user_in_clone(&self, account: &str, clone: &str) -> TestUser {
        if !self.directory.join(clone).exists() {
            self.run_sandbox("clone", &[clone]);
        }
        self.get_user(account)
            .with_directory(self.directory.join(clone))
    }

    /// Runs git in the bare remote repository.
    pub fn run_origin_git(&self, args: &str) -> String {
        self.get_user("human")
            .with_directory(self.directory.join("origin.git"))
            .run_git(args)
    }

    /// Commits `files` to `branch` and pushes it, as `human` in a separate clone. Returns the commit id.
    pub fn push_files(&self, branch: &str, files: &[(&str, &str)]) -> String {
        let person = self.get_user_in_clone("human", "by-hand");
        person.run_git(&format!("fetch -q origin {branch}"));
        person.run_git("checkout -q -f --detach FETCH_HEAD");
        files
            .iter()
            .for_each(|(path, content)| person.write_file(path, content));
        person.run_git("add -A -f");
        person.run_git("commit -q -m 'A change by hand'");
        person.run_git(&format!("push -q origin HEAD:refs/heads/{branch}"));
        person.run_git("rev-parse HEAD")
    }

    pub fn push_policy(&self, text: &str) {
        self.push_files("main", &[(".workflow.toml", text)]);
    }

    /// Reports the check `build` on the head of a SubTask's branch.
    pub fn report_ci(&self, worktree: &TestUser, outcome: &str) {
        self.run_sandbox("ci", &[&worktree.get_branch(), outcome]);
    }

    /// Starts a SubTask that adds `file`, and opens its draft pull request.
    pub fn create_draft(&self, file: &str) -> TestUser {
        let worktree = self.get_agent().start_subtask(&format!("Add {file}"));
        worktree.write_file(file, "first\n");
        worktree.open_review();
        worktree
    }

    /// Like `create_draft`, then reports successful CI and runs `gate ready`.
    pub fn create_ready_subtask(&self, file: &str) -> TestUser {
        let worktree = self.create_draft(file);
        self.report_ci(&worktree, "success");
        self.get_human()
            .run_workflow(&format!("gate ready {}", worktree.get_subtask_id()))
            .assert_success();
        worktree
    }

    /// Returns the SubTask's pull request from GitHub's REST API.
    pub fn get_pull_request(&self, worktree: &TestUser) -> Value {
        let pulls =
            self.get_user("human")
                .call_api("GET", "pulls?state=all&per_page=100", Value::Null);
        let found = pulls
            .as_array()
            .unwrap()
            .iter()
            .find(|pull| pull["head"]["ref"] == worktree.get_branch());
        found
            .unwrap_or_else(|| panic!("{} has no pull request", worktree.get_subtask_id()))
            .clone()
    }

    /// Lists the files of `commit`, a commit or branch on the remote.
    pub fn list_files(&self, commit: &str) -> Vec<String> {
        self.run_origin_git(&format!(
            "-c core.quotePath=false ls-tree -r --name-only {commit}"
        ))
        .lines()
        .map(Into::into)
        .collect()
    }

    pub fn is_on_trunk(&self, file: &str) -> bool {
        self.list_files("main").iter().any(|path| path == file)
    }

    /// Returns the remote's refs and GitHub's state, for comparison before and after a command.
    pub fn get_remote_state(&self) -> (String, Value) {
        (
            self.run_origin_git("for-each-ref"),
            serde_json::from_str(&self.run_sandbox("state", &[])).unwrap(),
        )
    }

    /// Returns the length of the longest chain of sequential requests that `action` made.
    pub fn count_round_trips(&self, action: impl FnOnce()) -> u32 {
        // Without latency, requests that are sent together may still happen not to overlap.
        self.set_option("latency", "400");
        self.run_sandbox("trips", &["--reset"]);
        action();
        let trips = self.run_sandbox("trips", &[]).parse().unwrap();
        self.set_option("latency", "0");
        trips
    }

    /// Creates a sandbox that reports successful CI for every pushed head.
    pub fn with_auto_ci() -> Self {
        let environment = Self::new();
        environment.set_option("auto-ci", "success");
        environment
    }

    /// Starts a child of `parent` that adds `file`, and opens its draft pull request.
    pub fn create_child_draft(&self, parent: &TestUser, file: &str) -> TestUser {
        let worktree = self.start_child(parent, file);
        worktree.open_review();
        worktree
    }

    /// Starts a child of `parent` that adds `file`, without publishing it.
    pub fn start_child(&self, parent: &TestUser, file: &str) -> TestUser {
        let worktree = self.get_agent().start_subtask_with_flags(
            &format!("Add {file}"),
            &format!("--requires {}", parent.get_subtask_id()),
        );
        worktree.write_file(file, format!("{file}\n"));
        worktree
    }

    /// Takes a draft through both gates, in a clone that has no worktree.
    pub fn land_from_other_clone(&self, worktree: &TestUser) {
        let person = self
            .get_user_in_clone("human", "gates")
            .with_terminal_input("y");
        person
            .run_workflow(&format!("gate ready {}", worktree.get_subtask_id()))
            .assert_success();
        if person
            .run_workflow(&format!("gate approve {}", worktree.get_subtask_id()))
            .assert_success()["state"]
            != "MERGED"
        {
            self.advance_in_other_clone();
        }
        assert!(
            self.is_pull_request_merged(worktree),
            "{:#}",
            worktree.get_status()
        );
    }

    /// Merges with GitHub's "Squash and merge", without running `admin advance`.
    pub fn squash_on_github(&self, worktree: &TestUser) {
        self.get_human()
            .run_workflow(&format!("gate ready {}", worktree.get_subtask_id()))
            .assert_success();
        let path = format!("pulls/{}/merge", self.get_pull_request(worktree)["number"]);
        self.get_user("human")
            .call_api("PUT", &path, json!({ "merge_method": "squash" }));
    }

    /// Merges `base` into the SubTask's branch, as GitHub's "Update branch" does.
    pub fn update_branch_on_github(&self, worktree: &TestUser, base: &str) {
        let person = self.get_user_in_clone("human", "by-hand");
        person.run_git("fetch -q origin");
        person.run_git(&format!(
            "checkout -q -f --detach origin/{}",
            worktree.get_branch()
        ));
        person.run_git(&format!("merge -q --no-ff --no-edit origin/{base}"));
        person.run_git(&format!("push -q origin HEAD:{}", worktree.get_branch()));
    }

    pub fn advance_in_other_clone(&self) -> Value {
        self.get_user_in_clone("runner", "ci")
            .run_workflow("admin advance")
            .assert_success()
    }

    pub fn is_pull_request_merged(&self, worktree: &TestUser) -> bool {
        !self.get_pull_request(worktree)["merged_at"].is_null()
    }

    /// Lists the files in the pull request's diff, separated by spaces.
    pub fn list_pull_request_files(&self, worktree: &TestUser) -> String {
        let base = self.get_pull_request(worktree)["base"]["ref"]
            .as_str()
            .unwrap()
            .to_owned();
        self.run_origin_git(&format!(
            "diff --name-only {base}...{}",
            worktree.get_branch()
        ))
        .replace('\n', " ")
    }

    /// Makes the next request that contains `text` fail with the fault `kind`.
    pub fn inject_fault(&self, kind: &str, text: &str) {
        self.run_sandbox("fault", &[kind, "--match", text]);
    }
}
