//! `review update`: publishes the current worktree as a new revision of its review.

use camino::Utf8PathBuf;

use super::error::ReviewError;
use super::label::{RiskLabel, apply_risk_label};
use super::output::PublishOutput;
use super::publish::{
    PushedRevision, RevisionMetadata, commit_change, exclude_body_file_after_error, push_revision,
    record_published_change, stage_change,
};
use super::rerun::{RerunOutcome, rerun_ci};
use super::reviewers::request_reviews;
use crate::context::Context;
use crate::context::retry::retry_on_conflict;
use crate::messages::Result;
use crate::model::attempt::{Attempt, propagate_retry};
use crate::model::directives::disable_directives;
use crate::model::output::ReviewOutput;
use crate::model::pull_request::PullRequest;
use crate::model::records::Subtask;
use crate::model::subtask_state::LifecycleState;
use crate::model::thread::Login;
use crate::model::{Digest, Revision, Risk, Title};
use crate::query::remote_state::{FetchOptions, RemoteState, SubtaskSelection};
use crate::query::subtask_state::{load_subtask_state, require_current_revision};
use crate::rules::next::{CommandOutcome, SubtaskFacts, get_next_actions};
use crate::rules::{self, body};
use crate::runner::parallel;
use crate::services::check::compute_minimum_risk;
use crate::services::restack::build_updated_body;
use crate::services::status::load_worktree_presence;
use crate::store::{RefSnapshot, SubtaskLock};
use crate::worktree::body_file::{read_body_file, require_no_credential, require_no_private_value};
use crate::worktree::scan::{ScanCacheMode, fetch_and_scan, scan_worktrees};
use crate::worktree::state::Worktree;

pub struct UpdateOptions {
    pub expected_revision: Revision,
    /// `None` keeps the pull request's body.
    pub body_file: Option<Utf8PathBuf>,
    pub risk: Option<Risk>,
    pub title: Option<Title>,
    pub reviewers: Vec<Login>,
}

#[derive(Clone, Copy, PartialEq)]
enum UpdateKind {
    NewRevision,
    /// The files, the body and the risk are already published.
    Unchanged,
    /// The same call as the one that made the current revision, repeated after a crash or a lost response.
    Repeated,
}

/// The author's text in the pull request's body, as it is and as it will be.
struct BodyUpdate {
    /// `None` keeps the text.
    new_text: Option<String>,
    old_digest: Digest,
    new_digest: Digest,
}

impl BodyUpdate {
    fn new(pull_request: &PullRequest, record: &Subtask, requested_text: Option<&str>) -> Self {
        let new_text = requested_text.map(|text| disable_directives(text, &record.task));
        Self {
            old_digest: body::compute_body_digest(&pull_request.body),
            new_digest: body::compute_body_digest(new_text.as_ref().unwrap_or(&pull_request.body)),
            new_text,
        }
    }

    /// The body to send to GitHub, or `None` if GitHub's body is current.
    fn build_body(
        &self,
        worktree: &Worktree<'_>,
        pull_request: &PullRequest,
        record: &Subtask,
    ) -> Option<String> {
        if let Some(new_text) = &self.new_text {
            return Some(body::compose_body(new_text, record))
                .filter(|new_body| *new_body != pull_request.body);
        }
        if body::has_stated_risk(&pull_request.body, record.risk) {
            return None;
        }
        build_updated_body(
            worktree.context,
            pull_request,
            &worktree.subtask.record,
            record,
        )
    }

    fn has_changed(&self) -> bool {
        self.old_digest != self.new_digest
    }
}

