//! `admin init`, and how its files reach trunk.

use serde_json::{Value, json};

use super::run_doctor;
use crate::support::environment::get_workflow_binary;
use crate::support::{CommandOutput, TestEnvironment, TestUser, as_array, as_str, assert_contains};

fn list_file_results(data: &Value) -> Vec<String> {
    as_array(&data["files"])
        .iter()
        .map(|file| format!("{} {}", as_str(&file["result"]), as_str(&file["path"])))
        .collect()
}

/// A repository with these files and no remote.
fn create_project(environment: &TestEnvironment, name: &str, files: &[(&str, &str)]) -> TestUser {
    environment
        .get_agent()
        .run_git(&format!("init -q ../{name}"));
    let project = environment
        .get_agent()
        .with_directory(environment.directory.join(name));
    files
        .iter()
        .for_each(|(path, content)| project.write_file(path, content));
    project
}

#[test]
fn next_leads_from_init_to_trunk_and_the_persons_pull_then_works() {
    let (environment, own_notes) = (TestEnvironment::new(), "# Notes\r\nBe kind.");
    environment.push_files(
        "main",
        &[("Makefile", "test:\n\tfalse\n"), ("AGENTS.md", own_notes)],
    );
    let main = environment.get_agent();
    main.run_git("pull -q");
    main.write_file(".mcp.json", "{\"private\": true}");
    let done = main
        .with_directory("src")
        .run_workflow("admin init --actions --agent-settings")
        .assert_success();
    assert_eq!(
        list_file_results(&done),
        [
            "created .workflow.toml",
            "kept tools/workflow",
            "extended AGENTS.md",
            "created .github/workflows/advance.yml",
            "created .github/workflows/advance-timer.yml",
            "created .claude/settings.json",
            "kept .mcp.json",
            "created .claude/skills/workflow/SKILL.md"
        ]
    );
    assert_eq!(
        (&done["checks"], as_array(&done["separate_accounts"]).len()),
        (&json!(["make test"]), 3)
    );
    assert_contains(&done["notes"], "mcpServers");
    assert!(
        main.read_file("AGENTS.md")
            .starts_with("# Notes\r\nBe kind.\r\n\r\n<!-- workflow: begin -->\r\n")
    );
    let settings: Value = serde_json::from_str(&main.read_file(".claude/settings.json")).unwrap();
    assert_contains(
        &settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"],
        "tools/workflow admin guard",
    );

    let before = main.get_checkout_state();
    assert_eq!(
        main.run_workflow("admin init --actions --agent-settings")
            .assert_success()["next"],
        done["next"]
    );
    let started = main.run_workflow(as_str(&done["next"][0])).assert_success();
    assert_eq!(main.get_checkout_state(), before);
    let worktree = main.with_directory(as_str(&started["workspace"]["path"]));
    // The guess is in force at once, and can be corrected where `next` says.
    let failed = worktree
        .run_workflow(as_str(&started["next"][0]))
        .assert_failure("CHECK_FAILED");
    assert_eq!(failed["next"], json!(["edit_files", "check"]));
    worktree.write_file(
        ".workflow.toml",
        worktree
            .read_file(".workflow.toml")
            .replace("run = \"make test\"", "run = \"test -f AGENTS.md\""),
    );
    let checked = worktree.run_workflow("check").assert_success();
    assert_eq!(
        (
            &checked["changes"]["count"],
            &checked["checks"][0]["result"]
        ),
        (&json!(6), &json!("passed"))
    );
    assert_eq!(
        worktree
            .run_workflow(as_str(&checked["next"][0]))
            .assert_success()["state"],
        "DRAFT"
    );
    // With no CI anywhere, it lands all the same.
    environment
        .get_human()
        .run_workflow("gate ready sk-101")
        .assert_success();
    assert_eq!(
        environment
            .get_human()
            .run_workflow("gate approve sk-101")
            .assert_success()["state"],
        "MERGED"
    );
    assert!(!environment.is_on_trunk(".mcp.json") && !environment.is_on_trunk("pr.md"));

    assert_contains(&run_doctor(&main, ""), "would stop `git pull`");
    assert_eq!(main.get_checkout_state(), before);
    assert_contains(&run_doctor(&main, "--repair"), "repaired policy");
    assert_eq!(
        (main.run_git("status --short"), main.read_file("AGENTS.md")),
        ("?? .mcp.json".into(), own_notes.into())
    );
    assert_eq!(
        list_file_results(&main.run_workflow("admin init").assert_success())[0],
        "on_trunk .workflow.toml"
    );
    main.run_git("pull -q --rebase");
    assert!(
        !run_doctor(&main, "--repair")
            .to_string()
            .contains("repaired")
    );
    assert_eq!(main.run_git("status --short"), "?? .mcp.json");
    assert_eq!(
        main.read_file("AGENTS.md")
            .matches("workflow: begin")
            .count(),
        1
    );
    main.run_workflow(as_str(&done["next"][0]))
        .assert_failure("EMPTY_CHANGE");
}

