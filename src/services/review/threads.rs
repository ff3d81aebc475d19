//! `review comment`, `review reply` and `review resolve`. Each comment carries an idempotency key, so that a retry
//! after a lost response does not post it twice. At a terminal the caller writes as a person, and otherwise as an agent.

use std::sync::Arc;

use camino::Utf8PathBuf;

use super::comment_location::resolve_comment_path;
use super::error::ReviewError;
use super::output::ThreadOutput;
use crate::context::Context;
use crate::context::retry::retry_on_conflict;
use crate::messages::{self, Result};
use crate::model::attempt::Attempt;
use crate::model::ids::CommentLevel;
use crate::model::pull_request::PullRequest;
use crate::model::subtask_state::SubtaskState;
use crate::model::thread::{AuthorKind, Thread, ThreadAnchor};
use crate::model::{Digest, Revision, SubtaskId, ThreadId};
use crate::query::remote_state::{FetchOptions, RemoteState, SubtaskSelection, fetch_remote_state};
use crate::query::subtask_state::{load_subtask_state, require_current_revision};
use crate::rules::caller::find_human_viewer;
use crate::rules::error::RulesError;
use crate::rules::next::{CommandOutcome, get_next_actions};
use crate::rules::revision::require_revision;
use crate::rules::threads::{CONVERSATION_PREFIX, CommentMarker, format_comment};
use crate::store::RefSnapshot;
use crate::worktree::body_file::{Body, exclude_body_file, read_body_file};

/// Which review a command writes to, and the revision that the caller last read.
pub struct ReviewTarget {
    /// `None` is the current worktree's SubTask.
    pub subtask_id: Option<SubtaskId>,
    pub expected_revision: Revision,
}

pub enum BodySource {
    Text(String),
    File(Utf8PathBuf),
}

pub struct CommentOptions {
    pub level: Option<CommentLevel>,
    /// The thread waits for a person's reply.
    pub is_question: bool,
    pub body: BodySource,
    /// `None` posts to the conversation.
    pub path: Option<String>,
    pub line: Option<u32>,
}

/// A review that was read completely, and is at the expected revision.
struct LoadedReview {
    subtask: SubtaskState,
    pull_request: Arc<PullRequest>,
    subtask_argument: Option<SubtaskId>,
    remote: RemoteState,
    /// The caller's login, if the caller is a person.
    human_login: Option<String>,
}

impl LoadedReview {
    fn get_author_kind(&self) -> AuthorKind {
        if self.human_login.is_some() {
            AuthorKind::Human
        } else {
            AuthorKind::Agent
        }
    }

    /// A person's login is part of the key, so that the same text from an agent or another person is a new comment.
    fn compute_idempotency_key(&self, parts: &[&str]) -> Digest {
        Digest::from_parts(parts.iter().copied().chain(self.human_login.as_deref()))
    }

    fn require_thread(&self, thread_id: &ThreadId) -> Result<&Thread> {
        self.subtask
            .threads
            .iter()
            .find(|thread| thread.id == *thread_id)
            .ok_or_else(|| {
                ReviewError::ThreadNotFound {
                    subtask_id: self.subtask.record.id.clone(),
                    thread_id: thread_id.clone(),
                    subtask_argument: self.subtask_argument.clone(),
                }
                .into()
            })
    }
}

pub fn post_comment(
    context: &Context,
    refs: &RefSnapshot,
    target: &ReviewTarget,
    options: &CommentOptions,
) -> Result<ThreadOutput> {
    let revision = &target.expected_revision;
    let level = options
        .level
        .map(|level| level.to_string())
        .unwrap_or_default();
    let question_mark = if options.is_question { "?" } else { "" };
    let location = format!(
        "{revision} {level}{question_mark} {:?} {:?}",
        options.path, options.line
    );
    let (subtask_id, (thread_id, is_resolved)) =
        post_body(context, refs, target, &options.body, |review, body| {
            let idempotency_key = review.compute_idempotency_key(&[&location, &body.text]);
            let marker = CommentMarker {
                is_question: options.is_question,
                ..CommentMarker::new(idempotency_key.clone())
            };
            let comment_text =
                format_comment(review.get_author_kind(), options.level, &body.text, &marker);
            let posted_thread = review.subtask.threads.iter().find(|thread| {
                thread.comments[0].idempotency_key.as_ref() == Some(&idempotency_key)
            });
            Ok(match posted_thread {
                Some(thread) => (thread.id.clone(), thread.is_resolved),
                None => (
                    create_thread(context, review, options, &comment_text)?,
                    false,
                ),
            })
        })?;
    let subtask_argument = context.get_subtask_argument(refs, &subtask_id);
    Ok(ThreadOutput {
        subtask: subtask_id,
        revision: revision.clone(),
        thread: thread_id,
        resolved: is_resolved,
        next: get_next_actions(&CommandOutcome::CommentPosted {
            subtask_argument: subtask_argument.as_ref(),
        }),
    })
}

