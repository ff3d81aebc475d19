//! Writes the planned set-up files, and reports the result.

use camino::{Utf8Path, Utf8PathBuf};

use super::error::InitError;
use super::files::{SetupFile, WriteOutcome, resolve_destination};
use super::generated_files::{
    GeneratedFile, find_setup_checkout, list_unpublished_files, record_generated_file,
};
use super::plan::{InitOptions, InitTarget, plan_setup_files};
use crate::context::Context;
use crate::context::identity::read_app_config;
use crate::git::discovery::discover_repository;
use crate::messages::{self, Error, Message, Result};
use crate::model::policy::{POLICY_FILE, Policy, PolicySource, parse_policy};
use crate::model::setup_files::LAUNCHER_FILE;
use crate::model::{Language, NextAction};
use crate::rules::next::{CommandOutcome, get_next_actions};
use crate::runner::ProcessRunner;
use crate::store::RefSnapshot;
use crate::store::policy::read_policy_file;

/// The trunk that is assumed while the repository has no usable remote.
const FALLBACK_TRUNK_NAME: &str = "main";

/// Its texts are localized.
#[derive(Default)]
pub struct InitOutcome {
    pub checkout_path: Utf8PathBuf,
    pub files: Vec<FileOutcome>,
    pub check_commands: Vec<String>,
    pub setup_command: Option<String>,
    pub notes: Vec<String>,
    /// Empty if agents have an App, or the policy lists their accounts.
    pub account_separation_steps: Vec<String>,
    pub next_actions: Vec<NextAction>,
}

pub struct FileOutcome {
    pub path: String,
    pub write_outcome: WriteOutcome,
}

pub fn initialize_repository(
    context: &Context,
    known_refs: &RefSnapshot,
    options: &InitOptions,
) -> Result<InitOutcome> {
    let is_subtask_worktree = context.find_current_subtask(known_refs).is_some();
    let root = if is_subtask_worktree {
        context.current_checkout.as_deref()
    } else {
        find_setup_checkout(context)
    };
    let root = root.ok_or(InitError::BareRepository)?;

    // Another clone may have published the set-up files already.
    let fetch_result = context.fetch_refs(known_refs);
    let refs = fetch_result.as_ref().unwrap_or(known_refs);
    let language = context.get_language();
    let trunk = context.store.refs.get_trunk();
    let target = InitTarget {
        checkout: context.git.get_checkout(root),
        trunk_name: trunk.as_str(),
        trunk_tip: refs.require_trunk_tip().ok(),
        is_subtask_worktree,
        deploy_workflow_file: refs
            .get_policy()
            .deploy
            .as_ref()
            .and_then(|deploy| deploy.workflow.as_ref()),
    };
    let unsupported_runner_note = options
        .include_actions_workflow
        .then(|| explain_unsupported_runner(context))
        .flatten();
    let mut options = options.clone();
    options.include_actions_workflow &= unsupported_runner_note.is_none();
    let mut outcome = write_setup_files(&target, &options, language)?;
    if let Some(note) = &unsupported_runner_note {
        outcome.notes.push(context.localize(note));
    }
    if let Err(fetch_error) = &fetch_result {
        outcome
            .notes
            .push(context.localize(&fetch_error.get_message()));
    }
    let has_app = matches!(read_app_config(&context.git.config), Ok(Some(_)));
    if has_app {
        outcome.account_separation_steps.clear();
    }
    if is_subtask_worktree {
        outcome.next_actions = get_next_actions(&CommandOutcome::InitializedInWorktree);
        return Ok(outcome);
    }

    // Trunk's policy takes precedence over the file in the main checkout.
    let loaded_policy = refs.get_loaded_policy();
    if loaded_policy.source == PolicySource::Trunk {
        match loaded_policy.require_valid() {
            Ok(policy) => outcome.set_policy_summary(policy, language),
            Err(error) => outcome.add_policy_error(&error, language),
        }
    }
    if has_app {
        outcome.account_separation_steps.clear();
    }
    let has_unpublished_files = !list_unpublished_files(context, refs)?.is_empty();
    outcome.next_actions = get_next_actions(&CommandOutcome::InitializedInCheckout {
        has_unpublished_files,
        has_agent_account: outcome.account_separation_steps.is_empty(),
    });
    Ok(outcome)
}

/// Returns the reason why the repository cannot run `advance.yml`, if there is one.
fn explain_unsupported_runner(context: &Context) -> Option<messages::Message> {
    let github = context.get_github().ok()?;
    if github.is_enterprise_server() {
        return Some(messages::init::format_enterprise_server_note());
    }
    // Without an environment, the runner's key would have to be a repository secret.
    github
        .is_limited_by_free_plan(&context.store.refs.get_trunk())
        .then(messages::init::format_no_environments_note)
}

