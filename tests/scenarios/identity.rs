//! Agents act as a GitHub App: `admin identity`, tokens, and who counts as a person.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::{TestEnvironment, TestUser, as_array, as_str, assert_contains, format_rows};

const START: &str = "start --task TASK-42 --type feature --title 'A change'";

/// A sandbox with a registered App, where gh has only the person's login.
struct AppFixture {
    environment: TestEnvironment,
    app_id: String,
    key_file: PathBuf,
    agent: TestUser,
}

impl AppFixture {
    /// `app_flags` are those of `sandbox app`.
    fn register_app(app_flags: &[&str]) -> Self {
        let environment = TestEnvironment::with_flags(&["--shared-account"]);
        let key_file = environment.directory.join("agent key.pem");
        let app_id =
            environment.run_sandbox("app", &[&[key_file.to_str().unwrap()], app_flags].concat());
        let agent = environment.get_agent();
        Self {
            environment,
            app_id,
            key_file,
            agent,
        }
    }

    fn configure_app(app_flags: &[&str]) -> Self {
        let fixture = Self::register_app(app_flags);
        let output = fixture
            .environment
            .get_human()
            .run_workflow(&fixture.format_identity_command())
            .assert_success();
        assert_eq!(
            (&output["login"], &output["next"]),
            (&json!("agent[bot]"), &json!(["admin doctor"]))
        );
        fixture.environment.run_sandbox("trips", &["--reset"]);
        fixture
    }

    fn format_identity_command(&self) -> String {
        format!(
            "admin identity --app-id {} --key-file '{}'",
            self.app_id,
            self.key_file.display()
        )
    }

    /// Lists `KIND ACCOUNT REQUEST` for each request since the previous call.
    fn take_requests(&self) -> Vec<String> {
        let log = std::fs::read_to_string(self.environment.directory.join("requests.log")).unwrap();
        self.environment.run_sandbox("trips", &["--reset"]);
        log.lines()
            .map(|line| Vec::from_iter(line.split('\t').skip(2)).join(" "))
            .collect()
    }

    /// Asserts that every request since the previous call was the App's, and returns how many created a token.
    fn count_app_tokens(&self) -> usize {
        let requests = self.take_requests();
        assert!(
            !requests.is_empty() && requests.iter().all(|request| !request.contains(" human ")),
            "{requests:#?}"
        );
        requests
            .iter()
            .filter(|request| request.ends_with("/access_tokens"))
            .count()
    }

    fn get_token_file(&self) -> PathBuf {
        let entries = self
            .environment
            .directory
            .join(".cache/workflow/tokens")
            .read_dir()
            .unwrap();
        let mut paths = entries.map(|entry| entry.unwrap().path());
        paths
            .find(|path| path.extension().unwrap() == "token")
            .unwrap()
    }

    fn read_token(&self) -> String {
        let content = std::fs::read_to_string(self.get_token_file()).unwrap();
        content
            .lines()
            .next()
            .unwrap()
            .strip_prefix("password=")
            .unwrap()
            .to_owned()
    }
}

fn list_findings(user: &TestUser) -> Value {
    let report = user.run_workflow("admin doctor").assert_success();
    json!(format_rows(
        &report["findings"],
        &["status", "topic", "message"]
    ))
}

#[test]
fn agents_act_as_the_app_across_an_expiry_and_a_lone_maintainer_approves() {
    let fixture = AppFixture::configure_app(&["--token-lifetime", "5"]);
    let environment = &fixture.environment;
    environment.set_option("required-approvals", "1");
    let worktree = fixture.agent.start_subtask("A change");
    assert!(fixture.count_app_tokens() >= 1);

    let first_token = fixture.read_token();
    std::thread::sleep(Duration::from_secs(5));
    let mut request = worktree
        .with_env("GH_TOKEN", &first_token)
        .build_command("gh", "api repos/acme/shop");
    assert!(String::from_utf8_lossy(&request.output().unwrap().stderr).contains("HTTP 401"));
    worktree.write_file("policy.txt", "first\n");
    worktree.open_review();
    assert!(fixture.count_app_tokens() >= 1);
    assert_eq!(
        environment.get_pull_request(&worktree)["user"]["login"],
        "agent[bot]"
    );

    worktree
        .run_workflow("gate ready sk-101")
        .assert_failure("HUMAN_REQUIRED");
    environment.report_ci(&worktree, "success");
    fixture.take_requests();
    environment
        .get_human()
        .run_workflow("gate ready sk-101")
        .assert_success();
    environment
        .get_human()
        .run_workflow("gate approve sk-101")
        .assert_success();
    let requests = fixture.take_requests();
    assert!(
        requests.iter().all(|request| request.contains(" human ")),
        "{requests:#?}"
    );
    assert!(environment.is_on_trunk("policy.txt"));
}