pub fn update_review(
    context: &Context,
    refs: &RefSnapshot,
    options: &UpdateOptions,
) -> Result<PublishOutput> {
    let subtask_id = context.require_current_subtask(refs)?;
    if let Some(title) = &options.title {
        require_no_credential(title.as_str(), "--title")?;
        require_no_private_value(context, refs, title.as_str(), "--title")?;
    }
    let body = options
        .body_file
        .as_ref()
        .map(|path| read_body_file(context, refs, path))
        .transpose()?;
    let body_file = body.as_ref().and_then(|body| body.worktree_file.as_deref());
    let body_text = body.as_ref().map(|body| body.text.as_str());
    let lock = context.store.locks.lock_subtask(&subtask_id)?;
    let fetch_options = FetchOptions::new(SubtaskSelection::One(subtask_id));
    let result = retry_on_conflict(|| {
        let (remote, scans) =
            fetch_and_scan(context, refs, &fetch_options, ScanCacheMode::ReadOnly)?;
        let mut worktree = Worktree::load_for_update(context, &remote, &scans, &lock, body_file)?;
        worktree.require_no_pending_sync()?;
        worktree.require_active()?;
        let record = &mut worktree.subtask.record;
        let is_retitled = options
            .title
            .as_ref()
            .is_some_and(|title| *title != record.title);
        if let Some(title) = &options.title {
            record.title = title.clone();
        }
        publish_update(&worktree, &lock, options, body_text, is_retitled)
    });
    drop(lock);
    result.map_err(|error| exclude_body_file_after_error(context, refs, body.as_ref(), error))
}

fn publish_update(
    worktree: &Worktree<'_>,
    lock: &SubtaskLock,
    options: &UpdateOptions,
    body_text: Option<&str>,
    is_retitled: bool,
) -> Result<Attempt<PublishOutput>> {
    let Worktree {
        remote, subtask, ..
    } = worktree;
    let pull_request = remote.require_pull_request(&subtask.record)?;
    let current_revision = require_current_revision(subtask)?;
    let body_update = BodyUpdate::new(pull_request, &subtask.record, body_text);

    // A stale `--revision` is reported before any error of staging.
    let staging_result = stage_change(worktree);
    let is_repeated = staging_result
        .as_ref()
        .is_ok_and(|change| !change.needs_commit)
        && !is_retitled
        && matches_last_publish(worktree, &options.expected_revision, &body_update);
    if !is_repeated {
        rules::revision::require_revision(&options.expected_revision, current_revision, None)?;
    }
    let change = staging_result?;
    let risk = compute_minimum_risk(worktree, &change.files).max(options.risk.unwrap_or_default());
    let kind = if is_repeated {
        UpdateKind::Repeated
    } else if change.needs_commit
        || is_retitled
        || body_update.has_changed()
        || risk != subtask.record.risk
    {
        UpdateKind::NewRevision
    } else {
        UpdateKind::Unchanged
    };
    if kind == UpdateKind::NewRevision
        && rules::state::get_lifecycle_state(subtask) == LifecycleState::Queued
    {
        return Err(ReviewError::InMergeQueue {
            subtask_id: subtask.record.id.clone(),
        }
        .into());
    }

    let commit = if change.needs_commit {
        Some(commit_change(worktree, &change)?)
    } else {
        None
    };
    let pushed = if kind == UpdateKind::NewRevision {
        let metadata = RevisionMetadata {
            risk,
            body_digest: body_update.new_digest.clone(),
            replaced: Some((
                options.expected_revision.clone(),
                body_update.old_digest.clone(),
            )),
        };
        propagate_retry!(push_revision(worktree, commit.as_ref(), metadata)?)
    } else {
        PushedRevision {
            record: subtask.record.clone(),
            refs: remote.refs.clone(),
        }
    };

    // These steps run for every `kind`, so that a repeated call completes an interrupted one.
    let new_body = body_update.build_body(worktree, pull_request, &pushed.record);
    let new_title = options
        .title
        .as_ref()
        .map(|_| pushed.record.format_title_with_id());
    let change_requesters = match kind {
        UpdateKind::Unchanged => &[],
        UpdateKind::NewRevision | UpdateKind::Repeated => subtask.changes_requested_by.as_slice(),
    };
    let (github_result, record_result) = parallel::run_in_parallel(
        || {
            let context = worktree.context;
            if let Some(title) = new_title.filter(|title| *title != pull_request.title) {
                context
                    .get_github()?
                    .set_pull_request_title(pull_request, &title)?;
            }
            request_reviews(
                context,
                pull_request.number,
                &options.reviewers,
                change_requesters,
            );
            update_pull_request(
                worktree,
                pull_request,
                new_body.as_deref(),
                pushed.record.risk,
            )
        },
        || record_published_change(worktree, lock, &pushed.refs, change, commit.as_ref()),
    );
    let refs = propagate_retry!(record_result?);
    github_result?;

    let rerun_outcome = match kind {
        UpdateKind::Unchanged => propagate_retry!(rerun_ci(
            worktree.context,
            &remote.with_refs(refs.clone()),
            subtask
        )?),
        UpdateKind::NewRevision | UpdateKind::Repeated => RerunOutcome::NotStarted,
    };
    let updated_remote = remote
        .with_pull_request_body(
            pull_request,
            new_body.as_ref().unwrap_or(&pull_request.body),
        )
        .with_refs(refs);
    build_output(worktree, &updated_remote, kind, rerun_outcome).map(Attempt::Done)
}

