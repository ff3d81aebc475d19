//! The [`Context`] type. It holds no refs: a `RefSnapshot` is passed as a value, so a write always takes its expected
//! object ids from the snapshot that its decision was based on.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use camino::{Utf8Path, Utf8PathBuf};
use jiff::Timestamp;

use super::error::ContextError;
use super::identity::{AppIdentity, EnvironmentToken};
use super::remote::find_repository_address;
use super::retry::retry_on_conflict;
use super::ui::{Answer, Prompt, Ui, require_terminal};
use crate::git::{Checkout, Git, discovery};
use crate::github::{GitHub, RepositoryAddress};
use crate::messages::{self, Message, Result};
use crate::model::action::PerformedAction;
use crate::model::attempt::{Attempt, propagate_retry};
use crate::model::records::Subtask;
use crate::model::worktree_record::WorktreeRecord;
use crate::model::{Language, SubtaskId, text};
use crate::runner::ProcessRunner;
use crate::store::{RefSnapshot, Store, Transaction};

const MAX_LISTED_EDITS: usize = 5;

pub struct Context {
    pub current_directory: Utf8PathBuf,
    /// The root of the checkout that contains `current_directory`.
    pub current_checkout: Option<Utf8PathBuf>,
    pub git: Arc<Git>,
    pub store: Store,
    pub runner: ProcessRunner,
    github: OnceLock<Result<GitHub>>,
    app_identity: Option<Arc<AppIdentity>>,
    ui: Arc<dyn Ui>,
    /// A fetch can bring a policy with another `language`.
    language: Mutex<Language>,
    warnings: Mutex<Vec<Message>>,
}

impl Context {
    /// Also returns the refs as they were last fetched.
    pub fn open(
        current_directory: &Utf8Path,
        ui: Arc<dyn Ui>,
        environment_token: EnvironmentToken,
    ) -> Result<(Self, RefSnapshot)> {
        let runner = ProcessRunner::new();
        let (git, location) = discovery::discover_repository(&runner, current_directory)?;
        let git = Arc::new(git);
        let state_directory = git.get_state_directory();
        // The error is ignored so that `status` works in a read-only repository.
        let _ = std::fs::create_dir(&state_directory);
        runner.set_audit_log_path(state_directory.join("audit.log"));
        let app_identity = AppIdentity::select_identity(&git, ui.as_ref(), environment_token);
        let (store, refs) = Store::open(Arc::clone(&git), location.main_checkout)?;
        let context = Self {
            current_directory: current_directory.to_owned(),
            current_checkout: location.current_checkout,
            git,
            store,
            runner,
            github: OnceLock::new(),
            app_identity,
            ui,
            language: Mutex::new(Language::from_policy_and_environment(
                refs.get_policy().language,
            )),
            warnings: Mutex::default(),
        };
        Ok((context, refs))
    }

    /// Reads the local refs again, without the network.
    pub fn read_refs(&self) -> Result<RefSnapshot> {
        self.store.refs.read_snapshot()
    }

    /// `known_refs` is any earlier snapshot. It tells the fetch which commits this clone already has.
    pub fn fetch_refs(&self, known_refs: &RefSnapshot) -> Result<RefSnapshot> {
        let previous_trunk = self.store.refs.get_trunk();
        let fetched = self.store.refs.fetch_snapshot(known_refs)?;
        let trunk = self.store.refs.get_trunk();
        if trunk != previous_trunk {
            self.add_warning(messages::store::format_trunk_changed(previous_trunk, trunk));
        }
        if !fetched.restored_ids.is_empty() {
            let subtask_ids = text::join_with_commas(&fetched.restored_ids);
            self.add_warning(messages::store::format_records_restored(subtask_ids));
        }
        let refs = fetched.refs;
        *lock_mutex(&self.language) =
            Language::from_policy_and_environment(refs.get_policy().language);
        Ok(refs)
    }

    /// Pushes `transaction` atomically, and returns the refs as they are afterwards.
    pub fn commit_transaction(&self, transaction: Transaction<'_>) -> Result<Attempt<RefSnapshot>> {
        self.store.refs.commit_transaction(transaction)
    }