#[test]
fn one_private_token_serves_every_command_until_it_is_revoked() {
    let fixture = AppFixture::configure_app(&[]);
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| fixture.agent.run_workflow("status").assert_success());
        }
    });
    assert_eq!(fixture.count_app_tokens(), 1);
    let token_file = fixture.get_token_file();
    assert_eq!(
        token_file.metadata().unwrap().permissions().mode() & 0o777,
        0o600
    );

    // An ssh remote that no rule of the sandbox rewrites, with the person's own credentials for HTTPS.
    fixture
        .agent
        .run_git("remote set-url origin git@github.com:acme/shop");
    fixture.agent.run_git("config remote.origin.vcs sandbox");
    fixture
        .agent
        .run_git("config credential.helper '!echo password=sandbox-token-human; :'");
    let log_processes = "echo \"$*\" >>\"$HOME/processes\"; env >>\"$HOME/environments\"";
    fixture
        .agent
        .write_script(".git/hooks/pre-push", log_processes);
    let worktree = fixture.agent.start_subtask("A change");
    worktree.write_file("policy.txt", "first\n");
    worktree.open_review();
    assert_eq!(fixture.count_app_tokens(), 0);
    assert_eq!(
        fixture.agent.read_file("../processes"),
        "origin https://x-access-token@github.com/acme/shop\n"
    );
    assert!(!fixture.agent.read_file("../environments").contains("ghs_"));

    // The first command finds the revoked token through gh and git at once, and the second through git alone.
    for command_line in ["status", START] {
        std::fs::write(&token_file, "password=revoked\nrenew_at=9999999999\n").unwrap();
        let output = worktree.run_workflow(command_line).assert_success();
        assert_eq!(output["warnings"], Value::Null);
        assert!(fixture.count_app_tokens() >= 1);
    }
}

#[test]
fn no_token_or_key_is_in_an_output_a_log_an_argument_or_a_check() {
    let fixture = AppFixture::configure_app(&[]);
    let home = fixture.agent.with_directory(&fixture.environment.directory);
    let policy = "[worktree]\nsetup = 'env >>$HOME/recorded'\n[[check]]\nname = 'env'\nrun = 'env >>$HOME/recorded'";
    fixture.environment.push_policy(policy);
    for program in ["gh", "git"] {
        let path = home.run_shell(&format!("command -v {program}"));
        home.write_script(
            &format!("wrappers/{program}"),
            &format!("echo \"$*\" >>\"$HOME/recorded\"; exec '{path}' \"$@\""),
        );
    }
    let path_variable = format!(
        "{}/wrappers:{}",
        home.directory.display(),
        home.get_path_variable()
    );
    let worktree = fixture
        .agent
        .with_env("PATH", &path_variable)
        .start_subtask("A change");
    worktree.write_file("policy.txt", "first\n");
    worktree.open_review();

    let token = fixture.read_token();
    let comment = json!({ "body": format!("Pasted: {token}") });
    home.call_api("POST", "issues/2/comments", comment);
    let output = worktree
        .with_env("WORKFLOW_TRACE", "1")
        .run_workflow_raw("review show --json");
    let recorded = [
        String::from_utf8(output.stdout).unwrap(),
        String::from_utf8(output.stderr).unwrap(),
        home.read_file("recorded"),
        home.read_file("repo/.git/workflow/audit.log"),
        home.read_file("repo/.git/config"),
    ]
    .concat();
    assert!(
        recorded.contains("Pasted: ")
            && recorded.contains("/access_tokens")
            && recorded.contains("WORKFLOW_SLOT=")
    );
    let key = std::fs::read_to_string(&fixture.key_file).unwrap();
    // Every JWT begins with `eyJ`.
    for secret in [
        "ghs_",
        "eyJ",
        "GH_TOKEN=",
        "GH_ENTERPRISE_TOKEN=",
        token.rsplit('.').next().unwrap(),
        key.lines().nth(2).unwrap(),
    ] {
        assert!(!recorded.contains(secret), "{secret}");
    }
}

