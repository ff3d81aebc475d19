//! The state after a command, as text with commit ids and timestamps masked.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::cases::CLONE;
use crate::support::TestEnvironment;

/// Trees stand for commits, whose ids depend on the time. Their ids are uppercased, so that they are not masked.
const STATE_SCRIPT: &str = r#"
cd origin.git
for branch in $(git for-each-ref --format='%(refname)' refs/heads); do
    git log --format="$branch %T %s" "$branch" | tr a-f A-F
done
git for-each-ref --format='%(refname) %(contents)' refs/workflow
git log --glob='refs/workflow/shared/archiv[e]' --format=%B
sort -u ../provided
cd ../machine/repo
find .git -path .git/workflow/tmp -prune -o \( -name '*.lock' -o -name packed-refs.new \) -print
git for-each-ref --format='%(refname) %(tree)' refs/heads | tr a-f A-F
git for-each-ref --format='%(refname) %(contents)' refs/workflow/local/workspaces
git for-each-ref --format='%(tree) %(contents)' refs/workflow/local/snapshots | awk '/discard/ { print toupper($1) }' | sort -u
git worktree list --porcelain | awk -v RS= '!/\.spare-/'
for worktree in . ../repo.worktrees/sk-*; do
    [ ! -d "$worktree" ] || git -C "$worktree" status --porcelain --untracked-files=all | sed "s|^|$worktree |"
done
"#;

const GITHUB_TABLES: [&str; 7] = [
    "pulls", "issues", "labels", "comments", "reviews", "threads", "queue",
];
const GITHUB_FIELDS: [&str; 11] = [
    "title",
    "body",
    "name",
    "draft",
    "head",
    "base",
    "merge_commit",
    "labels",
    "state",
    "resolved_by",
    "minimized_reason",
];

pub fn capture_state(environment: &TestEnvironment) -> String {
    static VOLATILE_PATTERN: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\b[0-9a-f]{8,}\b|\d{4}-\d\d-\d\dT[\d:.]+Z").unwrap());
    let root = environment
        .get_agent()
        .with_directory(&environment.directory);
    let mut text = root.run_shell(STATE_SCRIPT) + "\n";
    for (path, bytes) in root
        .with_directory("machine")
        .read_all_files(&["repo/.git"])
    {
        // A registration is named for the first directory that it had, and our own checkouts are only caches.
        if !path.ends_with(".git")
            && ![".provider-", ".spare-"]
                .iter()
                .any(|own| path.to_string_lossy().contains(own))
        {
            writeln!(
                text,
                "{} {:?}",
                path.display(),
                String::from_utf8_lossy(&bytes)
            )
            .unwrap();
        }
    }
    let github: Value = serde_json::from_str(&root.read_file("github/state.json")).unwrap();
    for table in GITHUB_TABLES {
        let rows = github[table]
            .as_object()
            .into_iter()
            .flat_map(|rows| rows.values());
        for row in rows.chain(github[table].as_array().into_iter().flatten()) {
            let fields = GITHUB_FIELDS
                .iter()
                .filter_map(|&field| Some((field, row.get(field).or(row["text"].get(field))?)));
            let fields: Vec<_> = fields
                .map(|(field, value)| format!("{field}={value}"))
                .collect();
            writeln!(
                text,
                "{table} closed={} {}",
                row["closed"].is_object(),
                fields.join(" ")
            )
            .unwrap();
        }
    }
    let audit_log = root
        .with_directory(CLONE)
        .run_workflow("admin audit")
        .assert_success();
    let events = audit_log["events"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| format!("audit {} {}\n", it["event"], it["subject"]));
    text.extend(events.collect::<BTreeSet<_>>());
    VOLATILE_PATTERN.replace_all(&text, "*").into_owned()
}

#[track_caller]
pub fn assert_same_state(expected: &str, actual: &str, context: &str) {
    let count = |text: &str, line: &str| text.lines().filter(|other| *other == line).count();
    let surplus = |one: &str, other: &str, sign: &str| -> String {
        one.lines()
            .filter(|line| count(one, line) > count(other, line))
            .map(|line| format!("{sign} {line}\n"))
            .collect()
    };
    let difference = surplus(expected, actual, "-") + &surplus(actual, expected, "+");
    assert!(
        difference.is_empty(),
        "the end differs:\n{difference}{context}"
    );
}
