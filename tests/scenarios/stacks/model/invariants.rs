//! What must hold after every step. The expected values come from the model's record of what was written.

use super::StackModel;
use super::ignored_files::PRIVATE_PREFIX;
use super::lines::{assert_edits_applied, read_worktree_lines};
use crate::support::TestUser;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LineKind {
    /// Stays in its worktree while the SubTask is active.
    Ordinary,
    /// Written during a command, which may move it to a snapshot.
    Concurrent,
    /// In an ignored file. It stays like an ordinary line, and is never published.
    Ignored,
    /// Pushed to trunk, where it stays.
    Trunk,
}

/// A unique line that nobody edits or deletes.
#[derive(Debug)]
pub struct WrittenLine {
    pub text: String,
    pub kind: LineKind,
    /// The SubTask in whose worktree it was written.
    pub subtask_id: Option<String>,
}

/// Returns the text of all files under `user`'s directory, which may be missing.
fn read_directory_text(user: &TestUser) -> String {
    if !user.directory.exists() {
        return String::new();
    }
    let contents = user.read_all_files(&[".git"]).into_values();
    String::from_utf8_lossy(&contents.flatten().collect::<Vec<_>>()).into_owned()
}

impl StackModel {
    pub fn generate_unique_line(&mut self, prefix: &str) -> String {
        format!("{prefix}-{:016x}", self.random.u64(..))
    }

    pub fn record_line(&mut self, text: String, kind: LineKind, subtask_id: Option<&str>) {
        let subtask_id = subtask_id.map(Into::into);
        self.written_lines.push(WrittenLine {
            text,
            kind,
            subtask_id,
        });
    }

    /// Returns the diff of every commit that any ref of the remote reaches.
    pub fn read_remote_history(&self) -> String {
        self.environment
            .run_origin_git("log --all -m --patch --text --unified=0 --format=")
    }

    pub fn assert_invariants(&self) {
        self.subtasks
            .keys()
            .for_each(|id| self.assert_local_edits_present(id));
        self.assert_no_line_lost();
        let remote_history = self.read_remote_history();
        let leaked_line = remote_history
            .lines()
            .find(|line| line.contains(PRIVATE_PREFIX));
        assert_eq!(leaked_line, None, "an ignored file was published");
        assert!(
            !remote_history.contains('\r'),
            "a CRLF line ending was published"
        );
        assert!(
            !remote_history.contains("<<<<<<<"),
            "a conflict marker was published"
        );
        self.assert_unpushed_commits_kept_private(&remote_history);
    }

    pub fn assert_local_edits_present(&self, id: &str) {
        let subtask = &self.subtasks[id];
        let mut edits = subtask.local.clone();
        edits.retain(|number, _| !subtask.unsynced_numbers.contains(number));
        assert_edits_applied(&read_worktree_lines(&subtask.worktree), &edits, id);
    }

    fn assert_no_line_lost(&self) {
        let agent = self.environment.get_agent();
        let trunk_text = self.environment.run_origin_git("grep -h --text -e '' main");
        let snapshot_text = std::cell::LazyCell::new(|| {
            agent.run_shell(
                "git grep -h --text -E '^(entry|concurrent)-' HEAD \
                 $(git for-each-ref --format='%(objectname)' refs/workflow/local/snapshots) || test $? = 1",
            )
        });
        for line in &self.written_lines {
            let is_in_directory = |path: String| {
                let directory = agent.with_directory(format!("../repo.worktrees/{path}"));
                read_directory_text(&directory).contains(&line.text)
            };
            let is_on_trunk = trunk_text.contains(&line.text);
            let is_present = match &line.subtask_id {
                None => is_on_trunk,
                Some(id) if line.kind != LineKind::Concurrent && self.subtasks.contains_key(id) => {
                    is_in_directory(id.clone())
                }
                Some(id) => {
                    is_on_trunk
                        || is_in_directory(id.clone())
                        || is_in_directory(format!(".kept/{id}"))
                        || snapshot_text.contains(&line.text)
                }
            };
            assert!(is_present, "{line:?} is lost");
        }
    }
}