#[test]
fn without_a_token_nothing_is_done_as_the_person() {
    let fixture = AppFixture::configure_app(&[]);
    let environment = &fixture.environment;
    let worktree = fixture.agent.start_subtask("A change");
    worktree.write_file("policy.txt", "first\n");
    worktree.write_file("pr.md", "Why.\n");
    worktree.run_workflow("check").assert_success();
    let other_key_file = environment.directory.join("other.pem");
    environment.run_sandbox("app", &[other_key_file.to_str().unwrap()]);
    let expected_state = environment.get_remote_state();
    fixture.take_requests();

    let key_variable = "WORKFLOW_AGENT_APP_KEY_FILE";
    let with_valid_key = worktree.with_env(key_variable, other_key_file.to_str().unwrap());
    for (agent, expected_message) in [
        (worktree.clone(), "does not accept"),
        (
            with_valid_key.with_env("WORKFLOW_AGENT_APP_ID", "7"),
            "does not accept",
        ),
        (
            worktree.with_env(key_variable, "missing.pem"),
            "cannot be read",
        ),
        (
            worktree.with_env(key_variable, "policy.txt"),
            "not an RSA private key",
        ),
    ] {
        for command_line in [START, "review open --body-file pr.md --risk normal"] {
            let failure = agent
                .run_workflow(command_line)
                .assert_failure("AUTH_REQUIRED");
            assert_contains(&failure["message"], expected_message);
        }
    }
    assert_contains(
        &list_findings(&worktree),
        "problem accounts GitHub does not accept",
    );
    assert_eq!(fixture.count_app_tokens(), 0);
    assert_eq!(environment.get_remote_state(), expected_state);
    with_valid_key
        .run_workflow("review open --body-file pr.md --risk normal")
        .assert_success();
}

#[test]
fn an_app_that_could_bypass_a_gate_is_refused() {
    let fixture = AppFixture::register_app(&[]);
    let environment = &fixture.environment;
    let human = environment.get_human();
    assert_contains(
        &human.run_workflow("admin init").assert_success()["next"],
        "admin identity",
    );
    let get_url = || {
        as_str(&human.run_workflow("admin identity").assert_success()["registration_url"])
            .to_owned()
    };
    assert_eq!(
        get_url(),
        "https://github.com/organizations/acme/settings/apps/new?name=acme-shop-agents&url=https://github.com/acme/shop\
         &public=false&webhook_active=false&actions=write&checks=read&contents=write&deployments=read&issues=write\
         &metadata=read&pull_requests=write&statuses=read"
    );

    let assert_refused = |command_line: &str, code, expected_message| {
        assert_contains(
            &human.run_workflow(command_line).assert_failure(code)["message"],
            expected_message,
        );
        assert!(!human.read_file(".git/config").contains("appId"));
    };
    human.write_file("key.pem", std::fs::read(&fixture.key_file).unwrap());
    let command_line = format!(
        "admin identity --app-id {} --key-file key.pem",
        fixture.app_id
    );
    assert_refused(&command_line, "INVALID_ARGUMENT", "inside the repository");
    environment.push_policy("[deploy]\nworkflow = 'deploy.yml'");
    assert!(get_url().contains("&actions=read&"));
    let command_line = fixture.format_identity_command();
    assert_refused(
        &command_line,
        "INVALID_ARGUMENT",
        "write access to actions,",
    );
    environment.push_policy("");
    for (flag, code, expected_message) in [
        (
            "--permission=statuses=write",
            "INVALID_ARGUMENT",
            "write access to statuses,",
        ),
        ("--permission=checks=none", "AUTH_REQUIRED", "checks (read)"),
        ("--uninstalled", "AUTH_REQUIRED", "not installed"),
    ] {
        environment.run_sandbox("app", &[fixture.key_file.to_str().unwrap(), flag]);
        assert_refused(&command_line, code, expected_message);
    }
}

