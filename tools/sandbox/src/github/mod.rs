//! GitHub's state and rules, whichever way a request arrives: GraphQL, REST, a push or a control command.

pub mod account;
mod branches;
pub mod checks;
mod comments;
pub mod deployments;
mod diff;
pub mod error;
pub mod issues;
pub mod merging;
pub mod model;
pub mod origin;
pub mod protection;
pub mod pulls;
pub mod queue;
pub mod reviews;
pub mod settings;
pub mod threads;
pub mod time;

use std::fs::{self, File};

use anyhow::Context;

use crate::layout::Sandbox;
use account::Account;
use error::{Error, Result};
use model::Model;
use origin::Origin;

pub const OWNER: &str = "acme";
pub const NAME: &str = "shop";
pub const FULL_NAME: &str = "acme/shop";
pub const TRUNK: &str = "main";

/// The model and the bare repository, as one account acts on them.
pub struct Hub {
    pub model: Model,
    pub origin: Origin,
    pub actor: Account,
    sandbox: Sandbox,
    lock: Option<File>,
}

impl Hub {
    /// Takes the lock, loads the model and brings it up to date with the branches on disk.
    pub fn open(sandbox: &Sandbox, actor: Account) -> anyhow::Result<Self> {
        let lock = File::create(sandbox.private("state.lock"))
            .context("cannot open the sandbox's lock")?;
        lock.lock()?;
        let model = serde_json::from_slice(&fs::read(sandbox.state())?)
            .context("cannot read the sandbox's state")?;
        let mut hub = Self {
            model,
            origin: Origin::new(sandbox),
            actor,
            sandbox: sandbox.clone(),
            lock: Some(lock),
        };
        time::set_whole_seconds(hub.model.settings.like_github);
        let has_new_pushes = hub.catch_up()?;
        let has_new_heads = hub.update_lagging_heads()?;
        if has_new_pushes || has_new_heads {
            hub.save()?;
        }
        Ok(hub)
    }

    /// Does what GitHub does by itself after a change, then stores the model.
    pub fn save(&mut self) -> anyhow::Result<()> {
        anyhow::ensure!(
            self.lock.is_some(),
            "the model cannot be saved once the lock is released"
        );
        self.advance_queue()?;
        let draft = self.sandbox.private("state.draft");
        fs::write(&draft, serde_json::to_vec(&self.model)?)?;
        Ok(fs::rename(draft, self.sandbox.state())?)
    }

    /// Lets other callers in. The model stays readable, as a snapshot.
    pub fn release(&mut self) {
        self.lock = None;
    }

    /// The address of a page of the repository; `path` is empty or starts with a slash.
    pub fn url(&self, path: &str) -> String {
        format!("https://{}/{FULL_NAME}{path}", self.model.settings.host)
    }

    pub fn require_write(&self) -> Result<()> {
        if self.actor.can_write() {
            return Ok(());
        }
        Err(Error::forbidden(format!(
            "{} does not have the correct permissions to do this",
            self.actor.login()
        )))
    }

    fn require_write_or_author(&self, author: Account) -> Result<()> {
        if self.actor == author {
            Ok(())
        } else {
            self.require_write()
        }
    }
}

fn check_title(title: &str) -> Result<()> {
    if title.trim().is_empty() {
        return Err(Error::invalid("Title can't be blank"));
    }
    check_length("Title", title, 256)
}

fn check_body(body: &str) -> Result<()> {
    check_length("Body", body, 65_536)
}

fn check_comment(body: &str) -> Result<()> {
    if body.trim().is_empty() {
        return Err(Error::invalid("Body can't be blank"));
    }
    check_body(body)
}

fn check_length(what: &str, text: &str, limit: usize) -> Result<()> {
    if text.chars().count() > limit {
        return Err(Error::invalid(format!(
            "{what} is too long (maximum is {limit} characters)"
        )));
    }
    Ok(())
}
