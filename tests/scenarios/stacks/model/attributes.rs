//! Trunk's `.gitattributes`: `merge=union`, `-merge` and end-of-line conversion.

use super::invariants::LineKind;
use super::lines::SHARED;
use super::{StackModel, toggle_line};
use crate::support::TestUser;

/// Everyone appends to this file, so each merge of it conflicts without `merge=union`.
pub const CHANGELOG: &str = "changelog.md";
/// Has `-merge`, so even edits to distant lines conflict.
const UNMERGEABLE_FILE: &str = "generated.dat";

fn format_eol_rule() -> String {
    format!("{SHARED} text eol=crlf\n")
}

fn append_line(checkout: &TestUser, path: &str, text: &str) {
    checkout.write_file(path, format!("{}{text}\n", checkout.read_file(path)));
}

pub fn write_initial_files(checkout: &TestUser, uses_crlf: bool) {
    let eol_rule = if uses_crlf {
        format_eol_rule()
    } else {
        String::new()
    };
    let rules = format!("{CHANGELOG} merge=union\n{UNMERGEABLE_FILE} -merge\n{eol_rule}");
    checkout.write_file(".gitattributes", rules);
    checkout.write_file(CHANGELOG, "# Changes\n");
    checkout.write_file(UNMERGEABLE_FILE, "1\n2\n3\n4\n5\n");
    // With this override `checkout` never commits CRLF, so any on the remote comes from `workflow`.
    checkout.write_file(".git/info/attributes", format!("{SHARED} text eol=lf\n"));
}

impl StackModel {
    pub fn append_changelog_entry(&mut self, id: &str) {
        let text = self.generate_unique_line("entry");
        append_line(&self.subtasks[id].worktree, CHANGELOG, &text);
        self.record_line(text, LineKind::Ordinary, Some(id));
    }

    pub fn push_changelog_entry(&mut self) {
        self.push_appended_line(CHANGELOG);
    }

    fn push_appended_line(&mut self, path: &str) {
        let text = self.generate_unique_line("entry");
        self.push_change("main", |person| append_line(person, path, &text));
        self.record_line(text, LineKind::Trunk, None);
    }

    /// Whether trunk and the branch of `id` have both changed `CHANGELOG` since their merge base.
    pub fn has_changelog_diverged(&self, id: &str) -> bool {
        let branch = self.subtasks[id].worktree.get_branch();
        [format!("main...{branch}"), format!("{branch}...main")]
            .iter()
            .all(|range| {
                let arguments = format!("diff --name-only {range} -- {CHANGELOG}");
                !self.environment.run_origin_git(&arguments).is_empty()
            })
    }

    pub fn toggle_eol_conversion(&self) {
        self.push_change("main", |person| {
            toggle_line(person, ".gitattributes", &format_eol_rule())
        });
    }

    /// Edits opposite ends of `UNMERGEABLE_FILE` on trunk and in the root of `id`'s stack. Resolves the conflict
    /// with trunk's version.
    pub fn edit_unmergeable_file(&mut self, id: &str) {
        let root_id = self.list_stack(id).remove(0);
        let worktree = self.get_worktree(&root_id);
        let local_text = format!("local\n{}", worktree.read_file(UNMERGEABLE_FILE));
        worktree.write_file(UNMERGEABLE_FILE, &local_text);
        self.push_appended_line(UNMERGEABLE_FILE);

        let output = worktree.run_workflow("sync");
        self.rename_unignored_files(&worktree, &output);
        let failure = output.assert_failure("SYNC_CONFLICT");
        assert_eq!(
            failure["conflicts"].as_array().unwrap().len(),
            1,
            "{failure:#}"
        );
        assert_eq!(worktree.read_file(UNMERGEABLE_FILE), local_text);

        let trunk_text = self
            .environment
            .run_origin_git(&format!("show main:{UNMERGEABLE_FILE}"));
        worktree.write_file(UNMERGEABLE_FILE, trunk_text + "\n");
        worktree
            .run_workflow(&format!("sync --resolved {UNMERGEABLE_FILE}"))
            .assert_success();
    }
}