/// Calls `post` with the current review, and then records that the body's file is not code. Returns the SubTask's id
/// and the result of `post`.
fn post_body<T>(
    context: &Context,
    refs: &RefSnapshot,
    target: &ReviewTarget,
    body_source: &BodySource,
    post: impl Fn(&LoadedReview, &Body) -> Result<T>,
) -> Result<(SubtaskId, T)> {
    let subtask_id = context.resolve_subtask(refs, target.subtask_id.as_ref())?;
    let body = read_body(context, refs, body_source)?;
    let posted = retry_on_conflict(|| {
        let review = load_review(context, refs, &subtask_id, &target.expected_revision)?;
        post(&review, &body).map(Attempt::Done)
    })?;
    exclude_body_file(context, refs, &body)?;
    Ok((subtask_id, posted))
}

fn create_thread(
    context: &Context,
    review: &LoadedReview,
    options: &CommentOptions,
    comment_text: &str,
) -> Result<ThreadId> {
    let github = context.get_github()?;
    let pull_request = &review.pull_request;
    let (Some(path), Some(change)) = (&options.path, review.subtask.get_published_change()) else {
        let comment_number = github.post_conversation_comment(pull_request.number, comment_text)?;
        return Ok(ThreadId::new(CONVERSATION_PREFIX, comment_number));
    };
    let path = resolve_comment_path(context, change, path, options.line)?;
    if pull_request.is_open() && pull_request.head_ref_oid != change.head {
        return Err(ReviewError::PullRequestHeadOutdated.into());
    }
    let comment_number = github.post_inline_comment(
        pull_request.number,
        &change.head,
        &path,
        options.line,
        comment_text,
    )?;
    Ok(ThreadId::new("", comment_number))
}

pub fn post_reply(
    context: &Context,
    refs: &RefSnapshot,
    target: &ReviewTarget,
    thread_id: &ThreadId,
    body_source: &BodySource,
) -> Result<ThreadOutput> {
    let revision = &target.expected_revision;
    let (subtask_id, thread) = post_body(context, refs, target, body_source, |review, body| {
        let thread = review.require_thread(thread_id)?;
        let idempotency_key =
            review.compute_idempotency_key(&[revision.as_str(), thread_id.as_str(), &body.text]);
        // The same text after the other side has commented again is a new reply, so only trailing comments count.
        let mut trailing_keys = thread
            .comments
            .iter()
            .rev()
            .take_while(|comment| comment.author_kind == review.get_author_kind())
            .map_while(|comment| comment.idempotency_key.as_ref());
        if !trailing_keys.any(|key| *key == idempotency_key) {
            create_reply(context, review, thread, &body.text, &idempotency_key)?;
        }
        Ok(thread.clone())
    })?;
    let subtask_argument = context.get_subtask_argument(refs, &subtask_id);
    Ok(ThreadOutput {
        subtask: subtask_id,
        revision: revision.clone(),
        thread: thread.id.clone(),
        resolved: thread.is_resolved,
        next: get_next_actions(&CommandOutcome::ReplyPosted {
            thread: &thread,
            revision,
            subtask_argument: subtask_argument.as_ref(),
        }),
    })
}