/// For a repository that failed to open with `open_error`. The files are useful even without a remote or a trunk.
pub fn initialize_without_context(
    language: Language,
    current_directory: &Utf8Path,
    open_error: &Error,
    options: &InitOptions,
) -> Result<InitOutcome> {
    let (git, location) = discover_repository(&ProcessRunner::new(), current_directory)?;
    let root = location
        .main_checkout
        .or(location.current_checkout)
        .ok_or(InitError::BareRepository)?;
    let target = InitTarget {
        checkout: git.get_checkout(&root),
        trunk_name: FALLBACK_TRUNK_NAME,
        trunk_tip: None,
        is_subtask_worktree: false,
        deploy_workflow_file: None,
    };
    let mut outcome = write_setup_files(&target, options, language)?;
    outcome
        .notes
        .insert(0, open_error.get_message().get_text(language).to_owned());
    outcome.next_actions = get_next_actions(&CommandOutcome::InitializedWithoutRemote);
    Ok(outcome)
}

/// The steps after which no command that an agent runs can decide a gate.
pub fn list_account_separation_steps() -> Vec<Message> {
    vec![
        messages::github::identity::format_create_app_step(),
        messages::github::identity::format_protect_trunk_step(),
        messages::github::identity::format_isolate_agents_step(),
    ]
}

fn write_setup_files(
    target: &InitTarget<'_>,
    options: &InitOptions,
    language: Language,
) -> Result<InitOutcome> {
    let root = target.checkout.path;
    let mut outcome = InitOutcome {
        checkout_path: root.to_owned(),
        ..InitOutcome::default()
    };
    for file in plan_setup_files(target, options)? {
        let write_outcome = write_setup_file(target, &file)?;
        if let Some(note) = build_file_note(root, &file, write_outcome) {
            outcome.notes.push(note.get_text(language).to_owned());
        }
        outcome.files.push(FileOutcome {
            path: file.path,
            write_outcome,
        });
    }
    if let Ok(policy_content) = read_policy_file(&root.join(POLICY_FILE)) {
        match parse_policy(&policy_content) {
            Ok(policy) => outcome.set_policy_summary(&policy, language),
            Err(error) => outcome.add_policy_error(&error.into(), language),
        }
    }
    Ok(outcome)
}

fn write_setup_file(target: &InitTarget<'_>, file: &SetupFile) -> Result<WriteOutcome> {
    let root = target.checkout.path;
    let previous_content =
        resolve_destination(root, &file.path).and_then(|path| std::fs::read(path).ok());
    let is_in_checkout = previous_content
        .as_ref()
        .is_some_and(|content| file.is_satisfied_by(content));
    let is_on_trunk = target.is_on_trunk(file)?;
    if is_on_trunk && !is_in_checkout {
        return Ok(WriteOutcome::OnTrunk);
    }
    let write_outcome = file.write_to_checkout(root)?;
    if target.is_subtask_worktree {
        return Ok(write_outcome);
    }

    // Of the files that already existed, only the policy and the launcher are recorded for publication. Any other may
    // have content that its owner does not intend to publish.
    let is_policy_or_launcher = [POLICY_FILE, LAUNCHER_FILE].contains(&file.path.as_str());
    let section_offset = match write_outcome {
        WriteOutcome::Created => None,
        WriteOutcome::Extended => previous_content.map(|content| content.len()),
        _ if is_policy_or_launcher && is_in_checkout && !is_on_trunk => None,
        _ => return Ok(write_outcome),
    };
    record_generated_file(
        target.checkout.git,
        GeneratedFile {
            file: file.clone(),
            section_offset,
        },
    )?;
    Ok(write_outcome)
}

fn build_file_note(
    root: &Utf8Path,
    file: &SetupFile,
    write_outcome: WriteOutcome,
) -> Option<Message> {
    let path = &file.path;
    match write_outcome {
        WriteOutcome::Created => file.note.clone(),
        WriteOutcome::Kept if resolve_destination(root, path).is_none() => {
            Some(messages::init::format_file_not_written(path))
        }
        WriteOutcome::Kept
            if path.ends_with(".json") && !has_launcher_reference(&root.join(path)) =>
        {
            // `Value` displays on one line.
            let settings: serde_json::Value = serde_json::from_str(&file.content).ok()?;
            Some(messages::init::format_merge_settings_note(path, settings))
        }
        _ => None,
    }
}

fn has_launcher_reference(settings_path: &Utf8Path) -> bool {
    std::fs::read_to_string(settings_path).is_ok_and(|settings| settings.contains(LAUNCHER_FILE))
}

impl InitOutcome {
    fn set_policy_summary(&mut self, policy: &Policy, language: Language) {
        self.check_commands = policy
            .checks
            .iter()
            .map(|check| check.run.clone())
            .collect();
        self.setup_command.clone_from(&policy.worktree.setup);
        self.account_separation_steps.clear();
        if policy.agents.is_empty() {
            for step in list_account_separation_steps() {
                self.account_separation_steps
                    .push(step.get_text(language).to_owned());
            }
        }
    }

    /// The checkout's policy and trunk's may have the same `error`, which is listed once.
    fn add_policy_error(&mut self, error: &Error, language: Language) {
        let note = error.get_message().get_text(language).to_owned();
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }
}
