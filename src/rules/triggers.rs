//! Evaluates the `on:` triggers of a GitHub Actions workflow file.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use yaml_rust2::{Yaml, YamlLoader};

use crate::model::ci::Workflow;

/// One element of a filter pattern: a wildcard, a character class, an escaped character or any other character.
static PATTERN_TOKEN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\*\*/?|\[[[:alnum:]-]+\]|\\.|.").expect("valid regex"));

pub const WORKFLOWS_DIRECTORY: &str = ".github/workflows";
/// The configuration paths of CI services other than GitHub Actions.
pub const OTHER_CI_PATHS: [&str; 7] = [
    ".circleci",
    ".buildkite",
    "Jenkinsfile",
    "azure-pipelines.yml",
    ".travis.yml",
    ".drone.yml",
    ".cirrus.yml",
];

pub struct ActionsWorkflow {
    pub path: String,
    /// The name by which a `workflow_run` trigger refers to this workflow.
    pub name: String,
    /// Whether a step runs `admin advance`. Such a workflow does not count as CI.
    pub runs_advance: bool,
    /// Whether a job's condition may depend on the pull request being a draft.
    pub may_skip_drafts: bool,
    /// Whether an expression or a script names the pull request's base branch.
    reads_base_branch: bool,
    /// The value of the `on` key.
    triggers: Yaml,
}

impl ActionsWorkflow {
    /// Returns `None` for a file that GitHub Actions would not run.
    pub fn parse(path: &str, text: &str) -> Option<Self> {
        if !path.ends_with(".yml") && !path.ends_with(".yaml") {
            return None;
        }
        let document = YamlLoader::load_from_str(text).ok()?.into_iter().next()?;
        Some(Self {
            path: path.into(),
            name: document["name"].as_str().unwrap_or(path).into(),
            runs_advance: has_advance_step(&document),
            may_skip_drafts: may_skip_drafts(&document),
            reads_base_branch: ["base_ref", "BASE_REF", "base.ref"]
                .iter()
                .any(|name| text.contains(name)),
            triggers: document["on"].clone(),
        })
    }

    /// Whether this is the file of `workflow`.
    pub fn defines(&self, workflow: &Workflow) -> bool {
        self.path.rsplit('/').next() == workflow.resource_path.rsplit('/').next()
    }

    /// Whether marking a pull request ready starts this workflow through `event`.
    pub fn is_triggered_by_ready_event(&self, event: &str) -> bool {
        self.find_event_filters(event)
            .is_some_and(|filters| list_strings(&filters["types"]).contains(&"ready_for_review"))
    }

    /// Whether every push to `head_branch` starts this workflow through `event`, while its pull
    /// request targets `base_branch` and changes `changed_paths`.
    pub fn is_always_triggered(
        &self,
        event: &str,
        head_branch: &str,
        base_branch: &str,
        changed_paths: &[String],
    ) -> bool {
        let Some(filters) = self.find_triggered_filters(event, head_branch, base_branch) else {
            return false;
        };
        // The path filter of `push` applies to the pushed commits, not to the whole pull request.
        !has_filter(filters, "paths")
            || (event != "push"
                && changed_paths
                    .iter()
                    .any(|path| is_included(filters, "paths", path)))
    }

    /// Whether it may test a pull request into `base_branch` differently from one into `trunk`.
    pub fn depends_on_base_branch(&self, base_branch: &str, trunk: &str) -> bool {
        ["pull_request", "pull_request_target"].iter().any(|event| {
            let is_triggered = |base| self.find_triggered_filters(event, "", base).is_some();
            is_triggered(trunk) && (self.reads_base_branch || !is_triggered(base_branch))
        })
    }

    pub fn has_trigger(&self, event: &str) -> bool {
        self.find_event_filters(event).is_some()
    }

    /// Whether a push to `head_branch` can run this workflow as CI for a pull request into
    /// `base_branch`.
    pub fn is_triggered_by_push(&self, head_branch: &str, base_branch: &str) -> bool {
        !self
            .list_triggered_filters(head_branch, base_branch)
            .is_empty()
    }

