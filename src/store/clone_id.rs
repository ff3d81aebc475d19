//! `clone.json`: the values that are generated once for each clone.

use std::sync::{Arc, OnceLock};

use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};

use super::json_file::{read_json, write_json};
use super::locks::{LockManager, LockName};
use crate::git::Git;
use crate::messages::Result;
use crate::model::{CloneId, Oid};

#[derive(Serialize, Deserialize)]
struct CloneFile {
    #[serde(rename = "clone")]
    clone_id: CloneId,
    empty_tree: Oid,
}

pub struct CloneIdentity {
    git: Arc<Git>,
    locks: Arc<LockManager>,
    path: Utf8PathBuf,
    cached_file: OnceLock<CloneFile>,
}

impl CloneIdentity {
    pub(super) fn new(git: Arc<Git>, locks: Arc<LockManager>) -> Self {
        let path = git.get_state_directory().join("clone.json");
        Self {
            git,
            locks,
            path,
            cached_file: OnceLock::new(),
        }
    }

    /// This clone's id in shared records.
    pub fn get_or_create(&self) -> Result<&CloneId> {
        Ok(&self.load_file()?.clone_id)
    }

    /// Does not create an id: a clone that has never written a record has none, and owns nothing.
    pub fn is_this_clone(&self, clone_id: &CloneId) -> bool {
        let has_id = self.cached_file.get().is_some() || self.path.exists();
        has_id && self.get_or_create().is_ok_and(|own_id| own_id == clone_id)
    }

    /// The tree of every record commit.
    pub(super) fn get_empty_tree(&self) -> Result<&Oid> {
        Ok(&self.load_file()?.empty_tree)
    }

    /// The last component of this clone's notes ref. Temporary CI checkouts share one name, because otherwise each
    /// run would leave a ref that every later push has to list.
    pub(super) fn get_notes_name(&self) -> Result<&str> {
        if std::env::var_os("GITHUB_ACTIONS").is_some() {
            return Ok("runners");
        }
        Ok(self.get_or_create()?.as_str())
    }

    fn load_file(&self) -> Result<&CloneFile> {
        if let Some(clone_file) = self.cached_file.get() {
            return Ok(clone_file);
        }
        let clone_file = match read_json(&self.path) {
            Some(clone_file) => clone_file,
            None => self.create_file()?,
        };
        Ok(self.cached_file.get_or_init(|| clone_file))
    }

    fn create_file(&self) -> Result<CloneFile> {
        let _identity_lock = self.locks.acquire_lock(LockName::Identity)?;
        // Another process may have created the file while this one waited for the lock.
        if let Some(clone_file) = read_json(&self.path) {
            return Ok(clone_file);
        }
        let clone_file = CloneFile {
            clone_id: CloneId::generate(),
            empty_tree: self.git.write_empty_tree()?,
        };
        write_json(&self.path, &clone_file)?;
        Ok(clone_file)
    }
}
