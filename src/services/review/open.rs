//! `review open`: publishes the current worktree for the first time, as a draft pull request.

use camino::Utf8PathBuf;

use super::error::ReviewError;
use super::label::{RiskLabel, apply_risk_label};
use super::output::PublishOutput;
use super::publish::{
    RevisionMetadata, StagedChange, commit_change, exclude_body_file_after_error, push_revision,
    record_published_change, stage_change,
};
use super::reviewers::request_reviews;
use crate::context::Context;
use crate::context::retry::retry_on_conflict;
use crate::github::NewPullRequest;
use crate::messages::Result;
use crate::model::attempt::{Attempt, propagate_retry};
use crate::model::directives::disable_directives;
use crate::model::output::ReviewOutput;
use crate::model::records::{PullRequestRef, Subtask};
use crate::model::subtask_state::LifecycleState;
use crate::model::thread::Login;
use crate::model::{Revision, Risk, SubtaskId, Title};
use crate::query::parent::get_base_branch;
use crate::query::remote_state::{FetchOptions, SubtaskSelection};
use crate::query::subtask_state::require_current_revision;
use crate::rules::next::{CommandOutcome, SubtaskFacts, get_next_actions};
use crate::rules::{self, body};
use crate::runner::parallel;
use crate::services::check::{
    compute_minimum_risk, require_passing_check, require_publishable_base,
};
use crate::services::status::load_worktree_presence;
use crate::store::{RefSnapshot, SubtaskLock};
use crate::worktree::body_file::{read_body_file, require_no_credential, require_no_private_value};
use crate::worktree::scan::{ScanCacheMode, WorktreeScans, fetch_and_scan};
use crate::worktree::state::Worktree;

pub struct OpenOptions {
    pub body_file: Utf8PathBuf,
    pub risk: Risk,
    pub title: Option<Title>,
    pub reviewers: Vec<Login>,
}

pub fn open_review(
    context: &Context,
    refs: &RefSnapshot,
    options: &OpenOptions,
) -> Result<PublishOutput> {
    let subtask_id = context.require_current_subtask(refs)?;
    if let Some(title) = &options.title {
        require_no_credential(title.as_str(), "--title")?;
        require_no_private_value(context, refs, title.as_str(), "--title")?;
    }
    let body = read_body_file(context, refs, &options.body_file)?;
    context.get_github()?;
    let lock = context.store.locks.lock_subtask(&subtask_id)?;
    let head_branch = refs
        .find_worktree_record(&subtask_id)
        .map(|record| record.branch.clone());
    let fetch_options = FetchOptions {
        head_branch,
        ..FetchOptions::new(SubtaskSelection::One(subtask_id))
    };
    let result = retry_on_conflict(|| {
        let (remote, scans) =
            fetch_and_scan(context, refs, &fetch_options, ScanCacheMode::ReadOnly)?;
        remote.require_github()?;
        let mut worktree = Worktree::load_for_update(
            context,
            &remote,
            &scans,
            &lock,
            body.worktree_file.as_deref(),
        )?;
        worktree.require_no_pending_sync()?;
        worktree.require_active()?;
        if let Some(title) = &options.title
            && worktree.subtask.record.pull_request.is_none()
        {
            worktree.subtask.record.title = title.clone();
        }
        let change = stage_change(&worktree)?;
        let body_text = disable_directives(&body.text, &worktree.subtask.record.task);
        if worktree.subtask.record.pull_request.is_some() {
            return handle_repeated_open(&worktree, &lock, change, &body_text, options);
        }
        publish_first_revision(&worktree, &lock, change, &body_text, options.risk)
    });
    drop(lock);
    if let Ok(output) = &result {
        request_reviews(context, output.review.number, &options.reviewers, &[]);
    }
    result.map_err(|error| exclude_body_file_after_error(context, refs, Some(&body), error))
}

