//! Builds one list of threads from GitHub's inline comments, conversation comments and review
//! bodies.

use serde::{Deserialize, Serialize};

use super::{approval, caller, marker};
use crate::model::ids::CommentLevel;
use crate::model::policy::Policy;
use crate::model::pull_request::{Comment, InlineThread, PullRequest};
use crate::model::thread::{AuthorKind, QuestionState, Thread, ThreadAnchor, ThreadComment};
use crate::model::{Digest, ThreadId, text};

/// The `ThreadId` prefix of a thread that starts with a conversation comment.
pub const CONVERSATION_PREFIX: &str = "c";
const REVIEW_BODY_PREFIX: &str = "r";
const INLINE_PREFIX: &str = "";

const AGENT_TAG: &str = "[Agent]";
const QUESTION_TAG: &str = "[Question]";
const AGENT_MARKER_NAME: &str = "agent";
const HUMAN_MARKER_NAME: &str = "human";

/// The marker on the last line of a comment that `workflow` posted.
#[derive(Serialize, Deserialize)]
pub struct CommentMarker {
    /// The idempotency key, which lets a retry detect that the comment was already posted.
    pub key: Digest,
    /// The thread that the comment replies to. GitHub has no replies in the conversation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub thread: Option<ThreadId>,
    /// The comment starts a thread that waits for a person's reply.
    #[serde(rename = "ask", default, skip_serializing_if = "std::ops::Not::not")]
    pub is_question: bool,
}

impl CommentMarker {
    pub fn new(key: Digest) -> Self {
        Self {
            key,
            thread: None,
            is_question: false,
        }
    }
}

struct MarkedComment<'a> {
    is_from_agent: bool,
    /// The body without its marker line.
    text: &'a str,
    marker: CommentMarker,
}

/// An agent's comment starts with `[Agent]`, and a person's has only its level in front.
pub fn format_comment(
    author_kind: AuthorKind,
    level: Option<CommentLevel>,
    body: &str,
    comment_marker: &CommentMarker,
) -> String {
    let (mut tags, marker_name) = match author_kind {
        AuthorKind::Human => (Vec::new(), HUMAN_MARKER_NAME),
        AuthorKind::Agent | AuthorKind::Bot => (vec![AGENT_TAG.to_owned()], AGENT_MARKER_NAME),
    };
    if let Some(level) = level {
        tags.push(format!("[{level}]"));
    }
    if comment_marker.is_question {
        tags.push(QUESTION_TAG.to_owned());
    }
    let separator = if tags.is_empty() {
        ""
    } else if body.starts_with(['`', '~', '#', '-', '*', '>', '|']) {
        // Markdown recognizes a fence, heading, list, quote or table only at the start of a line.
        "\n\n"
    } else {
        " "
    };
    let escaped_body = marker::escape_markers(body);
    let marker_line = marker::format_marker(marker_name, comment_marker);
    format!(
        "{}{separator}{escaped_body}\n\n{marker_line}",
        tags.join(" ")
    )
}

/// Parses a leading `[R]`, `[C]` or `[A]`, in either case, optionally in bold or after `[Agent]`.
pub fn parse_comment_level(body: &str) -> Option<CommentLevel> {
    let text = body
        .trim_start()
        .trim_prefix(AGENT_TAG)
        .trim_start_matches([' ', '*']);
    let level_tag = text.get(..3)?.to_ascii_uppercase();
    [CommentLevel::R, CommentLevel::C, CommentLevel::A]
        .into_iter()
        .find(|level| level_tag == format!("[{level}]"))
}

/// Lists the inline threads, then the other threads in order of creation.
pub fn list_threads(policy: &Policy, pull_request: &PullRequest) -> Vec<Thread> {
    let mut threads: Vec<Thread> = pull_request
        .review_threads
        .iter()
        .filter_map(|thread| build_inline_thread(policy, thread))
        .collect();
    for group in group_conversation_comments(pull_request) {
        let mut thread = build_conversation_thread(policy, group);
        if thread.is_open_question() && has_later_human_comment(policy, pull_request, &thread) {
            thread.question = Some(QuestionState::Answered);
        }
        threads.push(thread);
    }
    threads
}

/// GitHub's conversation has no replies, so a person answers there with a new comment. One that `workflow` posted names
/// its own thread.
fn has_later_human_comment(policy: &Policy, pull_request: &PullRequest, thread: &Thread) -> bool {
    let ThreadAnchor::Conversation { comment_node_id } = &thread.anchor else {
        return false;
    };
    let comments = pull_request.comments.iter();
    comments
        .skip_while(|comment| comment.id != *comment_node_id)
        .any(|comment| parse_marked_comment(comment).is_none() && may_answer(policy, comment))
}