    /// Also runs the `pre-push` hook of `checkout`, and uploads its LFS objects.
    pub fn commit_transaction_with_hooks(
        &self,
        transaction: Transaction<'_>,
        checkout: Checkout<'_>,
    ) -> Result<Attempt<RefSnapshot>> {
        self.store
            .refs
            .commit_transaction_with_hooks(transaction, checkout)
    }

    /// Commits the transaction that `build_transaction` fills from `refs`. After a concurrent update it fetches, and
    /// calls `build_transaction` again.
    pub fn update_with_retry<T>(
        &self,
        refs: &RefSnapshot,
        build_transaction: impl Fn(&RefSnapshot, &mut Transaction<'_>) -> Result<T>,
    ) -> Result<(T, RefSnapshot)> {
        let mut initial_refs = Some(refs.clone());
        retry_on_conflict(|| {
            let base_refs = match initial_refs.take() {
                Some(initial_refs) => initial_refs,
                None => self.fetch_refs(refs)?,
            };
            let mut transaction = base_refs.start_transaction();
            let value = build_transaction(&base_refs, &mut transaction)?;
            if transaction.is_empty() {
                return Ok(Attempt::Done((value, base_refs.clone())));
            }
            let updated_refs = propagate_retry!(self.commit_transaction(transaction)?);
            Ok(Attempt::Done((value, updated_refs)))
        })
    }

    pub fn get_repository_address(&self) -> Option<RepositoryAddress> {
        find_repository_address(&self.git, &self.store.remote)
    }

    pub fn require_repository_address(&self) -> Result<RepositoryAddress> {
        self.get_repository_address().ok_or_else(|| {
            let remote = self.store.remote.clone();
            ContextError::GithubRequired { remote }.into()
        })
    }

    pub fn get_github(&self) -> Result<&GitHub> {
        let create_client = || {
            if let Some(identity) = &self.app_identity
                && let Some(token_cache) =
                    identity.find_token_cache(&self.git, &self.store.remote)?
            {
                let github = GitHub::new(self.runner.clone(), token_cache.app.address.clone())?;
                return Ok(github.with_token_source(Box::new(move |rejected_token| {
                    token_cache.get_token(rejected_token)
                })));
            }
            GitHub::new(self.runner.clone(), self.require_repository_address()?)
        };
        let github = self.github.get_or_init(|| {
            let schedule_path = self.store.state_directory.join("writes.json");
            Ok(create_client()?.with_write_limiter(schedule_path))
        });
        github.as_ref().map_err(Clone::clone)
    }

    /// Whether git and gh use the token of the agents' App.
    pub fn is_acting_as_app(&self) -> bool {
        self.app_identity.is_some()
    }

    pub fn is_current_worktree(&self, record: &WorktreeRecord) -> bool {
        self.current_checkout.as_ref() == Some(&record.path)
    }

    /// The SubTask whose worktree the command runs in.
    pub fn find_current_subtask(&self, refs: &RefSnapshot) -> Option<SubtaskId> {
        let record = refs
            .list_worktree_records()
            .find(|record| self.is_current_worktree(record))?;
        Some(record.subtask_id.clone())
    }

    pub fn require_current_subtask(&self, refs: &RefSnapshot) -> Result<SubtaskId> {
        if let Some(subtask_id) = self.find_current_subtask(refs) {
            return Ok(subtask_id);
        }
        if self.current_checkout == self.store.main_checkout {
            self.warn_of_main_checkout_changes();
        }
        let active_subtasks = refs
            .list_worktree_records()
            .map(|record| record.subtask_id.clone())
            .filter(|subtask_id| {
                refs.find_subtask(subtask_id)
                    .is_some_and(Subtask::is_active)
            })
            .collect();
        Err(ContextError::WorktreeRequired { active_subtasks }.into())
    }

    /// `subtask_argument` if it was given, and otherwise the current SubTask.
    pub fn resolve_subtask(
        &self,
        refs: &RefSnapshot,
        subtask_argument: Option<&SubtaskId>,
    ) -> Result<SubtaskId> {
        match subtask_argument {
            Some(subtask_id) => Ok(subtask_id.clone()),
            None => self.require_current_subtask(refs),
        }
    }

    /// The value of `--subtask` that a command about `subtask_id` needs in the current directory, if any.
    pub fn get_subtask_argument(
        &self,
        refs: &RefSnapshot,
        subtask_id: &SubtaskId,
    ) -> Option<SubtaskId> {
        if self.find_current_subtask(refs).as_ref() == Some(subtask_id) {
            None
        } else {
            Some(subtask_id.clone())
        }
    }

    /// Adds an entry to the result's `warnings`, unless an equal entry exists.
    pub fn add_warning(&self, warning: impl Into<Message>) {
        let warning = warning.into();
        let mut warnings = lock_mutex(&self.warnings);
        if !warnings.contains(&warning) {
            warnings.push(warning);
        }
    }

    pub fn take_warnings(&self) -> Vec<Message> {
        std::mem::take(&mut lock_mutex(&self.warnings))
    }

    /// An agent whose worktree has no changes has often edited the main checkout instead.
    pub fn warn_of_main_checkout_changes(&self) {
        if let Some(main_checkout) = &self.store.main_checkout
            && let Ok(status) = self.git.get_checkout(main_checkout).read_status()
            && !status.entries.is_empty()
        {
            let paths = text::join_with_commas(
                status
                    .entries
                    .iter()
                    .take(MAX_LISTED_EDITS)
                    .map(|entry| entry.path.display()),
            );
            self.add_warning(messages::context::format_main_checkout_changes(
                main_checkout,
                paths,
            ));
        }
    }

    pub fn get_language(&self) -> Language {
        *lock_mutex(&self.language)
    }

    pub fn localize(&self, message: &Message) -> String {
        message.get_text(self.get_language()).to_owned()
    }

    /// The clock for leases, bakes and timeouts: GitHub's once it has answered this command, and the local one before.
    pub fn get_current_time(&self) -> Timestamp {
        match self.github.get() {
            Some(Ok(github)) => github.clock.get_time(),
            _ => Timestamp::now(),
        }
    }

    pub fn run_with_spinner<T>(&self, label: &Message, work: impl FnOnce() -> T) -> T {
        let _spinner = self.ui.start_spinner(&self.localize(label));
        work()
    }

    /// Shows an action while a long command is still running.
    pub fn report_action(&self, action: &PerformedAction) {
        self.ui.report_action(action);
    }

    /// Fails with `HUMAN_REQUIRED` unless a person can be prompted.
    pub fn require_terminal(&self) -> Result<()> {
        require_terminal(self.ui.as_ref())
    }

    /// Fails with `DECLINED` unless the person answers yes.
    pub fn require_confirmation(&self, prompt: &Prompt) -> Result<()> {
        match self.ui.read_answer(prompt, false, self.get_language()) {
            Answer::Yes => Ok(()),
            Answer::No | Answer::ShowDiff => Err(ContextError::Declined.into()),
        }
    }

    /// Like `require_confirmation`, but the person may first page through the text that `read_diff` returns.
    pub fn require_confirmation_with_diff(
        &self,
        prompt: &Prompt,
        read_diff: impl Fn() -> Result<String>,
    ) -> Result<()> {
        let mut prompt = prompt.clone();
        loop {
            match self.ui.read_answer(&prompt, true, self.get_language()) {
                Answer::Yes => return Ok(()),
                Answer::No => return Err(ContextError::Declined.into()),
                Answer::ShowDiff => self.ui.show_diff(&read_diff()?, &self.get_pager_command()),
            }
            prompt.rows.clear();
        }
    }

    /// The pager that git would use.
    fn get_pager_command(&self) -> String {
        std::env::var("GIT_PAGER")
            .ok()
            .or_else(|| self.git.config.get_value("core.pager").map(str::to_owned))
            .or_else(|| std::env::var("PAGER").ok())
            .unwrap_or_else(|| "less".to_owned())
    }
}

/// A panic cannot leave the guarded values inconsistent, so poisoning is ignored.
fn lock_mutex<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