fn publish_first_revision<'a>(
    worktree: &Worktree<'a>,
    lock: &SubtaskLock,
    change: StagedChange<'a>,
    body_text: &str,
    requested_risk: Risk,
) -> Result<Attempt<PublishOutput>> {
    let context = worktree.context;
    let github = context.get_github()?;
    let repository = worktree.remote.get_repository()?;
    let risk = requested_risk.max(compute_minimum_risk(worktree, &change.files));
    let commit = if change.needs_commit {
        Some(commit_change(worktree, &change)?)
    } else {
        // The files are already on the branch, after a crash or a manual push. They must still have passed `check`.
        require_publishable_base(worktree)?;
        require_passing_check(worktree, &change.files)?;
        None
    };

    let metadata = RevisionMetadata {
        risk,
        body_digest: body::compute_body_digest(body_text),
        replaced: None,
    };
    let (label_exists, push_result) = parallel::run_in_parallel(
        || repository.labels.contains(&risk.to_label()) || github.create_risk_label(risk).is_ok(),
        || push_revision(worktree, commit.as_ref(), metadata),
    );
    let pushed = propagate_retry!(push_result?);

    let (creation_result, record_result) = parallel::run_in_parallel(
        || create_pull_request(worktree, &pushed.record, body_text),
        || record_published_change(worktree, lock, &pushed.refs, change, commit.as_ref()),
    );
    let refs = propagate_retry!(record_result?);
    let pull_request = creation_result?;

    let label = RiskLabel {
        pull_number: pull_request.number,
        risk,
        current_labels: &[],
        exists_in_repository: label_exists,
    };
    let ((), store_result) = parallel::run_in_parallel(
        || apply_risk_label(context, &label),
        || store_pull_request(context, &refs, worktree.get_subtask_id(), &pull_request),
    );
    store_result?;
    Ok(Attempt::Done(PublishOutput {
        subtask: pushed.record.id,
        state: LifecycleState::Draft,
        review: ReviewOutput {
            number: pull_request.number,
            url: pull_request.url,
            draft: Some(true),
        },
        revision: Revision::new(1, None),
        risk,
        changed: true,
        ci_rerun: false,
        excluded_paths: worktree.scan.list_reported_excluded_paths(),
        next: get_next_actions(&CommandOutcome::ReviewOpened),
    }))
}

fn create_pull_request(
    worktree: &Worktree<'_>,
    record: &Subtask,
    body_text: &str,
) -> Result<PullRequestRef> {
    let Worktree {
        context, remote, ..
    } = worktree;
    let github = context.get_github()?;
    let body = body::compose_body(body_text, record);
    let head_branch = record.get_branch();
    let base_branch = get_base_branch(context, remote, &worktree.parent);
    // An earlier run may have created the pull request and been killed before it could record it.
    if let Some(existing) = remote.find_open_pull_request(&head_branch) {
        let has_new_base = base_branch.as_str() != existing.base_ref_name;
        github.update_pull_request(existing, has_new_base.then_some(&base_branch), Some(&body))?;
        let title = record.format_title_with_id();
        if existing.title != title {
            github.set_pull_request_title(existing, &title)?;
        }
        return Ok(existing.to_reference());
    }
    github.create_pull_request(&NewPullRequest {
        repository_id: &remote.get_repository()?.id,
        head_branch: &head_branch,
        base_branch: &base_branch,
        title: &record.format_title_with_id(),
        body: &body,
        is_draft: true,
    })
}

fn store_pull_request(
    context: &Context,
    refs: &RefSnapshot,
    subtask_id: &SubtaskId,
    pull_request: &PullRequestRef,
) -> Result<()> {
    context.update_with_retry(refs, |refs, transaction| {
        let mut record = context.store.archive.require_subtask(refs, subtask_id)?;
        record.pull_request = Some(pull_request.clone());
        transaction.set_subtask(&record);
        Ok(())
    })?;
    Ok(())
}

/// With the same files, body, title and risk, the command succeeds again. Any difference needs `review update`.
fn handle_repeated_open<'a>(
    worktree: &Worktree<'a>,
    lock: &SubtaskLock,
    change: StagedChange<'a>,
    body_text: &str,
    options: &OpenOptions,
) -> Result<Attempt<PublishOutput>> {
    let Worktree {
        context,
        remote,
        subtask,
        ..
    } = worktree;
    let record = &subtask.record;
    let pull_request = remote.require_pull_request(record)?;
    let revision = require_current_revision(subtask)?.clone();
    let has_new_body =
        body::compute_body_digest(body_text) != body::compute_body_digest(&pull_request.body);
    let has_new_title = options
        .title
        .as_ref()
        .is_some_and(|title| *title != record.title);
    if change.needs_commit || has_new_body || has_new_title || options.risk > record.risk {
        return Err(ReviewError::AlreadyOpen {
            subtask_id: record.id.clone(),
            revision,
        }
        .into());
    }
    let refs = propagate_retry!(record_published_change(
        worktree,
        lock,
        &remote.refs,
        change,
        None
    )?);
    let label = RiskLabel {
        pull_number: pull_request.number,
        risk: record.risk,
        current_labels: &pull_request.labels,
        exists_in_repository: remote
            .get_repository()?
            .labels
            .contains(&record.risk.to_label()),
    };
    apply_risk_label(context, &label);
    let presence = load_worktree_presence(
        context,
        &remote.with_refs(refs),
        &WorktreeScans::default(),
        subtask,
    )?;
    Ok(Attempt::Done(PublishOutput {
        subtask: record.id.clone(),
        state: rules::state::get_lifecycle_state(subtask),
        review: ReviewOutput::from_pull_request(pull_request),
        revision,
        risk: record.risk,
        changed: false,
        ci_rerun: false,
        excluded_paths: worktree.scan.list_reported_excluded_paths(),
        next: get_next_actions(&CommandOutcome::ReviewAlreadyOpen(SubtaskFacts {
            state: subtask,
            worktree: &presence,
        })),
    }))
}
