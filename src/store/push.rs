//! Pushes ref updates together with this clone's pending audit notes.

use std::sync::Arc;

use camino::Utf8PathBuf;

use super::clone_id::CloneIdentity;
use super::json_file::{read_json, write_json};
use super::locks::{Lock, LockManager, LockName};
use super::ref_names;
use crate::git::refs::RefUpdate;
use crate::git::remote::PushOutcome;
use crate::git::{Checkout, Git};
use crate::messages::Result;
use crate::model::{Oid, RemoteName};

const MAX_PUSH_ATTEMPTS: usize = 5;

pub struct RefPusher {
    git: Arc<Git>,
    remote: RemoteName,
    locks: Arc<LockManager>,
    identity: Arc<CloneIdentity>,
    /// The file that holds the last notes commit that was pushed.
    pushed_notes_path: Utf8PathBuf,
}

impl RefPusher {
    pub fn new(
        git: Arc<Git>,
        remote: RemoteName,
        locks: Arc<LockManager>,
        identity: Arc<CloneIdentity>,
    ) -> Self {
        let pushed_notes_path = git.get_state_directory().join("notes-sent.json");
        Self {
            git,
            remote,
            locks,
            identity,
            pushed_notes_path,
        }
    }

    /// Only one push at a time includes the notes. Two would race for the notes ref, and one would be rejected whole.
    pub fn push_updates(
        &self,
        updates: &[RefUpdate],
        hooks_checkout: Option<Checkout<'_>>,
    ) -> Result<PushOutcome> {
        // A hook may run for minutes, so a push with a hook must not hold the notes lock.
        let hooks_checkout = hooks_checkout.filter(|checkout| checkout.has_hook("pre-push"));
        if hooks_checkout.is_none()
            && let Some(notes_lock) = self.locks.try_acquire_lock(LockName::Notes)?
        {
            return self.push_with_notes(&notes_lock, updates);
        }
        let outcome = self.push_refs(updates, None, hooks_checkout)?;
        if outcome == PushOutcome::Pushed {
            // `updates` are on the remote. If the notes fail, the next push includes them.
            let _ = self.push_pending_notes();
        }
        Ok(outcome)
    }

    pub fn push_pending_notes(&self) -> Result<()> {
        if self.find_pending_notes_tip()?.is_none() {
            return Ok(());
        }
        let notes_lock = self.locks.acquire_lock(LockName::Notes)?;
        self.push_with_notes(&notes_lock, &[])?;
        Ok(())
    }

    fn push_with_notes(&self, _notes_lock: &Lock, updates: &[RefUpdate]) -> Result<PushOutcome> {
        let notes_ref = ref_names::format_notes_ref(self.identity.get_notes_name()?);
        for _ in 0..MAX_PUSH_ATTEMPTS {
            let pending_tip = self.find_pending_notes_tip()?;
            if updates.is_empty() && pending_tip.is_none() {
                return Ok(PushOutcome::Pushed);
            }
            let notes_update = pending_tip.as_ref().map(|tip| (notes_ref.as_str(), tip));
            match self.push_refs(updates, notes_update, None)? {
                PushOutcome::Pushed => {
                    if let Some(pushed_tip) = &pending_tip {
                        write_json(&self.pushed_notes_path, pushed_tip)?;
                    }
                    return Ok(PushOutcome::Pushed);
                }
                PushOutcome::Diverged => self.merge_remote_notes()?,
                // The notes have no expected value, so a push of the notes alone can be repeated unchanged.
                PushOutcome::StaleLease if updates.is_empty() => {}
                PushOutcome::StaleLease => break,
            }
        }
        Ok(PushOutcome::StaleLease)
    }

    /// Merges the notes that another CI runner, or a copy of this clone, pushed under the same name.
    fn merge_remote_notes(&self) -> Result<()> {
        let notes_name = self.identity.get_notes_name()?;
        let notes_ref = ref_names::format_notes_ref(notes_name);
        let fetched_ref = ref_names::format_fetched_notes_ref(notes_name);
        let repository_lock = self.locks.lock_repository()?;
        self.git.fetch_refspecs(
            &repository_lock,
            &self.remote,
            &[ref_names::format_notes_refspec(notes_name)],
        )?;
        if let Some(remote_notes) = self.git.read_ref(&fetched_ref)?
            && remote_notes.tree.is_none()
        {
            // A notes ref that is not a commit holds no events, and would block every push from this clone.
            drop(repository_lock);
            let deletion = RefUpdate {
                name: notes_ref,
                new_oid: None,
                expected_oid: Some(remote_notes.oid),
            };
            self.push_refs(&[deletion], None, None)?;
            return Ok(());
        }
        self.git
            .merge_notes(&repository_lock, &notes_ref, &fetched_ref)
    }

    fn find_pending_notes_tip(&self) -> Result<Option<Oid>> {
        let notes_ref = ref_names::format_notes_ref(self.identity.get_notes_name()?);
        let local_tip = self.git.resolve_revision(&notes_ref)?;
        let pushed_tip: Option<Oid> = read_json(&self.pushed_notes_path);
        Ok(local_tip.filter(|tip| pushed_tip.as_ref() != Some(tip)))
    }

    fn push_refs(
        &self,
        updates: &[RefUpdate],
        notes_update: Option<(&str, &Oid)>,
        hooks_checkout: Option<Checkout<'_>>,
    ) -> Result<PushOutcome> {
        let _push_lock = self.locks.lock_push()?;
        self.git
            .push_refs(&self.remote, updates, notes_update, hooks_checkout)
    }
}
