//! What a fetch covers, and when concurrent processes can share one.

use std::collections::BTreeSet;

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use super::json_file::{read_json, write_json};
use super::ref_snapshot::RefSnapshot;
use crate::git::RepositoryLock;
use crate::messages::Result;
use crate::model::SubtaskId;

/// Each prefix adds a refspec for every change type, and anyone who can push can add prefixes.
const MAX_ID_PREFIXES: usize = 16;

/// The id prefixes whose branches are fetched: the policy's, and those of the records in `refs`.
pub fn list_id_prefixes(refs: &RefSnapshot) -> BTreeSet<String> {
    let record_prefixes: BTreeSet<&str> =
        refs.list_subtask_ids().map(SubtaskId::get_prefix).collect();
    let mut id_prefixes: BTreeSet<String> = record_prefixes
        .into_iter()
        .take(MAX_ID_PREFIXES)
        .map(String::from)
        .collect();
    id_prefixes.insert(refs.get_policy().prefix.to_string());
    id_prefixes
}

/// The sequence numbers in `fetches.json`.
#[derive(Default, Serialize, Deserialize)]
struct FetchSequence {
    #[serde(rename = "begun")]
    last_started: u64,
    #[serde(rename = "succeeded")]
    last_succeeded: u64,
}

/// One caller's need for fresh refs. Any fetch that starts after the request and succeeds satisfies it, so the
/// callers that wait for the repository lock share one fetch.
pub struct FetchRequest {
    sequence_path: Utf8PathBuf,
    last_started_before_request: u64,
}

impl FetchRequest {
    /// Must be called before waiting for the repository lock.
    pub fn new(state_directory: &Utf8Path) -> Self {
        let sequence_path = state_directory.join("fetches.json");
        let sequence: FetchSequence = read_json(&sequence_path).unwrap_or_default();
        Self {
            sequence_path,
            last_started_before_request: sequence.last_started,
        }
    }

    /// Returns the sequence number of the fetch to run, or `None` if another process has satisfied the request.
    pub fn record_start(&self, _repository_lock: &RepositoryLock) -> Result<Option<u64>> {
        let mut sequence: FetchSequence = read_json(&self.sequence_path).unwrap_or_default();
        if sequence.last_succeeded > self.last_started_before_request {
            return Ok(None);
        }
        sequence.last_started += 1;
        write_json(&self.sequence_path, &sequence)?;
        Ok(Some(sequence.last_started))
    }

    pub fn record_success(
        &self,
        _repository_lock: &RepositoryLock,
        sequence_number: u64,
    ) -> Result<()> {
        let sequence = FetchSequence {
            last_started: sequence_number,
            last_succeeded: sequence_number,
        };
        write_json(&self.sequence_path, &sequence)
    }
}
