//! Ignored files that are not caches, and changes to trunk's `.gitignore`.

use super::invariants::LineKind;
use super::{StackModel, toggle_line};
use crate::support::{CommandOutput, TestUser, assert_contains};

/// Starts every line that must never reach the remote.
pub const PRIVATE_PREFIX: &str = "private";
/// The rules that trunk adds and removes.
const TOGGLED_RULES: &str = "*.scratch\nlocal-settings.ini\n";
/// The file that `.worktreeinclude` copies from the main checkout.
const INCLUDED_FILE: &str = "local-settings.ini";

pub fn write_initial_files(checkout: &TestUser) {
    let rules =
        format!("*.local\nnotes/\ntarget/\nnode_modules/\n__pycache__/\n.venv/\n{TOGGLED_RULES}");
    checkout.write_file(".gitignore", rules);
    checkout.write_file(".worktreeinclude", format!("{INCLUDED_FILE}\n"));
}

pub fn write_included_file(main_checkout: &TestUser) {
    main_checkout.write_file(INCLUDED_FILE, format!("{PRIVATE_PREFIX}-settings\n"));
}

fn has_toggled_rules(worktree: &TestUser) -> bool {
    worktree.read_file(".gitignore").contains(TOGGLED_RULES)
}

impl StackModel {
    pub fn write_ignored_file(&mut self, id: &str) {
        let worktree = self.get_worktree(id);
        let text = self.generate_unique_line(PRIVATE_PREFIX);
        let path = match self.random.u8(..8) {
            0..=2 if has_toggled_rules(&worktree) => format!("{text}.scratch"),
            0..=3 => format!("{text}.local"),
            _ => {
                // No manifest or marker file makes any of these a cache.
                let directories = [
                    "notes",
                    "app/target",
                    "app/node_modules",
                    "__pycache__",
                    ".venv",
                ];
                format!("{}/{text}.py", self.random.choice(directories).unwrap())
            }
        };
        worktree.write_file(&path, format!("{text}\n"));
        self.record_line(text, LineKind::Ignored, Some(id));
    }

    pub fn toggle_ignore_rule(&self) {
        self.push_change("main", |person| {
            toggle_line(person, ".gitignore", TOGGLED_RULES)
        });
    }

    /// A file that loses its ignore rule is an ordinary new file, as in git. The command that removed the rule must
    /// name it, and its author then gives it an ignored name.
    pub fn rename_unignored_files(&self, worktree: &TestUser, output: &CommandOutput) {
        if !worktree.directory.exists() || has_toggled_rules(worktree) {
            return;
        }
        for line in &self.written_lines {
            let path = format!("{}.scratch", line.text);
            if worktree.has_file(&path) {
                assert_contains(&output.envelope, &path);
                worktree.run_shell(&format!("mv {path} {}.local", line.text));
            }
        }
    }

    /// Deletes the copy of `INCLUDED_FILE` if `output` is a refusal that names it. Returns whether it did.
    pub fn delete_refused_copy(&self, worktree: &TestUser, output: &CommandOutput) -> bool {
        let data = &output.envelope["data"];
        let is_refused =
            data["code"] == "CHECK_FAILED" && data["findings"].to_string().contains(INCLUDED_FILE);
        if is_refused {
            worktree.delete_file(INCLUDED_FILE);
        }
        is_refused
    }
}
