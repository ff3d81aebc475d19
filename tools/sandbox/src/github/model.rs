//! Everything that GitHub remembers beyond the git repository, stored as one JSON file.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::account::Account;
use super::checks::{Check, Run, Suite};
use super::deployments::Deployment;
use super::error::{Error, Result};
use super::issues::{Issue, Label};
use super::pulls::Pull;
use super::queue::QueueEntry;
use super::reviews::Review;
use super::settings::Settings;
use super::threads::Thread;
use super::time::Time;
use crate::api::faults::Fault;

/// GitHub's ids have outgrown 32 bits, so ours start beyond them.
const FIRST_ID: u64 = 5_000_000_000;

/// Tables are keyed by number or id, and so iterate in order of creation.
#[derive(Default, Serialize, Deserialize)]
pub struct Model {
    pub settings: Settings,
    pub branches: BTreeMap<String, String>,
    pub pulls: BTreeMap<u64, Pull>,
    pub issues: BTreeMap<u64, Issue>,
    pub labels: BTreeMap<u64, Label>,
    pub comments: BTreeMap<u64, Comment>,
    pub reviews: BTreeMap<u64, Review>,
    pub threads: BTreeMap<u64, Thread>,
    /// By commit.
    pub suites: BTreeMap<String, Suite>,
    pub checks: BTreeMap<u64, Check>,
    pub runs: BTreeMap<u64, Run>,
    pub queue: Vec<QueueEntry>,
    pub deployments: BTreeMap<u64, Deployment>,
    pub bookkeeping: Bookkeeping,
}

/// What the sandbox needs and no client of GitHub can see.
#[derive(Default, Serialize, Deserialize)]
pub struct Bookkeeping {
    clock: Time,
    ids_issued: u64,
    /// Who last pushed each branch.
    pub pushers: BTreeMap<String, Account>,
    /// When each branch last moved.
    pub push_times: BTreeMap<String, Time>,
    pub faults: Vec<Fault>,
}

/// The words of a comment or a review.
#[derive(Clone, Serialize, Deserialize)]
pub struct Text {
    pub author: Account,
    pub body: String,
    pub created_at: Time,
    pub edited: Option<Stamp>,
    pub minimized_reason: Option<String>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Stamp {
    pub by: Account,
    pub at: Time,
}

#[derive(Serialize, Deserialize)]
pub struct Comment {
    pub place: Place,
    pub text: Text,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Place {
    /// The conversation of the issue or pull request with this number.
    Conversation(u64),
    Thread {
        thread: u64,
        review: u64,
    },
    Commit(String),
}

impl Model {
    pub fn tick(&mut self) -> Time {
        self.bookkeeping.clock = self.bookkeeping.clock.next();
        self.bookkeeping.clock
    }

    pub fn stamp(&mut self, by: Account) -> Stamp {
        Stamp {
            by,
            at: self.tick(),
        }
    }

    pub fn new_id(&mut self) -> u64 {
        self.bookkeeping.ids_issued += 1;
        FIRST_ID + self.bookkeeping.ids_issued
    }

    /// Issues and pull requests share one sequence.
    pub fn next_number(&self) -> u64 {
        (self.pulls.len() + self.issues.len() + 1) as u64
    }

    pub fn new_text(&mut self, author: Account, body: &str) -> Text {
        Text {
            author,
            body: body.into(),
            created_at: self.tick(),
            edited: None,
            minimized_reason: None,
        }
    }

    pub fn pull(&self, number: u64) -> Result<&Pull> {
        self.pulls
            .get(&number)
            .ok_or_else(|| missing("a PullRequest", number))
    }

    pub fn pull_mut(&mut self, number: u64) -> Result<&mut Pull> {
        self.pulls
            .get_mut(&number)
            .ok_or_else(|| missing("a PullRequest", number))
    }

    pub fn issue(&self, number: u64) -> Result<&Issue> {
        self.issues
            .get(&number)
            .ok_or_else(|| missing("an Issue", number))
    }

    pub fn issue_mut(&mut self, number: u64) -> Result<&mut Issue> {
        self.issues
            .get_mut(&number)
            .ok_or_else(|| missing("an Issue", number))
    }

    pub fn require_number(&self, number: u64) -> Result<()> {
        let taken = (1..self.next_number()).contains(&number);
        if taken {
            Ok(())
        } else {
            Err(missing("an issue or pull request", number))
        }
    }

    pub fn open_pulls(&self, wanted: impl Fn(&Pull) -> bool) -> Vec<u64> {
        self.pulls
            .values()
            .filter(|pull| pull.is_open() && wanted(pull))
            .map(|pull| pull.number)
            .collect()
    }

    pub fn comments_at(&self, place: &Place) -> Vec<u64> {
        ids_where(&self.comments, |comment| comment.place == *place)
    }
}

pub fn ids_where<T>(table: &BTreeMap<u64, T>, wanted: impl Fn(&T) -> bool) -> Vec<u64> {
    table
        .iter()
        .filter(|(_, row)| wanted(row))
        .map(|(id, _)| *id)
        .collect()
}

pub fn row<T>(table: &BTreeMap<u64, T>, id: u64) -> Result<&T> {
    table.get(&id).ok_or_else(|| Error::not_found("Not Found"))
}

pub fn row_mut<T>(table: &mut BTreeMap<u64, T>, id: u64) -> Result<&mut T> {
    table
        .get_mut(&id)
        .ok_or_else(|| Error::not_found("Not Found"))
}

fn missing(what: &str, number: u64) -> Error {
    Error::not_found(format!(
        "Could not resolve to {what} with the number of {number}."
    ))
}
