//! The audit trail: one JSON event per line, in a note on the event's commit. Each clone has its own notes ref.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::clone_id::CloneIdentity;
use super::codec::{decode_record, encode_readable_record};
use super::locks::LockManager;
use super::push::RefPusher;
use super::ref_names::{self, FETCHED_NOTES_PREFIX, NOTES_PREFIX};
use crate::git::Git;
use crate::messages::Result;
use crate::model::audit_event::AuditEvent;
use crate::model::{Oid, RemoteName};

pub struct AuditNotes {
    git: Arc<Git>,
    remote: RemoteName,
    locks: Arc<LockManager>,
    identity: Arc<CloneIdentity>,
    pusher: Arc<RefPusher>,
}

impl AuditNotes {
    pub(super) fn new(
        git: Arc<Git>,
        remote: RemoteName,
        locks: Arc<LockManager>,
        identity: Arc<CloneIdentity>,
        pusher: Arc<RefPusher>,
    ) -> Self {
        Self {
            git,
            remote,
            locks,
            identity,
            pusher,
        }
    }

    /// The event reaches the remote with the next push.
    pub fn append_event(&self, event: &AuditEvent) -> Result<()> {
        let notes_ref = ref_names::format_notes_ref(self.identity.get_notes_name()?);
        let repository_lock = self.locks.lock_repository()?;
        self.git.append_note(
            &repository_lock,
            &notes_ref,
            &event.commit,
            &encode_readable_record(&notes_ref, event)?,
        )
    }

    /// For a command that commits no transaction after its last event.
    pub fn push_pending_events(&self) -> Result<()> {
        self.pusher.push_pending_notes()
    }

    /// Every clone's events, or those of `subject`, oldest first. A step repeated after a crash is listed once.
    pub fn fetch_events(&self, subject: Option<&str>) -> Result<Vec<AuditEvent>> {
        let notes_commits = self.fetch_notes_commits()?;
        let mut search_text = "\"subject\":".to_owned();
        if let Some(subject) = subject {
            search_text.push_str(&serde_json::to_string(subject)?);
        }
        let lines = self.git.search_note_lines(&notes_commits, &search_text)?;
        let mut events: Vec<AuditEvent> = lines
            .iter()
            .filter_map(|line| decode_record("note", line).ok())
            .collect();
        events.sort_by_key(|event| event.created_at);

        let mut event_keys = BTreeSet::new();
        events.retain(|event| {
            let AuditEvent {
                created_at: _,
                kind,
                commit,
                subject,
                login,
                detail,
            } = event.clone();
            event_keys.insert((kind, commit, subject, login, detail))
        });
        Ok(events)
    }

    /// The tips of the local and remote notes refs, except those that are not commits.
    fn fetch_notes_commits(&self) -> Result<Vec<Oid>> {
        let repository_lock = self.locks.lock_repository()?;
        self.git.fetch_refspecs(
            &repository_lock,
            &self.remote,
            &[ref_names::format_notes_refspec("*")],
        )?;
        drop(repository_lock);
        let notes_refs = self
            .git
            .list_refs(&[NOTES_PREFIX.to_owned(), FETCHED_NOTES_PREFIX.to_owned()])?;
        Ok(notes_refs
            .into_iter()
            .filter(|notes_ref| notes_ref.tree.is_some())
            .map(|notes_ref| notes_ref.oid)
            .collect())
    }
}