/// Whether this worktree made the current revision with the same `--revision` and body, and nobody has changed it since.
fn matches_last_publish(
    worktree: &Worktree<'_>,
    expected_revision: &Revision,
    body_update: &BodyUpdate,
) -> bool {
    let record = &worktree.subtask.record;
    let Some(last_publish) = &record.last_publish else {
        return false;
    };
    let Some((replaced_revision, replaced_body_digest)) = &last_publish.replaced else {
        return false;
    };
    let is_same_call = last_publish.worktree_id == worktree.record.worktree_id
        && replaced_revision == expected_revision;
    let has_external_push = worktree
        .subtask
        .published
        .as_ref()
        .is_none_or(|published| published.external_head.is_some());
    let is_same_body = record
        .revisions
        .last()
        .is_some_and(|revision| revision.body_digest == body_update.new_digest);
    // The call may have been interrupted before or after it wrote the body to GitHub.
    let has_external_edit =
        body_update.has_changed() && body_update.old_digest != *replaced_body_digest;
    is_same_call && is_same_body && !has_external_push && !has_external_edit
}

fn update_pull_request(
    worktree: &Worktree<'_>,
    pull_request: &PullRequest,
    new_body: Option<&str>,
    risk: Risk,
) -> Result<()> {
    let context = worktree.context;
    let label = RiskLabel {
        pull_number: pull_request.number,
        risk,
        current_labels: &pull_request.labels,
        exists_in_repository: worktree
            .remote
            .get_repository()?
            .labels
            .contains(&risk.to_label()),
    };
    let update_body = || match new_body {
        Some(new_body) => {
            context
                .get_github()?
                .update_pull_request(pull_request, None, Some(new_body))
        }
        None => Ok(()),
    };
    let (body_result, ()) =
        parallel::run_in_parallel(update_body, || apply_risk_label(context, &label));
    body_result
}

fn build_output(
    worktree: &Worktree<'_>,
    remote: &RemoteState,
    kind: UpdateKind,
    rerun_outcome: RerunOutcome,
) -> Result<PublishOutput> {
    let context = worktree.context;
    let subtask_id = worktree.get_subtask_id();
    let subtask = load_subtask_state(context, remote, subtask_id)?;
    let has_changed = kind == UpdateKind::NewRevision;
    let next = if rerun_outcome != RerunOutcome::NotStarted {
        get_next_actions(&CommandOutcome::CiRerun)
    } else {
        let scans = scan_worktrees(
            context,
            &remote.refs,
            std::slice::from_ref(subtask_id),
            ScanCacheMode::ReadOnly,
        );
        let presence = load_worktree_presence(context, remote, &scans, &subtask)?;
        get_next_actions(&CommandOutcome::ReviewUpdated {
            subtask: SubtaskFacts {
                state: &subtask,
                worktree: &presence,
            },
            has_changed,
        })
    };
    Ok(PublishOutput {
        subtask: subtask_id.clone(),
        state: rules::state::get_lifecycle_state(&subtask),
        review: ReviewOutput::from_pull_request(remote.require_pull_request(&subtask.record)?),
        revision: require_current_revision(&subtask)?.clone(),
        risk: subtask.record.risk,
        changed: has_changed,
        ci_rerun: rerun_outcome == RerunOutcome::Started,
        excluded_paths: worktree.scan.list_reported_excluded_paths(),
        next,
    })
}