    /// Like `is_triggered_by_push`, but regardless of which paths the push changes.
    pub fn is_triggered_for_all_paths(&self, head_branch: &str, base_branch: &str) -> bool {
        self.list_triggered_filters(head_branch, base_branch)
            .iter()
            .any(|filters| !has_filter(filters, "paths"))
    }

    /// Returns the filters of `event`, or `None` if `event` does not trigger this workflow.
    fn find_event_filters(&self, event: &str) -> Option<&Yaml> {
        if self.triggers.is_hash() {
            let filters = &self.triggers[event];
            return (!filters.is_badvalue()).then_some(filters);
        }
        list_strings(&self.triggers)
            .contains(&event)
            .then_some(&Yaml::Null)
    }

    /// Lists the filters of each event that a push to `head_branch` triggers while its pull
    /// request targets `base_branch`.
    fn list_triggered_filters(&self, head_branch: &str, base_branch: &str) -> Vec<&Yaml> {
        ["pull_request", "push"]
            .into_iter()
            .filter_map(|event| self.find_triggered_filters(event, head_branch, base_branch))
            .collect()
    }

    /// `event` is `push`, `pull_request` or `pull_request_target`.
    fn find_triggered_filters(
        &self,
        event: &str,
        head_branch: &str,
        base_branch: &str,
    ) -> Option<&Yaml> {
        let filters = self.find_event_filters(event)?;
        let is_triggered = if event == "push" {
            is_included(filters, "branches", head_branch) && !is_limited_to_tags(filters)
        } else {
            let activity_types = list_strings(&filters["types"]);
            is_included(filters, "branches", base_branch)
                && (activity_types.is_empty() || activity_types.contains(&"synchronize"))
        };
        (is_triggered && !self.runs_advance).then_some(filters)
    }
}

/// A condition can read the draft state through a step's output, an `env` value or a reusable
/// workflow, so any mention counts, and so does a job that calls another workflow.
fn may_skip_drafts(document: &Yaml) -> bool {
    let mut jobs = document["jobs"]
        .as_hash()
        .into_iter()
        .flat_map(|jobs| jobs.values());
    mentions_draft(document) || jobs.any(|job| !job["uses"].is_badvalue())
}

fn mentions_draft(value: &Yaml) -> bool {
    match value {
        Yaml::String(text) => text.to_ascii_lowercase().contains("draft"),
        Yaml::Array(items) => items.iter().any(mentions_draft),
        Yaml::Hash(entries) => entries
            .iter()
            .any(|(key, value)| mentions_draft(key) || mentions_draft(value)),
        _ => false,
    }
}

fn has_advance_step(document: &Yaml) -> bool {
    let Some(jobs) = document["jobs"].as_hash() else {
        return false;
    };
    let steps = jobs
        .values()
        .filter_map(|job| job["steps"].as_vec())
        .flatten();
    steps
        .filter_map(|step| step["run"].as_str())
        .any(|script| script.contains("admin advance"))
}

/// Reads `value` as either one string or a list of strings.
fn list_strings(value: &Yaml) -> Vec<&str> {
    match value {
        Yaml::Array(items) => items.iter().filter_map(Yaml::as_str).collect(),
        Yaml::String(text) => vec![text],
        _ => Vec::new(),
    }
}

/// Whether `filters` has the key `name` or its `-ignore` counterpart.
fn has_filter(filters: &Yaml, name: &str) -> bool {
    !filters[name].is_badvalue() || !filters[format!("{name}-ignore").as_str()].is_badvalue()
}

fn is_limited_to_tags(filters: &Yaml) -> bool {
    has_filter(filters, "tags") && !has_filter(filters, "branches")
}

