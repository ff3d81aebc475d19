//! Credentials are refused in files and bodies, and redacted in output.

use workflow::rules::secrets::{is_credential_variable, redact_secrets};

use super::{assert_findings, generate_value, start_on_files};
use crate::support::{TestEnvironment, as_str, assert_contains, format_rows};

#[test]
fn secrets_are_reported_at_their_line_and_examples_pass() {
    let (_environment, worktree) = start_on_files(&[("config.ini", "[default]\nregion = 1\n")]);
    let key_header = format!("-----BEGIN {} KEY-----", "PRIVATE");
    let utf16_text = format!("\u{feff}# 설정\r\nDB_PASSWORD={}\r\n", generate_value(24));
    let utf16_bytes: Vec<_> = utf16_text
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    worktree.write_file(
        "config.ini",
        format!(
            "[default]\nregion = 1\naws_secret_access_key = {}\n",
            generate_value(40)
        ),
    );
    worktree.write_file(
        "key.pem",
        format!(
            "{}{key_header}\n{}\n",
            "-\n".repeat(131_065),
            generate_value(64)
        ),
    );
    worktree.write_file("utf16.txt", utf16_bytes);
    worktree.write_file(
        "parser.py",
        format!("is_key = text.startswith('{key_header}')\n"),
    );
    worktree.write_file(
        "setup.md",
        format!(
            "GH_TOKEN=ghp_{}\nAKIA{}\npostgres://app:app@localhost\n",
            "x".repeat(36),
            "IOSFODNN7EXAMPLE"
        ),
    );
    worktree.write_file(".env.example.local", "TOKEN=\n");
    let failure = worktree
        .run_workflow("check")
        .assert_failure("CHECK_FAILED");
    assert_eq!(
        format_rows(&failure["findings"], &["guard", "path", "line"]),
        [
            "secret config.ini 3",
            "secret key.pem 131066",
            "secret utf16.txt 2"
        ]
    );
}

#[test]
fn secret_in_an_lfs_object_is_refused() {
    let (_environment, worktree) = start_on_files(&[("a.txt", "first\n")]);
    worktree.run_shell("git lfs install --local --skip-repo; git lfs track '*.csv'");
    worktree.write_file(
        "data.csv",
        format!("name,value\ntoken,ghp_{}\n", generate_value(36)),
    );
    let failure = worktree
        .run_workflow("check")
        .assert_failure("CHECK_FAILED");
    assert_eq!(
        format_rows(&failure["findings"], &["guard", "path", "line"]),
        ["secret data.csv 2"]
    );
    worktree.commit_all_files("Everything");
    assert!(
        worktree
            .run_git("show HEAD:data.csv")
            .contains("oid sha256:")
    );
    assert_findings(&worktree, &["secret data.csv"]);
    worktree.write_file("data.csv", "name,value\n");
    worktree.run_workflow("check").assert_success();
}

#[test]
fn body_with_a_generated_password_is_refused() {
    let environment = TestEnvironment::new();
    let worktree = environment.create_draft("a.txt");
    let command_line = "review comment --revision rv-1 --level C --body-file -";
    for body in [
        format!("DB_PASSWORD={}", generate_value(24)),
        format!("secret: {}", generate_value(16)),
    ] {
        worktree
            .run_workflow_with_input(command_line, &body)
            .assert_failure("INVALID_ARGUMENT");
    }
    let prose = "The API key: read_from_environment. Fixed the token bug, a3f9c2e71b04";
    worktree
        .run_workflow_with_input(command_line, prose)
        .assert_success();
}

#[test]
fn private_files_are_refused_and_their_samples_are_not() {
    let (_environment, worktree) = start_on_files(&[("a.txt", "first\n")]);
    let expected = [
        "secret config/master.key",
        "secret .env copy",
        "secret .env-prod",
        "secret .dev.vars",
        "secret .bash_history",
        "secret web/playwright/.auth/user.json",
        "secret .claude/settings.local.json",
        "secret settings.xml",
        "secret kubeconfig",
        "build_output a.txt.bak",
        "build_output #a.txt#",
    ];
    let refused_paths = expected.map(|row| row.split_once(' ').unwrap().1);
    for path in
        refused_paths
            .iter()
            .chain(&[".envrc", ".env-local-example", ".claude/settings.json"])
    {
        worktree.write_file(path, "text\n");
    }
    worktree.write_file(
        "settings.xml",
        format!("<password>{}</password>\n", generate_value(20)),
    );
    worktree.write_file("pom.xml", "<password>${env.MAVEN_PASSWORD}</password>\n");
    worktree.write_file(
        "kubeconfig",
        format!("client-key-data: LS0tLS1CRUdJTi{}\n", generate_value(400)),
    );
    worktree.commit_all_files("Everything");
    assert_findings(&worktree, &[&expected[..7], &expected[9..]].concat());
    worktree.run_shell("rm a.txt.bak '#a.txt#'");
    assert_findings(&worktree, &expected[..9]);
}

