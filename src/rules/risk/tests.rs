use serde_json::json;

use super::*;
use crate::rules::fixtures::build_pull_request;

fn build_protected_paths(table: &str, command: &str) -> ProtectedPaths {
    let policy_text = format!("{table} = {}", toml::Value::from(command));
    ProtectedPaths::from_policy(&toml::from_str(&policy_text).unwrap())
}

const CHECK_KEY: &str = "[[check]]\nname = 'test'\nrun";
const DEPLOY_KEY: &str = "[deploy]\ncommand";

#[test]
fn paths_that_control_delivery_are_protected() {
    let protected_paths = build_protected_paths(DEPLOY_KEY, "python3 ./ops/deploy.py charts/");
    for (path, expected) in [
        (".workflow.toml", true),
        ("tools/workflow", true),
        (".github/workflows/ci.yml", true),
        ("ops/deploy.py", true),
        ("ops", true),
        ("charts/values.yml", true),
        ("docs/.workflow.toml", false),
        ("tools/workflow-notes", false),
        ("ops/other.py", false),
    ] {
        assert_eq!(protected_paths.contains_path(path), expected, "{path}");
    }
}

#[test]
fn a_script_is_protected_however_the_command_is_written() {
    let commands = [
        "ci/run.sh>&2",
        "true;ci/run.sh;true",
        "true\n./ci/../ci//run.sh",
        "sh -c \"ci/run.sh prod\"",
        "bash -ec 'sh -c \"exec ci/run.sh\"'",
        "\"$PWD/ci/run.sh\"",
        "\"${ROOT:-.}\"/ci/'run'.sh",
        "\"$(git rev-parse --show-toplevel)/ci/run.sh\"",
        "test -z \"`ci/run.sh`\"",
        "cd ci && ./run.sh",
        "D=ci; $D/run.sh",
        "S=ci/run.sh; $S",
        "env -C ci sh run.sh",
        "sh < ci/run.sh",
        "sh 2>log ci/run.sh",
        "sh <<END\nci/run.sh\nEND",
        ". ci/run.sh",
        "runner --script=ci/run.sh",
        "ci/$NAME.sh",
        "for f in ci/*.sh; do sh $f; done",
        "run-parts ci",
    ];
    for key in [CHECK_KEY, DEPLOY_KEY, "[worktree]\nsetup"] {
        for command in commands {
            let protected_paths = build_protected_paths(key, command);
            assert!(protected_paths.contains_path("ci/run.sh"), "{command}");
            assert!(!protected_paths.contains_path("src/lib.rs"), "{command}");
        }
    }
}

#[test]
fn a_check_protects_its_scripts_and_not_its_inputs() {
    for (command, path, expected) in [
        ("make -C web test", "web/Makefile", true),
        ("npm test", "package.json", true),
        ("python3 -m ops.verify", "ops/verify.py", true),
        ("sh '검사 도구/run.sh'", "검사 도구/run.sh", true),
        ("npm ci", "package.json", false),
        ("pre-commit run -a", ".pre-commit-config.yaml", true),
        ("npm test", "web/package.json", false),
        ("npm test --workspaces", "apps/web/package.json", true),
        ("pnpm --filter=web test", "web/package.json", true),
        ("ruff check . src", "src/app.py", false),
        ("grep -q ok app.txt > log.txt", "app.txt", false),
        ("lint > log.txt", "log.txt", false),
        ("prettier --check 'src/**/*.ts'", "src/app.ts", false),
        ("for f in *.py; do python3 $f; done", "app.py", false),
    ] {
        let protected_paths = build_protected_paths(CHECK_KEY, command);
        assert_eq!(protected_paths.contains_path(path), expected, "{command}");
    }
}

#[test]
fn the_targets_of_links_are_protected() {
    let links = [
        (".workflow.toml", "config/policy.toml"),
        (".github/actions/build", "../../actions/build"),
        ("ci", "tools/ci"),
        ("tools/ci/run.sh", "../real.sh"),
        ("loop", "loop/inner"),
        ("unrelated", "README.md"),
    ];
    let links = links.map(|(path, content)| (path.to_owned(), content.to_owned()));
    let mut protected_paths = build_protected_paths(CHECK_KEY, "ci/run.sh loop");
    protected_paths.add_link_targets(&links.into());
    for (path, expected) in [
        ("config/policy.toml", true),
        ("actions/build/action.yml", true),
        ("tools/ci/run.sh", true),
        ("tools/real.sh", true),
        ("tools/ci/notes.md", false),
        ("README.md", false),
    ] {
        assert_eq!(protected_paths.contains_path(path), expected, "{path}");
    }
}

#[test]
fn removing_the_label_does_not_lower_the_risk() {
    let event = json!({ "__typename": "LabeledEvent", "label": { "name": "risk:high" } });
    let once_labeled_high = build_pull_request(json!({ "timelineItems": [event] }));
    let labeled_normal = build_pull_request(json!({ "labels": [{ "name": "risk:normal" }] }));
    assert_eq!(compute_label_risk(&once_labeled_high), Risk::High);
    assert_eq!(compute_label_risk(&labeled_normal), Risk::Normal);
}
