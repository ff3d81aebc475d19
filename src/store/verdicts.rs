//! What the guards and the checks found for each tree in this clone. These files are never pushed: anyone who can push
//! could forge a shared record of a pass.

use std::sync::Arc;
use std::time::Duration;

use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};

use super::RefSnapshot;
use super::json_file::{read_json, write_json};
use crate::git::Git;
use crate::messages::Result;
use crate::model::records::Change;
use crate::model::subtask_state::Verdict;
use crate::model::{Digest, Oid};

const MAX_FILE_AGE: Duration = Duration::from_hours(30 * 24);
/// A pass has its own file, which is read first, so that a concurrent run cannot overwrite it with another verdict.
const PASSED_EXTENSION: &str = "passed";
const NOT_PASSED_EXTENSION: &str = "not-passed";

#[derive(Serialize, Deserialize)]
struct VerdictRecord {
    /// The base decides which checks apply, and which lines the guards read.
    base: Oid,
    verdict: Verdict,
}

pub struct Verdicts {
    git: Arc<Git>,
    directory: Utf8PathBuf,
}

impl Verdicts {
    pub(super) fn new(git: Arc<Git>) -> Self {
        let directory = git.get_state_directory().join("verdicts");
        Self { git, directory }
    }

    /// The verdict on the tree of `change` under the policy of `refs`.
    pub fn find_verdict(&self, refs: &RefSnapshot, change: &Change) -> Result<Option<Verdict>> {
        let path = self.get_path(refs, &self.git.get_tree(&change.head)?)?;
        for extension in [PASSED_EXTENSION, NOT_PASSED_EXTENSION] {
            let Some(record) = read_json::<VerdictRecord>(&path.with_extension(extension)) else {
                continue;
            };
            // After a parent's squash merge, the base is another commit with the same tree.
            if record.base == change.base
                || (self.git.has_commit(&record.base)?
                    && self.git.has_same_tree(&record.base, &change.base)?)
            {
                return Ok(Some(record.verdict));
            }
        }
        Ok(None)
    }

    pub fn write_verdict(
        &self,
        refs: &RefSnapshot,
        base: &Oid,
        tree: &Oid,
        verdict: Verdict,
    ) -> Result<()> {
        let extension = match verdict {
            Verdict::Passed => PASSED_EXTENSION,
            _ => NOT_PASSED_EXTENSION,
        };
        let record = VerdictRecord {
            base: base.clone(),
            verdict,
        };
        fs_err::create_dir_all(&self.directory)?;
        write_json(
            &self.get_path(refs, tree)?.with_extension(extension),
            &record,
        )
    }

    /// Revokes the pass of `tree`, if it has one.
    pub fn remove_pass(&self, refs: &RefSnapshot, tree: &Oid) -> Result<()> {
        let path = self.get_path(refs, tree)?.with_extension(PASSED_EXTENSION);
        match fs_err::remove_file(path) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(()),
            result => Ok(result?),
        }
    }

    /// A removed verdict is computed again, so errors are ignored.
    pub fn remove_expired_files(&self) {
        for entry in self.directory.read_dir().into_iter().flatten().flatten() {
            let modified_time = entry.metadata().and_then(|metadata| metadata.modified());
            if modified_time.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > MAX_FILE_AGE)) {
                let _ = std::fs::remove_file(entry.path());
            }
        }
    }

    fn get_path(&self, refs: &RefSnapshot, tree: &Oid) -> Result<Utf8PathBuf> {
        let policy = refs.get_policy();
        let key = serde_json::to_vec(&(tree, &policy.checks, &policy.guards))?;
        Ok(self.directory.join(Digest::from_parts([key]).to_string()))
    }
}