#[test]
fn values_of_an_included_file_are_refused_in_files_and_as_a_body() {
    let environment = TestEnvironment::new();
    let public_line = "DB_PASSWORD=development\n";
    environment.push_files(
        "main",
        &[
            (".gitignore", "local.ini\n.env\n"),
            (".worktreeinclude", "local.ini\n"),
            ("sample.ini", public_line),
        ],
    );
    let main_checkout = environment.get_agent();
    main_checkout.write_file(
        "local.ini",
        format!("{public_line}MAIL_PASS='Summer2026!x'\r\n"),
    );
    let worktree = main_checkout.start_subtask("A change");
    worktree.run_shell("cp local.ini example.ini; echo NEW=1 >> example.ini; echo A=1 > .env");
    assert_findings(&worktree, &["included_file example.ini"]);
    worktree.write_file("example.ini", public_line);
    worktree.run_workflow("check").assert_success();
    for path in ["local.ini", ".env"] {
        worktree
            .run_workflow(&format!("review open --body-file {path} --risk normal"))
            .assert_failure("INVALID_ARGUMENT");
    }
}

#[test]
fn variable_that_is_not_a_credential_changes_no_result() {
    let (_environment, worktree) = start_on_files(&[("a.txt", "first\n")]);
    let credential = generate_value(20);
    let worktree = worktree.with_env("SONAR_PROJECT_KEY", "shop-backend");
    worktree.write_file("shop-backend/a.txt", format!("shop-backend {credential}\n"));
    worktree.open_review();
    let worktree = worktree.with_env("MAPS_KEY", &credential);
    let review = worktree.run_workflow("review show --diff").assert_success();
    assert_contains(&review["diff"], "+shop-backend [redacted]");
    assert!(as_str(&review["diff"]).contains("b/shop-backend/a.txt"));
}

#[test]
fn redaction_changes_credentials_and_nothing_else() {
    let value = generate_value(36);
    let key_header = format!("-----BEGIN {} KEY-----", "PRIVATE");
    for text in [
        "ssh://git@host.invalid/a.git",
        "https://alice@host.invalid/a.git",
        "https://host.invalid?email=alice@host.invalid",
        "postgres://app:${DB_PASSWORD}@db/app",
        "Send the Authorization: Bearer header, as Authorization: Bearer API_TOKEN",
        &format!("ghp_{}", "x".repeat(36)),
        &key_header,
    ] {
        assert_eq!(redact_secrets(text), text);
    }
    for (text, expected) in [
        (
            "https://alice:hunter2@host.invalid".to_owned(),
            "https://[redacted]@host.invalid",
        ),
        (
            format!("https://{value}@host.invalid"),
            "https://[redacted]@host.invalid",
        ),
        (
            format!("Authorization: Bearer {value}"),
            "Authorization: Bearer [redacted]",
        ),
        (
            format!("+{key_header}\n+{value}\n+{value}\n+code"),
            "+[redacted]\n+code",
        ),
    ] {
        assert_eq!(redact_secrets(&text), expected);
    }
    for (name, value, expected) in [
        ("DB_PASSWORD", "correct-horse", true),
        ("MAPS_KEY", &value, true),
        ("AWS_SECRET_ACCESS_KEY", &format!("/{value}"), true),
        ("CACHE_KEY", &value, false),
        ("JIRA_KEY", "shop-backend-v2", false),
        ("SSH_PRIVATE_KEY", "~/.ssh/deploy_key", false),
    ] {
        assert_eq!(is_credential_variable(name, value), expected, "{name}");
    }
}
