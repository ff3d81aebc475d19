//! Everything that the reconciler reads or changes.

use std::time::Duration;

use jiff::Timestamp;

use crate::messages::{Error, Result};
use crate::model::delivery::journal::{Journal, JournalEvent, JournalPayload};
use crate::model::delivery::{DeliveryRecord, Failure, HoldReason, Rollout, RolloutTarget};
use crate::model::records::Lease;
use crate::model::{Oid, SubtaskId};
use crate::rules::rollout::{PostedDecision, RolloutSettings, StoredRecord};

/// Trunk as last fetched.
#[derive(Clone, Debug)]
pub struct Trunk {
    pub tip: Oid,
    pub is_policy_valid: bool,
    pub is_deploy_configured: bool,
    pub ci_timeout: Duration,
}

/// The commits that a candidate adds to `trusted_commit`.
pub struct CandidateInspection<'a> {
    pub commit: &'a Oid,
    pub trusted_commit: &'a Oid,
    /// The rollout has begun, so only the reasons that pause one are needed.
    pub has_begun: bool,
}

pub enum ProviderReply {
    Done,
    /// `run_id` is `None` until the run is known.
    Running {
        run_id: Option<u64>,
    },
    Failed(Failure),
}

pub trait Backend {
    /// Never later than GitHub's time.
    fn get_time(&self) -> Timestamp;

    /// Never earlier than GitHub's time.
    fn get_time_upper_bound(&self) -> Timestamp;

    fn get_trunk(&self) -> Result<Trunk>;

    fn is_ancestor(&self, ancestor: &Oid, descendant: &Oid) -> Result<bool>;

    /// The commit that stands for production until the first deploy.
    fn find_baseline_commit(&self) -> Result<Oid>;

    /// The SubTasks that `commit` has and `trusted_commit` lacks.
    fn list_new_subtasks(&self, commit: &Oid, trusted_commit: &Oid) -> Result<Vec<SubtaskId>>;

    /// The newest commit in the history of `head` whose policy has a provider for `target`.
    fn find_configured_commit(&self, target: &RolloutTarget, head: &Oid) -> Result<Option<Oid>>;

    fn load_settings(&self, target: &RolloutTarget, source: &Oid) -> Result<RolloutSettings>;

    /// Lists what its reviews, its risk and its CI hold against a candidate. Fails unless all of them could be read.
    fn inspect_candidate(&self, inspection: &CandidateInspection<'_>) -> Result<Vec<HoldReason>>;

    /// The decisions on `commit`, oldest first.
    fn list_decisions(&self, commit: &Oid, trusted_commit: &Oid) -> Result<Vec<PostedDecision>>;

    /// The record as last fetched.
    fn read_record(&self) -> Result<StoredRecord>;

    /// Whether [`Self::save_record`] would push.
    fn has_unsaved_changes(&self, state: &DeliveryRecord) -> Result<bool>;

    /// Compare-and-swap. Returns false, after a fetch, if the record has changed since it was last fetched.
    fn save_record(&mut self, state: &DeliveryRecord) -> Result<bool>;

    fn create_lease(&self, work_duration: Duration) -> Result<Lease>;

    fn is_held_by_other_runner(&self, lease: Option<&Lease>) -> bool;

    /// Whether work of `work_duration` that starts now ends before `lease` expires.
    fn covers_duration(&self, lease: &Lease, work_duration: Duration) -> bool;

    fn read_journal(&mut self) -> Result<Journal>;

    /// `payload` is used if the attempt has no entry yet.
    fn append_event(
        &mut self,
        rollout: &Rollout,
        payload: &JournalPayload,
        event: JournalEvent,
    ) -> Result<()>;

    /// Does the slow work of [`Self::call_provider`], so that it needs no lease.
    fn prepare_provider(&mut self, target: &RolloutTarget, source: &Oid) -> Result<()>;

    /// Sends `rollout.step` to the provider of `source`. An `Err` is not the provider's own failure, and fails no step.
    fn call_provider(
        &mut self,
        target: &RolloutTarget,
        source: &Oid,
        rollout: &Rollout,
    ) -> Result<ProviderReply>;

    /// `rollout` is the state after a step.
    fn report_step(&mut self, target: &RolloutTarget, rollout: &Rollout) -> Result<()>;

    /// Reports an error that concerns only `rollout`. Returns `error` if it would affect every rollout.
    fn report_error(
        &mut self,
        target: &RolloutTarget,
        rollout: &Rollout,
        error: Error,
    ) -> Result<Failure>;
}