fn may_answer(policy: &Policy, comment: &Comment) -> bool {
    let author_kind = build_thread_comment(policy, comment).author_kind;
    author_kind == AuthorKind::Human && may_block(comment, author_kind)
}

fn get_question_state(policy: &Policy, comments: &[&Comment]) -> Option<QuestionState> {
    let (first_comment, replies) = comments.split_first()?;
    let is_question = parse_marked_comment(first_comment)?.marker.is_question;
    let author_kind = build_thread_comment(policy, first_comment).author_kind;
    if !is_question || !may_block(first_comment, author_kind) {
        None
    } else if replies.iter().any(|reply| may_answer(policy, reply)) {
        Some(QuestionState::Answered)
    } else {
        Some(QuestionState::Open)
    }
}

/// Selects the conversation comments whose effect depends on their author's access: those that may block, and a question
/// with everything after it.
pub fn select_access_dependent(comments: &mut [Comment]) -> impl Iterator<Item = &mut Comment> {
    let mut has_question = false;
    comments.iter_mut().filter(move |comment| {
        if comment.is_hidden_as_resolved() {
            return false;
        }
        has_question |= parse_marked_comment(comment).is_some_and(|it| it.marker.is_question);
        has_question || parse_comment_level(&comment.body) == Some(CommentLevel::R)
    })
}

/// The comments of one thread. `comments` is never empty.
struct CommentGroup<'a> {
    thread_id: ThreadId,
    comments: Vec<&'a Comment>,
}

impl<'a> CommentGroup<'a> {
    fn new(id_prefix: &str, first_comment: &'a Comment) -> Self {
        Self {
            thread_id: ThreadId::new(id_prefix, first_comment.get_number()),
            comments: vec![first_comment],
        }
    }
}

/// Each review body and conversation comment starts a group, except a reply, which joins
/// the group that its marker names.
fn group_conversation_comments(pull_request: &PullRequest) -> Vec<CommentGroup<'_>> {
    let mut groups = Vec::new();
    for review in &pull_request.reviews {
        let comment = &review.comment;
        if !comment.body.trim().is_empty()
            && !comment.has_state("PENDING")
            && !approval::has_approval_marker(&comment.body)
        {
            groups.push(CommentGroup::new(REVIEW_BODY_PREFIX, comment));
        }
    }
    for comment in &pull_request.comments {
        if let Some(marked_comment) = parse_marked_comment(comment)
            && let Some(thread_id) = marked_comment.marker.thread
            && let Some(group) = groups.iter_mut().find(|group| group.thread_id == thread_id)
        {
            group.comments.push(comment);
        } else {
            groups.push(CommentGroup::new(CONVERSATION_PREFIX, comment));
        }
    }
    groups.sort_by_key(|group| group.comments[0].created_at);
    groups
}

fn build_conversation_thread(policy: &Policy, group: CommentGroup<'_>) -> Thread {
    let first_comment = group.comments[0];
    let anchor = ThreadAnchor::Conversation {
        comment_node_id: first_comment.id.clone(),
    };
    let mut thread = build_unresolved_thread(policy, group, anchor);
    if first_comment.is_hidden_as_resolved() || first_comment.has_state("DISMISSED") {
        mark_resolved(&mut thread);
    }
    thread
}

/// Returns `None` if every comment of `inline_thread` is an unsubmitted draft.
fn build_inline_thread(policy: &Policy, inline_thread: &InlineThread) -> Option<Thread> {
    let comments: Vec<&Comment> = inline_thread
        .comments
        .iter()
        .filter(|comment| !comment.has_state("PENDING"))
        .collect();
    let first_comment_number = comments.first()?.get_number();
    let group = CommentGroup {
        thread_id: ThreadId::new(INLINE_PREFIX, first_comment_number),
        comments,
    };
    let anchor = ThreadAnchor::Inline {
        thread_node_id: inline_thread.id.clone(),
        first_comment_number,
    };
    let line = inline_thread.line.or(inline_thread.original_line);
    let mut thread = Thread {
        path: Some(inline_thread.path.clone()),
        line,
        is_on_deleted_line: line.is_some() && inline_thread.diff_side.as_deref() == Some("LEFT"),
        is_outdated: inline_thread.is_outdated,
        ..build_unresolved_thread(policy, group, anchor)
    };
    // GitHub lets any account with write access resolve any thread. A thread with a person's
    // comment counts as resolved only if a person resolved it.
    let is_resolved_by_human = inline_thread
        .resolved_by
        .as_ref()
        .is_some_and(|account| caller::is_human(policy, account));
    if inline_thread.is_resolved && (is_resolved_by_human || !thread.has_human_comment()) {
        mark_resolved(&mut thread);
    }
    Some(thread)
}

