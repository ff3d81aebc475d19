//! The fixed set of accounts, each named for its role.

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Account {
    Human,
    Agent,
    Reviewer,
    Machine,
    Reader,
    Runner,
}

impl Account {
    pub fn all() -> impl Iterator<Item = Self> {
        Self::value_variants().iter().copied()
    }

    pub fn with_token(token: &str) -> Option<Self> {
        Self::all().find(|account| account.token() == token)
    }

    /// Git has credentials of its own, so a fetch or push without a known token counts as the admin's.
    pub fn of_git_client() -> Self {
        std::env::var("GH_TOKEN")
            .ok()
            .and_then(|token| Self::with_token(&token))
            .unwrap_or(Self::Human)
    }

    /// The login as GraphQL gives it for an author.
    pub fn name(self) -> &'static str {
        match self {
            Self::Human => "human",
            Self::Agent => "agent",
            Self::Reviewer => "reviewer",
            Self::Machine => "machine",
            Self::Reader => "reader",
            Self::Runner => "runner",
        }
    }

    /// The login as REST and GraphQL's `viewer` give it.
    pub fn login(self) -> String {
        format!(
            "{}{}",
            self.name(),
            if self.is_bot() { "[bot]" } else { "" }
        )
    }

    pub fn id(self) -> u64 {
        self as u64 + 1
    }

    pub fn email(self) -> String {
        format!("{}@example.com", self.name())
    }

    pub fn token(self) -> String {
        format!("sandbox-token-{}", self.name())
    }

    pub fn is_bot(self) -> bool {
        matches!(self, Self::Agent | Self::Runner)
    }

    pub fn kind(self) -> &'static str {
        if self.is_bot() { "Bot" } else { "User" }
    }

    pub fn is_admin(self) -> bool {
        self == Self::Human
    }

    pub fn can_write(self) -> bool {
        self != Self::Reader
    }

    /// An App is no collaborator, so it has no role although it may write.
    pub fn role(self) -> Option<&'static str> {
        match self {
            Self::Human => Some("ADMIN"),
            Self::Reviewer | Self::Machine => Some("WRITE"),
            Self::Reader => Some("READ"),
            Self::Agent | Self::Runner => None,
        }
    }

    /// The reader is a member too: the association says nothing about write access.
    pub fn association(self) -> &'static str {
        if self.is_bot() { "NONE" } else { "MEMBER" }
    }
}