#[test]
fn the_app_leaves_delivery_and_reruns_to_others() {
    let fixture = AppFixture::configure_app(&["--permission=actions=read"]);
    let environment = &fixture.environment;
    environment.push_policy("[deploy]\ncommand = 'true'");
    let worktree = environment.create_draft("policy.txt");
    environment.report_ci(&worktree, "failure");
    let failure = worktree
        .run_workflow("review update --revision rv-1")
        .assert_failure("AUTH_REQUIRED");
    assert_eq!(failure["next"], json!(["ask_human"]));

    let without_login = fixture
        .agent
        .without_env("GH_TOKEN")
        .without_env("GH_ENTERPRISE_TOKEN");
    fixture.take_requests();
    assert_contains(
        &without_login.run_workflow("admin advance").assert_success()["warnings"],
        "were not advanced",
    );
    assert_eq!(fixture.count_app_tokens(), 0);
    let output = environment
        .get_user("runner")
        .run_workflow("admin advance")
        .assert_success();
    assert!(as_array(&output["warnings"]).is_empty());
    assert!(
        fixture
            .take_requests()
            .iter()
            .all(|request| request.contains(" runner "))
    );

    let findings = list_findings(&fixture.agent);
    assert_contains(&findings, "ok accounts Separate: agents act as agent[bot]");
    assert_contains(&findings, "a person reruns failed jobs");
    assert_contains(&findings, "warning accounts gh is logged in here as human");
    environment.set_option("checks-forbidden", "on");
    let findings = list_findings(&without_login);
    assert_contains(&findings, "ok accounts gh has no person's login");
    assert_contains(
        &findings,
        "problem auth The token of agent[bot] cannot read check runs",
    );

    let mut request = without_login
        .with_env("GH_TOKEN", &fixture.read_token())
        .build_command("gh", "api repos/acme/shop/statuses/main -f state=success");
    assert!(
        String::from_utf8_lossy(&request.output().unwrap().stderr)
            .contains("not accessible by integration")
    );
}

#[test]
fn a_person_in_an_ide_terminal_passes_a_gate() {
    let environment = TestEnvironment::new();
    environment.create_draft("policy.txt");
    let human = environment.get_human().with_env("CLAUDECODE", "1");
    for (name, value) in [
        ("TERM_PROGRAM", "vscode"),
        ("TERMINAL_EMULATOR", "JetBrains-JediTerm"),
    ] {
        let in_ide = human.with_env(name, value);
        in_ide
            .with_env("CLAUDE_CODE_CHILD_SESSION", "1")
            .run_workflow("gate ready sk-101")
            .assert_failure("HUMAN_REQUIRED");
        in_ide.run_workflow("gate ready sk-101").assert_success();
    }
    human
        .with_env("TERM_PROGRAM", "tmux")
        .run_workflow("gate ready sk-101")
        .assert_failure("HUMAN_REQUIRED");
}

#[test]
fn app_is_told_that_the_repository_was_renamed() {
    let fixture = AppFixture::configure_app(&[]);
    fixture.environment.set_option("former-name", "acme/store");
    let agent = fixture.agent.without_env("GH_REPO");
    agent.run_git("remote set-url origin https://github.com/acme/store.git");
    let error = agent.run_workflow(START).assert_failure("AUTH_REQUIRED");
    assert_contains(&error["message"], "has probably been renamed");
}

#[test]
fn app_reads_classic_protection_without_the_administration_permission() {
    let fixture = AppFixture::configure_app(&[]);
    let environment = &fixture.environment;
    environment.set_option("protection", "classic");
    environment.set_option("required-checks", "e2e");
    let findings = list_findings(&fixture.agent).to_string();
    assert!(
        findings.contains("GitHub requires no approval on main, so whoev"),
        "{findings}"
    );

    let worktree = fixture.agent.start_subtask("A change");
    worktree.write_file("a.txt", "first\n");
    worktree.open_review();
    environment.report_ci(&worktree, "success");
    assert_eq!(worktree.get_status()["ci"]["state"], "pending");
}
