//! `start`, `sync` and the shared refs on a real git server, over HTTP with credentials. `scripts/check-git-server`
//! starts the server and runs these.

use std::collections::BTreeSet;

use crate::support::{CommandOutput, TestEnvironment, TestUser};

const START: &str = "start --task TASK-42 --type feature --title Another";

/// A private repository on Gitea. Of the sandbox it uses only the directory, the seed commit and the variables.
struct ServerRepository {
    environment: TestEnvironment,
    name: &'static str,
    password: String,
}

fn get_server_variable(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is unset: run scripts/check-git-server"))
}

impl ServerRepository {
    fn create(name: &'static str) -> Self {
        let repository = Self {
            environment: TestEnvironment::new(),
            name,
            password: get_server_variable("GITEA_PASSWORD"),
        };
        let url = repository.format_url(&repository.format_credentials("owner"));
        repository
            .get_user()
            .run_git(&format!("push -q {url} main"));
        repository
    }

    fn get_user(&self) -> TestUser {
        self.environment
            .get_user("human")
            .with_env("GIT_CONFIG_GLOBAL", "/dev/null")
            .without_env("GH_REPO")
    }

    fn format_credentials(&self, user_name: &str) -> String {
        format!("{user_name}:{}@", self.password)
    }

    fn format_url(&self, credentials: &str) -> String {
        let port = get_server_variable("GITEA_PORT");
        format!(
            "http://{credentials}127.0.0.1:{port}/owner/{}.git",
            self.name
        )
    }

    /// The clone has the password in its remote's URL.
    fn create_clone(&self, clone_name: &str) -> TestUser {
        let url = self.format_url(&self.format_credentials("owner"));
        let user = self.get_user();
        user.run_git(&format!("clone -q {url} ../{clone_name}"));
        user.with_directory(self.environment.directory.join(clone_name))
    }

    /// The clone gets the password from a credential helper.
    fn create_clone_with_helper(&self, clone_name: &str) -> TestUser {
        let clone = self.create_clone(clone_name);
        let url = self.format_url(&self.format_credentials("owner"));
        clone.write_file("../credentials", format!("{url}\n"));
        let store_path = self.environment.directory.join("credentials");
        clone.run_git(&format!(
            "config credential.helper 'store --file={}'",
            store_path.display()
        ));
        clone.run_git(&format!("remote set-url origin {}", self.format_url("")));
        clone
    }
}

/// Runs `command_line` with tracing, and asserts that neither its output nor a file of `workflow` has `password`.
fn run_without_leak(clone: &TestUser, command_line: &str, password: &str) -> CommandOutput {
    let output = clone
        .with_env("WORKFLOW_TRACE", "1")
        .run_workflow_raw(&format!("{command_line} --json"));
    let state_directory =
        clone.run_git("rev-parse --path-format=absolute --git-common-dir") + "/workflow";
    let mut contents = clone.with_directory(state_directory).read_all_files(&[]);
    assert!(contents.contains_key(std::path::Path::new("audit.log")));
    contents.insert("stdout".into(), output.stdout.clone());
    contents.insert("stderr".into(), output.stderr.clone());
    contents.insert("records".into(), clone.run_git("log --all -p").into());
    for (name, content) in contents {
        let text = String::from_utf8_lossy(&content);
        assert!(
            !text.contains(password),
            "{name:?} has the password: {text}"
        );
    }
    CommandOutput::new(command_line, output)
}

#[test]
#[ignore = "run by scripts/check-git-server"]
fn needs_gitea_a_subtask_is_started_synced_shared_and_archived() {
    let repository = ServerRepository::create("lifecycle");
    let password = &repository.password;
    let clone = repository.create_clone("first");
    let started = run_without_leak(&clone, START, password).assert_success();
    let worktree = clone.with_directory(started["workspace"]["path"].as_str().unwrap());
    worktree.write_file("work.txt", "unpublished\n");

    let other_clone = repository.create_clone_with_helper("second");
    other_clone.write_file("news.txt", "news\n");
    other_clone.commit_all_files("Add news");
    other_clone.run_git("push -q origin main");
    run_without_leak(&worktree, "sync", password).assert_success();
    assert_eq!(worktree.read_file("news.txt"), "news\n");
    assert_eq!(worktree.read_file("work.txt"), "unpublished\n");
    let status =
        run_without_leak(&other_clone, "status --subtask sk-101", password).assert_success();
    assert_eq!(status["state"], "DEVELOPMENT");
    assert!(
        run_without_leak(&clone, "admin doctor", password)
            .envelope
            .is_object()
    );

    clone
        .with_terminal_input("y")
        .run_workflow("admin discard sk-101")
        .assert_success();
    let remote_refs = other_clone.run_git("ls-remote origin");
    assert!(
        remote_refs.contains("refs/workflow/shared/archive"),
        "{remote_refs}"
    );
    assert!(
        remote_refs.contains("refs/notes/workflow/"),
        "{remote_refs}"
    );
    assert!(
        !remote_refs.contains("refs/workflow/subtasks/"),
        "{remote_refs}"
    );
}

#[test]
#[ignore = "run by scripts/check-git-server"]
fn needs_gitea_two_clones_that_race_get_distinct_ids() {
    let repository = ServerRepository::create("race");
    let clones = [
        repository.create_clone("first"),
        repository.create_clone_with_helper("second"),
    ];
    let mut subtask_ids = BTreeSet::new();
    for round in 0..2 {
        let children = [0, 1].map(|index| {
            let command_line = format!("{START}-{round}-{index} --json");
            clones[index]
                .build_workflow_command(&command_line)
                .spawn()
                .unwrap()
        });
        for child in children {
            let started =
                CommandOutput::new(START, child.wait_with_output().unwrap()).assert_success();
            subtask_ids.insert(started["subtask"].as_str().unwrap().to_owned());
        }
    }
    assert_eq!(
        Vec::from_iter(subtask_ids),
        ["sk-101", "sk-102", "sk-103", "sk-104"]
    );
    let records = clones[0].run_git("ls-remote origin refs/workflow/subtasks/*");
    assert_eq!(records.lines().count(), 4, "{records}");
}

#[test]
#[ignore = "run by scripts/check-git-server"]
fn needs_gitea_refused_credentials_need_a_person_and_are_not_printed() {
    let repository = ServerRepository::create("credentials");
    let clone = repository.create_clone("first");
    let expected_refs = clone.run_git("ls-remote origin");
    let password = repository.password.as_str();
    let wrong_password = "wrong-pass-phrase";
    let cases = [
        (format!("owner:{wrong_password}@"), wrong_password),
        (repository.format_credentials("outsider"), password),
        ("owner@".to_owned(), password),
        (String::new(), password),
    ];
    for (credentials, secret) in cases {
        clone.run_git(&format!(
            "remote set-url origin {}",
            repository.format_url(&credentials)
        ));
        let failure = run_without_leak(&clone, START, secret).assert_failure("AUTH_REQUIRED");
        assert_eq!(failure["next"][0], "ask_human");
    }
    let url = repository.format_url(&repository.format_credentials("owner"));
    assert_eq!(clone.run_git(&format!("ls-remote {url}")), expected_refs);
}