fn mark_resolved(thread: &mut Thread) {
    thread.is_resolved = true;
    thread.is_blocking = false;
}

fn build_unresolved_thread(
    policy: &Policy,
    group: CommentGroup<'_>,
    anchor: ThreadAnchor,
) -> Thread {
    let question = get_question_state(policy, &group.comments);
    let mut thread_comments = Vec::new();
    let mut highest_level = None;
    let mut is_blocking = false;
    for (index, comment) in group.comments.into_iter().enumerate() {
        let thread_comment = build_thread_comment(policy, comment);
        let author_kind = thread_comment.author_kind;
        let level = if index == 0 {
            get_first_comment_level(comment, author_kind, &anchor)
        } else {
            get_reply_level(comment, author_kind)
        };
        highest_level = highest_level.max(level);
        is_blocking |= level == Some(CommentLevel::R) && may_block(comment, author_kind);
        thread_comments.push(thread_comment);
    }
    Thread {
        id: group.thread_id,
        level: highest_level,
        author: thread_comments[0].author.clone(),
        author_kind: thread_comments[0].author_kind,
        path: None,
        line: None,
        is_on_deleted_line: false,
        is_outdated: false,
        is_resolved: false,
        is_blocking,
        question,
        comments: thread_comments,
        anchor,
    }
}

/// A person's inline comment without a level counts as `R`.
fn get_first_comment_level(
    comment: &Comment,
    author_kind: AuthorKind,
    anchor: &ThreadAnchor,
) -> Option<CommentLevel> {
    let is_inline = matches!(anchor, ThreadAnchor::Inline { .. });
    match parse_comment_level(&comment.body) {
        None if is_inline && author_kind == AuthorKind::Human => Some(CommentLevel::R),
        level => level,
    }
}

/// An agent's reply has no level, even if its text starts with a level tag.
fn get_reply_level(comment: &Comment, author_kind: AuthorKind) -> Option<CommentLevel> {
    if author_kind == AuthorKind::Agent {
        return None;
    }
    parse_comment_level(&comment.body)
}

/// An agent that uses an App's token has access through the App's installation. An account whose
/// access is unknown may block.
fn may_block(comment: &Comment, author_kind: AuthorKind) -> bool {
    if caller::is_from_app(comment) {
        author_kind != AuthorKind::Bot
    } else {
        comment.can_push != Some(false)
    }
}

fn build_thread_comment(policy: &Policy, comment: &Comment) -> ThreadComment {
    let login = comment.get_author_login();
    let marked_comment = parse_marked_comment(comment);
    let author_kind = match marked_comment {
        // No agent command edits a comment, so a person wrote the current text.
        Some(MarkedComment {
            is_from_agent: true,
            ..
        }) if comment.last_edited_at.is_some() => AuthorKind::Human,
        Some(MarkedComment {
            is_from_agent: true,
            ..
        }) => AuthorKind::Agent,
        _ if caller::is_listed_agent(policy, login) => AuthorKind::Agent,
        _ if caller::is_from_app(comment) => AuthorKind::Bot,
        _ => AuthorKind::Human,
    };
    let visible_text = marked_comment
        .as_ref()
        .map_or(comment.body.as_str(), |marked_comment| marked_comment.text);
    ThreadComment {
        author: login.to_owned(),
        author_kind,
        body: text::escape_control_characters(visible_text.trim()),
        created_at: comment.created_at,
        idempotency_key: marked_comment.map(|marked_comment| marked_comment.marker.key),
    }
}

/// An agent's comment must also start with `AGENT_TAG`, so that a quotation of one does not match.
fn parse_marked_comment(comment: &Comment) -> Option<MarkedComment<'_>> {
    let (text, last_line) = comment.body.trim_end().rsplit_once('\n')?;
    if let Some(marker) = marker::parse_marker(HUMAN_MARKER_NAME, last_line) {
        return Some(MarkedComment {
            is_from_agent: false,
            text,
            marker,
        });
    }
    let marker = marker::parse_marker(AGENT_MARKER_NAME, last_line)?;
    text.starts_with(AGENT_TAG).then_some(MarkedComment {
        is_from_agent: true,
        text,
        marker,
    })
}

#[cfg(test)]
mod tests;