fn create_reply(
    context: &Context,
    review: &LoadedReview,
    thread: &Thread,
    body_text: &str,
    idempotency_key: &Digest,
) -> Result<()> {
    let github = context.get_github()?;
    let pull_number = review.pull_request.number;
    let mut marker = CommentMarker::new(idempotency_key.clone());
    match thread.anchor {
        ThreadAnchor::Inline {
            first_comment_number,
            ..
        } => {
            github.post_inline_reply(
                pull_number,
                first_comment_number,
                &format_comment(review.get_author_kind(), None, body_text, &marker),
            )?;
        }
        // GitHub has no replies in the conversation, so the marker names the thread.
        ThreadAnchor::Conversation { .. } => {
            marker.thread = Some(thread.id.clone());
            github.post_conversation_comment(
                pull_number,
                &format_comment(review.get_author_kind(), None, body_text, &marker),
            )?;
        }
    }
    Ok(())
}

pub fn resolve_thread(
    context: &Context,
    refs: &RefSnapshot,
    target: &ReviewTarget,
    thread_id: &ThreadId,
) -> Result<ThreadOutput> {
    let subtask_id = context.resolve_subtask(refs, target.subtask_id.as_ref())?;
    retry_on_conflict(|| {
        let review = load_review(context, refs, &subtask_id, &target.expected_revision)?;
        let thread = review.require_thread(thread_id)?;
        if thread.is_resolved {
            return Ok(Attempt::Done(()));
        }
        if thread.has_human_comment() {
            prepare_human_resolution(context, &review, thread)?;
        }
        context
            .get_github()?
            .resolve_thread(&thread.anchor)
            .map(Attempt::Done)
    })?;
    let subtask_argument = context.get_subtask_argument(refs, &subtask_id);
    Ok(ThreadOutput {
        subtask: subtask_id,
        revision: target.expected_revision.clone(),
        thread: thread_id.clone(),
        resolved: true,
        next: get_next_actions(&CommandOutcome::ThreadResolved {
            subtask_argument: subtask_argument.as_ref(),
        }),
    })
}

/// Only a person with write access resolves a thread in which a person has written.
fn prepare_human_resolution(
    context: &Context,
    review: &LoadedReview,
    thread: &Thread,
) -> Result<()> {
    if review.human_login.is_none() {
        return Err(RulesError::HumanRequired {
            reason: messages::review::format_human_thread(&thread.id),
        }
        .into());
    }
    review.remote.require_human_viewer()?;
    // If an agent's account resolved it on GitHub, it must be reopened for GitHub to record the person as its resolver.
    if let ThreadAnchor::Inline { thread_node_id, .. } = &thread.anchor
        && review
            .pull_request
            .review_threads
            .iter()
            .any(|inline| inline.id == *thread_node_id && inline.is_resolved)
    {
        context.get_github()?.unresolve_thread(thread_node_id)?;
    }
    Ok(())
}

pub fn read_body(context: &Context, refs: &RefSnapshot, source: &BodySource) -> Result<Body> {
    match source {
        BodySource::Text(text) => Body::from_argument(context, refs, text),
        BodySource::File(path) => read_body_file(context, refs, path),
    }
}

fn load_review(
    context: &Context,
    known_refs: &RefSnapshot,
    subtask_id: &SubtaskId,
    expected_revision: &Revision,
) -> Result<LoadedReview> {
    let is_at_terminal = context.require_terminal().is_ok();
    let options = FetchOptions {
        include_finished: true,
        should_query_viewer: is_at_terminal,
        ..FetchOptions::new(SubtaskSelection::One(subtask_id.clone()))
    };
    let remote = fetch_remote_state(context, known_refs, &options)?;
    let subtask = load_subtask_state(context, &remote, subtask_id)?;
    let pull_request = Arc::clone(remote.require_complete_pull_request(&subtask.record)?);
    let subtask_argument = context.get_subtask_argument(&remote.refs, subtask_id);
    require_revision(
        expected_revision,
        require_current_revision(&subtask)?,
        subtask_argument.as_ref(),
    )?;
    let viewer_login = find_human_viewer(remote.refs.get_policy(), remote.get_repository()?);
    let human_login = viewer_login.filter(|_| is_at_terminal).map(str::to_owned);
    Ok(LoadedReview {
        remote,
        human_login,
        subtask,
        pull_request,
        subtask_argument,
    })
}