#[test]
fn checks_and_set_up_are_found_from_the_project() {
    let environment = TestEnvironment::new();
    let package = (
        "package.json",
        "\u{feff}{\"scripts\": {\"test\": \"jest\"}, \"devDependencies\": {}}",
    );
    let pyproject = (
        "pyproject.toml",
        "[project]\nname = 'a'\noptional-dependencies.test = ['six']",
    );
    let (pytest, venv) = (
        ". .venv/bin/activate && python -m pytest",
        "python3 -m venv .venv && .venv/bin/pip install -q",
    );
    let cases: [(&[(&str, &str)], Value); 12] = [
        (
            &[("Cargo.toml", "[workspace]"), ("go.mod", "")],
            json!([["cargo test --workspace", "go test ./..."], null]),
        ),
        (
            &[package],
            json!([["npm test"], "npm install --no-package-lock"]),
        ),
        (
            &[package, ("package-lock.json", "")],
            json!([["npm test"], "npm ci"]),
        ),
        (
            &[package, ("pnpm-lock.yaml", "")],
            json!([["pnpm test"], "pnpm install --frozen-lockfile"]),
        ),
        (
            &[package, ("yarn.lock", "")],
            json!([["yarn test"], "yarn install --frozen-lockfile"]),
        ),
        (
            &[(
                "package.json",
                r#"{"scripts": {"test": "echo Error: no test specified"}}"#,
            )],
            json!([[], null]),
        ),
        (
            &[pyproject, ("tests/a.py", "")],
            json!([[pytest], format!("{venv} -e '.[test]' pytest")]),
        ),
        (
            &[pyproject, ("tests.py", ""), ("poetry.lock", "")],
            json!([["poetry run pytest tests.py"], "poetry install"]),
        ),
        (
            &[pyproject, ("Makefile", ".PHONY: test\ntest := 1\n")],
            json!([[], null]),
        ),
        (
            &[("build.gradle.kts", ""), ("gradlew", "")],
            json!([["./gradlew test"], null]),
        ),
        (&[("pom.xml", "")], json!([["mvn -B test"], null])),
        (
            &[
                package,
                ("package-lock.json", ""),
                ("Makefile", "lint test: all\r\n"),
            ],
            json!([["make test"], "npm ci"]),
        ),
    ];
    for (number, (files, expected)) in cases.iter().enumerate() {
        let done = create_project(&environment, &format!("p{number}"), files)
            .run_workflow("admin init")
            .assert_success();
        assert_eq!(
            json!([done["checks"], done["setup"]]),
            *expected,
            "{files:?}"
        );
        assert_contains(&done["notes"], "no remote");
    }
}

#[test]
fn init_fits_in_with_what_is_there() {
    let environment = TestEnvironment::new();
    let ci = (
        ".github/workflows/a.yml",
        "name: 'Build: all'\non: [pull_request]",
    );
    let project = create_project(
        &environment,
        "crate",
        &[("Cargo.toml", ""), (".gitignore", "target"), ci],
    );
    let utf16 = |text: &str| {
        text.encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<_>>()
    };
    project.write_file("CLAUDE.md", utf16("\u{feff}# 규칙\r\n"));
    std::os::unix::fs::symlink("CLAUDE.md", project.directory.join("AGENTS.md")).unwrap();
    std::os::unix::fs::symlink("../repo/src", project.directory.join("tools")).unwrap();
    assert_contains(
        &project
            .run_workflow("admin init --actions")
            .assert_success()["notes"],
        "tools/workflow was not written",
    );
    assert!(!environment.directory.join("repo/src/workflow").exists());
    assert!(
        project.read_file(".gitignore").starts_with("target\n\n#")
            && project
                .read_file(".gitignore")
                .ends_with("toml\n/Cargo.lock\n")
    );
    assert!(
        !project
            .read_file(".workflow.toml")
            .contains("enabled = false")
    );
    assert!(
        project
            .read_file(".github/workflows/advance.yml")
            .contains("workflows: [\"Build: all\"]")
    );
    let notes = std::fs::read(project.directory.join("CLAUDE.md")).unwrap();
    assert!(notes.starts_with(&utf16("\u{feff}# 규칙\r\n\r\n<!-- workflow: begin -->\r\n")));
    let before = project.read_all_files(&[".git"]);
    project
        .run_workflow("admin init --actions")
        .assert_success();
    assert_eq!(project.read_all_files(&[".git"]), before);
    environment
        .get_agent()
        .with_directory("..")
        .run_workflow("admin init")
        .assert_failure("REPOSITORY_REQUIRED");
}

#[test]
fn the_launcher_finds_the_binary_or_says_how_to_install_it() {
    let environment = TestEnvironment::new();
    let [one, other] = ["one", "other"].map(|name| create_project(&environment, name, &[]));
    for project in [&one, &other] {
        project.run_workflow("admin init").assert_success();
    }
    let launchers = format!(
        "{}/tools:{}/tools",
        one.directory.display(),
        other.directory.display()
    );
    let launch = |user: &TestUser, path: &str, line: &str| {
        user.with_env("PATH", path)
            .build_command(one.directory.join("tools/workflow"), line)
            .output()
            .unwrap()
    };
    let missing = CommandOutput::new("status", launch(&one, &launchers, "status --json"))
        .assert_failure("TOOL_MISSING");
    assert_contains(&missing["message"], "cargo install");
    let plain = launch(&one, &launchers, "status");
    assert!(plain.stdout.is_empty() && !plain.stderr.is_empty() && !plain.status.success());

    let path = format!(
        "{launchers}:{}:{}",
        get_workflow_binary().parent().unwrap().display(),
        std::env::var("PATH").unwrap()
    );
    let start = "start --task T-1 --type fix --title 'Two  words' --json";
    CommandOutput::new(start, launch(&environment.get_agent(), &path, start)).assert_success();
    environment.push_policy("minimum_version = '99.0.0'\nkey_of_the_future = 1");
    assert_contains(
        &CommandOutput::new(start, launch(&environment.get_agent(), &path, start))
            .assert_failure("UPGRADE_REQUIRED"),
        "cargo install",
    );
}