/// Whether the filter `name`, with its `-ignore` counterpart, includes the branch or path `value`.
fn is_included(filters: &Yaml, name: &str, value: &str) -> bool {
    let include_patterns = list_strings(&filters[name]);
    let ignore_patterns = list_strings(&filters[format!("{name}-ignore").as_str()]);
    (include_patterns.is_empty() || matches_patterns(&include_patterns, value))
        && !matches_patterns(&ignore_patterns, value)
}

/// The last pattern that matches `value` determines the result; a leading `!` negates it.
fn matches_patterns(patterns: &[&str], value: &str) -> bool {
    let last_match = patterns
        .iter()
        .rfind(|pattern| matches_pattern(pattern.trim_start_matches('!'), value));
    last_match.is_some_and(|pattern| !pattern.starts_with('!'))
}

/// An Actions filter is no glob: `?` and `+` quantify the preceding character, and `**` matches `/` at any position.
fn matches_pattern(pattern: &str, value: &str) -> bool {
    let expression =
        PATTERN_TOKEN.replace_all(pattern, |captures: &Captures<'_>| match &captures[0] {
            "**/" => "(?:.*/)?".to_owned(),
            "**" => ".*".to_owned(),
            "*" => "[^/]*".to_owned(),
            token @ ("?" | "+") => token.to_owned(),
            token if token.starts_with('[') && token.ends_with(']') => token.to_owned(),
            token => regex::escape(token.strip_prefix('\\').unwrap_or(token)),
        });
    Regex::new(&format!("^{expression}$")).is_ok_and(|regex| regex.is_match(value))
}

#[cfg(test)]
mod tests {
    use super::{ActionsWorkflow, matches_pattern};

    #[test]
    fn filter_patterns_follow_the_actions_syntax() {
        for (pattern, value, expected) in [
            ("*.jsx?", "a.js", true),
            ("*.jsx?", "a.jsx", true),
            ("*.jsx?", "a.jsxx", false),
            ("v[12].[0-9]+", "v1.10", true),
            ("v[12].[0-9]+", "v1x10", false),
            ("**.js", "src/a.js", true),
            ("**/README.md", "README.md", true),
            ("**/*.md", "문서/a/b.md", true),
            ("docs/**/*.md", "docs/a.md", true),
            ("docs/*", "docs/a/b.md", false),
            (r"c\+\+/*", "c++/a", true),
        ] {
            assert_eq!(
                matches_pattern(pattern, value),
                expected,
                "{pattern} {value}"
            );
        }
    }

    #[test]
    fn branch_filters_select_pull_requests() {
        // The `on` value, then whether it triggers for a base of trunk and for a stacked base.
        let cases = [
            ("pull_request", (true, true)),
            ("[push, workflow_dispatch]", (true, true)),
            ("{pull_request: null}", (true, true)),
            (
                "{pull_request: {branches: [main]}, push: {branches: [main]}}",
                (true, false),
            ),
            ("{pull_request: {branches: main}, push: null}", (true, true)),
            ("{pull_request: {branches: ['*']}}", (true, false)),
            ("{pull_request: {branches: ['**']}}", (true, true)),
            (
                "{pull_request: {branches: ['**', '!feature/**']}}",
                (true, false),
            ),
            (
                "{pull_request: {branches-ignore: ['feat**']}}",
                (true, false),
            ),
            ("{pull_request: {types: [closed]}}", (false, false)),
            (
                "{pull_request: {types: [opened, synchronize]}}",
                (true, true),
            ),
            ("{push: {tags: ['v*']}}", (false, false)),
            ("{push: {branches: [main]}, schedule: []}", (false, false)),
        ];
        for (triggers, expected) in cases {
            let workflow = ActionsWorkflow::parse("ci.yml", &format!("on: {triggers}")).unwrap();
            let actual = (
                workflow.is_triggered_by_push("fix/sk-2", "main"),
                workflow.is_triggered_by_push("fix/sk-2", "feature/sk-1"),
            );
            assert_eq!(actual, expected, "{triggers}");
        }
    }
}
