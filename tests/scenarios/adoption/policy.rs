//! Policy and body files as people write and save them.

use serde_json::json;
use workflow::messages::Diagnostic;
use workflow::model::policy::parse_policy;

use crate::support::{TestEnvironment, as_str, assert_contains};

/// As Notepad and PowerShell save it.
fn encode_as_on_windows(text: &str) -> [Vec<u8>; 3] {
    let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let utf16 = |order: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(order).collect();
    [
        marked.clone().into_bytes(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
    ]
}

#[test]
fn an_error_reports_its_location_and_the_likely_cause() {
    let cases = [
        (
            "# 정책\n[[check]]\nname = 'a'\n  rnu = 'true'",
            "line 4, column 3",
            "Did you mean `run`?",
        ),
        (
            "[[checks]]\nname = 'a'",
            "line 1, column 3",
            "Did you mean `check`?",
        ),
        (
            "High-Risk = []",
            "line 1, column 1",
            "Did you mean `high_risk`?",
        ),
        (
            "[ci]\nagents = ['bot']",
            "line 2, column 1",
            "`agents` belongs above the first table",
        ),
        (
            "[ci]\ntimeout = '10'",
            "line 2, column 11",
            "such as \"90s\"",
        ),
        (
            "high_risk = ['db\\migrations']",
            "line 1, column 13",
            "separate directories with /",
        ),
        ("trunk =\u{a0}'main'", "line 1", "U+00A0"),
        ("[[check]]\nname = ''\nrun = 'true'", "\"\"", "needs a name"),
        (
            "[[check]]\nname = 'a'\nrun = 'true'\npaths = []",
            "\"a\"",
            "would never run",
        ),
    ];
    for (policy, place, cause) in cases {
        for bytes in encode_as_on_windows(policy)
            .into_iter()
            .chain([policy.into()])
        {
            let message = parse_policy(&bytes)
                .unwrap_err()
                .get_message()
                .as_english()
                .to_owned();
            assert!(
                message.contains(place) && message.contains(cause),
                "{message}"
            );
        }
    }
    assert!(
        parse_policy(b"# \xc1\xa4\xc3\xa5")
            .unwrap_err()
            .get_message()
            .as_english()
            .to_owned()
            .contains("save it as UTF-8")
    );
}

#[test]
fn a_typo_blocks_commands_until_it_is_fixed_and_next_leads_to_the_fix() {
    let (environment, start) = (
        TestEnvironment::new(),
        "start --task T-1 --type fix --title 'A change'",
    );
    let (main, typo) = (environment.get_agent(), "[worktree]\nsetpu = 'true'\n");
    std::fs::create_dir(main.directory.join(".workflow.toml")).unwrap();
    main.run_workflow(start).assert_failure("POLICY_INVALID");
    std::fs::remove_dir(main.directory.join(".workflow.toml")).unwrap();
    main.write_file(".workflow.toml", typo);
    let refused = main.run_workflow(start).assert_failure("POLICY_INVALID");
    assert_eq!(
        json!([refused["line"], refused["column"], refused["policy"]]),
        json!([2, 1, "main_checkout"])
    );
    assert_contains(&refused["message"], "Did you mean `setup`?");

    environment.push_policy(typo);
    let worktree = main.start_subtask("A change");
    worktree.write_file("edit.txt", "edit\n");
    let refused = worktree
        .run_workflow("check")
        .assert_failure("POLICY_INVALID");
    let policy_fix = main.with_directory(as_str(
        &worktree
            .run_workflow(as_str(&refused["next"][0]))
            .assert_success()["workspace"]["path"],
    ));
    policy_fix.write_file(".workflow.toml", typo.replace("setpu", "setup"));
    assert_eq!(policy_fix.open_review()["state"], "DRAFT");
}

#[test]
fn files_saved_on_windows_mean_the_same() {
    let environment = TestEnvironment::new();
    let policy = "[[check]]\nname = '검사'\nrun = '''\ntest -f edit.txt\ntrue\n'''\n";
    let body = "## 이유\n\nIt is needed.";
    for (number, (policy, saved)) in encode_as_on_windows(policy)
        .into_iter()
        .zip(encode_as_on_windows(body))
        .enumerate()
    {
        environment.get_agent().write_file(".workflow.toml", policy);
        let worktree = environment
            .get_agent()
            .start_subtask(&format!("Change {number}"));
        worktree.write_file("edit.txt", "edit\n");
        worktree.write_file("pr.md", saved);
        let checks = &worktree.run_workflow("check").assert_success()["checks"];
        assert_eq!(
            json!([checks[0]["name"], checks[0]["result"]]),
            json!(["검사", "passed"])
        );
        worktree
            .run_workflow("review open --body-file pr.md --risk normal")
            .assert_success();
        assert!(
            as_str(&environment.get_pull_request(&worktree)["body"]).starts_with(body),
            "{}",
            environment.get_pull_request(&worktree)["body"]
        );
    }
}

#[test]
fn names_and_paths_follow_the_policy() {
    let environment = TestEnvironment::new();
    environment.run_origin_git("branch develop main");
    let policy = "trunk = 'develop'\nprefix = 'shop'\ncommit_subject = '{type}({task}): {title}'\nworktree.root = '~/trees'";
    environment.push_files("develop", &[(".workflow.toml", policy)]);
    let main = environment.get_agent();
    main.write_file(".workflow.toml", "worktree.root = '.'");
    main.run_workflow("start --task T-1 --type fix --title 'A change'")
        .assert_failure("POLICY_INVALID");
    main.write_file(".workflow.toml", policy);
    let worktree = environment.create_draft("edit.txt");
    assert_eq!(
        worktree.directory,
        environment.directory.join("trees/shop-101")
    );
    assert_eq!(
        environment.get_pull_request(&worktree)["base"]["ref"],
        "develop"
    );
    assert_eq!(
        environment.run_origin_git("log -1 --format=%s feature/shop-101"),
        "feature(TASK-42): Add edit.txt"
    );
}

/// A `toml` block is a policy, unless its first line is a comment that names another `.toml` file.
#[test]
fn every_policy_in_the_manual_is_valid() {
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    let pages = root
        .join("docs")
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .chain([root.join("README.md")]);
    let mut seen = 0;
    for page in pages.filter(|page| page.extension().is_some_and(|extension| extension == "md")) {
        for rest in std::fs::read_to_string(&page)
            .unwrap()
            .split("```toml\n")
            .skip(1)
        {
            let (block, first) = (
                rest.split("```").next().unwrap(),
                rest.lines().next().unwrap(),
            );
            if !(first.starts_with('#')
                && first.ends_with(".toml")
                && !first.ends_with(".workflow.toml"))
            {
                parse_policy(block.as_bytes())
                    .unwrap_or_else(|failure| panic!("{}: {failure}\n{block}", page.display()));
                seen += 1;
            }
        }
    }
    assert!(seen > 0);
}

/// The parser lists the keys that it knows when it meets one that it does not.
#[test]
fn the_manual_names_every_key() {
    let manual = include_str!("../../../docs/policy.md");
    for table in [
        "",
        "[[check]]",
        "[guards]",
        "[ci]",
        "[worktree]",
        "[task]",
        "[deploy]",
        "[release]",
    ] {
        let section = manual
            .split("\n## ")
            .find(|section| table.is_empty() || section.starts_with(&format!("`{table}`")));
        let section = if table.is_empty() {
            manual
        } else {
            section.unwrap()
        };
        let message = parse_policy(format!("{table}\nzzz = 0").as_bytes())
            .unwrap_err()
            .get_message()
            .as_english()
            .to_owned();
        let keys: Vec<_> = message.split('`').skip(3).step_by(2).collect();
        assert!(!keys.is_empty(), "{message}");
        for key in keys {
            assert!(
                section.contains(&format!("| `{key}` |")) || section.contains(&format!("[{key}]")),
                "{table} {key}"
            );
        }
    }
}
