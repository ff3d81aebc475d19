//! A review thread: inline comments, or conversation comments with their replies.

use std::str::FromStr;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use super::ids::{CommentLevel, Digest, ThreadId};
use super::invalid_value::InvalidValue;
use super::policy::is_login;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Thread {
    pub id: ThreadId,
    /// `null` for text without a level. A person's inline thread without a level counts as `R`.
    pub level: Option<CommentLevel>,
    pub author: String,
    pub author_kind: AuthorKind,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    /// Present if the change deletes the line. `line` then refers to the base's version of the file.
    #[serde(rename = "on_deleted_line", skip_serializing_if = "std::ops::Not::not")]
    #[schemars(default)]
    pub is_on_deleted_line: bool,
    #[serde(rename = "outdated")]
    pub is_outdated: bool,
    #[serde(rename = "resolved")]
    pub is_resolved: bool,
    #[serde(rename = "blocking")]
    pub is_blocking: bool,
    /// Present if `review comment --ask` started the thread.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub question: Option<QuestionState>,
    pub comments: Vec<ThreadComment>,
    #[serde(skip)]
    pub anchor: ThreadAnchor,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum QuestionState {
    Open,
    /// A person with write access has replied.
    Answered,
}

impl Thread {
    pub fn is_open_question(&self) -> bool {
        self.question == Some(QuestionState::Open) && !self.is_resolved
    }

    /// Whether the thread blocks the merge or has a person's answer, and no agent has replied since.
    pub fn needs_agent_reply(&self) -> bool {
        let has_answer = self.question == Some(QuestionState::Answered) && !self.is_resolved;
        (self.is_blocking || has_answer) && !self.is_answered() && !self.is_open_question()
    }

    pub fn has_human_comment(&self) -> bool {
        self.comments
            .iter()
            .any(|comment| comment.author_kind == AuthorKind::Human)
    }

    /// Whether the last comment is an agent's reply.
    pub fn is_answered(&self) -> bool {
        matches!(self.comments.as_slice(), [_, .., last] if last.author_kind == AuthorKind::Agent)
    }
}

/// The ids that GitHub needs to reply to a thread or to resolve it.
#[derive(Clone, Debug)]
pub enum ThreadAnchor {
    Inline {
        thread_node_id: String,
        first_comment_number: u64,
    },
    Conversation {
        comment_node_id: String,
    },
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ThreadComment {
    pub author: String,
    pub author_kind: AuthorKind,
    pub body: String,
    #[serde(skip)]
    pub created_at: Timestamp,
    /// Identifies an agent's comment, so that a retry does not post it twice.
    #[serde(skip)]
    pub idempotency_key: Option<Digest>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum AuthorKind {
    Human,
    Agent,
    Bot,
}

/// The login of a GitHub account that is asked for a review.
#[derive(Clone, Debug)]
pub struct Login(String);

impl Login {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for Login {
    type Err = InvalidValue;
    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let login = text.trim().trim_prefix('@');
        if !is_login(login) {
            let entry = text.to_owned();
            return Err(InvalidValue::ExpectedLogin { entry });
        }
        Ok(Self(login.to_owned()))
    }
}
