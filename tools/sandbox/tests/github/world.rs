//! A sandbox in a temporary directory, and ways to act in it.

use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

pub const SANDBOX: &str = env!("CARGO_BIN_EXE_sandbox");

pub struct World {
    pub dir: PathBuf,
    _scratch: TempDir,
}

#[derive(Debug)]
pub struct Outcome {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

pub fn uses_real_gh() -> bool {
    std::env::var_os("SANDBOX_GH").is_some_and(|gh| !gh.is_empty())
}

pub fn run(command: &mut Command, input: &str) -> Outcome {
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    // A command that fails early may not read its input.
    child.stdin.take().unwrap().write_all(input.as_bytes()).ok();
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Outcome {
        code: output.status.code().unwrap(),
        stdout: text(output.stdout),
        stderr: text(output.stderr),
    }
}

impl Outcome {
    #[track_caller]
    pub fn text(self) -> String {
        assert_eq!(self.code, 0, "{self:?}");
        self.stdout.trim_end().into()
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.text()).unwrap_or_default()
    }

    /// Returns the body.
    #[track_caller]
    pub fn refused(self, reason: &str) -> Value {
        assert!(
            self.code != 0 && (self.stdout.contains(reason) || self.stderr.contains(reason)),
            "{reason}: {self:?}"
        );
        serde_json::from_str(&self.stdout).unwrap_or_default()
    }
}

impl World {
    pub fn new() -> Self {
        Self::up("the sandbox", &[])
    }

    pub fn up(name: &str, flags: &[&str]) -> Self {
        let scratch = TempDir::new().unwrap();
        let dir = scratch.path().join(name);
        run(
            Command::new(SANDBOX)
                .arg("up")
                .arg(&dir)
                .args(flags)
                .args(uses_real_gh().then_some("--real-gh")),
            "",
        )
        .text();
        Self {
            dir,
            _scratch: scratch,
        }
    }

    /// A world with pull request 2, by the agent, from the branch `change`.
    pub fn with_pull() -> Self {
        let world = Self::new();
        world.open("change", "main");
        world
    }

    /// Runs a control command, given as words, with the directory put in.
    #[track_caller]
    pub fn control(&self, words: &str) -> String {
        let mut words = words.split(' ');
        run(
            Command::new(SANDBOX)
                .args(words.next())
                .arg(&self.dir)
                .args(words)
                .current_dir(&self.dir),
            "",
        )
        .text()
    }

    /// Runs a shell command in the clone, under an account's env file.
    pub fn sh(&self, account: &str, script: &str) -> Outcome {
        self.sh_with_input(account, script, "")
    }

    fn sh_with_input(&self, account: &str, script: &str, input: &str) -> Outcome {
        let mut shell = Command::new("/bin/sh");
        shell
            .env_clear()
            .env("HOME", &self.dir)
            .current_dir(self.dir.join("repo"));
        run(
            shell
                .arg("-ec")
                .arg(format!(". ../{account}.env\n{script}")),
            input,
        )
    }

    /// `route` is a method and a path below the repository.
    pub fn rest(&self, account: &str, route: &str, body: Value) -> Outcome {
        let (method, path) = route.split_once(' ').unwrap();
        let script = format!("gh api -X {method} 'repos/acme/shop/{path}' --input -");
        self.sh_with_input(account, &script, &body.to_string())
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.sh("human", &format!("gh api 'repos/acme/shop/{path}'"))
            .json()
    }

    pub fn graphql(&self, account: &str, query: &str) -> Outcome {
        self.sh_with_input(
            account,
            "gh api graphql --input -",
            &json!({"query": query}).to_string(),
        )
    }

    pub fn mutate(&self, account: &str, mutation: &str, input: &str) -> Outcome {
        self.graphql(
            account,
            &format!("mutation {{ {mutation}(input: {{ {input} }}) {{ clientMutationId }} }}"),
        )
    }

    #[track_caller]
    pub fn repository(&self, fields: &str) -> Value {
        let query = format!(r#"{{ repository(owner: "acme", name: "shop") {{ {fields} }} }}"#);
        self.graphql("agent", &query).json()["data"]["repository"].take()
    }

    #[track_caller]
    pub fn pull(&self, number: u64, fields: &str) -> Value {
        self.repository(&format!("pullRequest(number: {number}) {{ {fields} }}"))["pullRequest"]
            .take()
    }

    /// Commits a file on a branch, which starts at `from`, and pushes by force. Returns the commit.
    #[track_caller]
    pub fn push(&self, branch: &str, from: &str, file: &str, content: &str) -> String {
        self.sh(
            "human",
            &format!("git checkout -q --no-track -B {branch} {from}"),
        )
        .text();
        fs::write(self.dir.join("repo").join(file), content).unwrap();
        let script = format!(
            "git add . && git commit -qm {file} && git push -qf origin {branch} && git rev-parse @"
        );
        self.sh("human", &script).text()
    }

    /// Opens a pull request that adds ten lines in a file named for its branch. Returns its head.
    #[track_caller]
    pub fn open(&self, branch: &str, base: &str) -> String {
        let head = self.push(branch, base, branch, "1\n2\n3\n4\n5\n6\n7\n8\n9\n10\n");
        self.rest(
            "agent",
            "POST pulls",
            json!({"title": branch, "head": branch, "base": base}),
        )
        .json();
        head
    }

    pub fn squash(&self, number: u64) -> Outcome {
        self.rest(
            "human",
            &format!("PUT pulls/{number}/merge"),
            json!({"merge_method": "squash"}),
        )
    }

    pub fn review(&self, account: &str, event: &str) -> Outcome {
        self.rest(
            account,
            "POST pulls/2/reviews",
            json!({"event": event, "body": "Read."}),
        )
    }

    #[track_caller]
    pub fn events(&self, number: u64) -> Vec<String> {
        let timeline = self.pull(number, "timelineItems(first: 100) { nodes { __typename } }");
        let items = timeline["timelineItems"]["nodes"].as_array().unwrap();
        items
            .iter()
            .map(|item| item["__typename"].as_str().unwrap().into())
            .collect()
    }
}
