//! Opens the repository, and calls the function of a parsed command.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use camino::Utf8Path;

use super::arguments::{AdminCommand, Command, GateCommand, ReviewCommand};
use super::error::CliError;
use super::output::{CommandOutput, CommandResult, box_output};
use crate::commands::{admin, check, gate, review, stack, start, status, sync};
use crate::context::identity::EnvironmentToken;
use crate::context::ui::{Ui, require_terminal};
use crate::context::{Context, ContextError};
use crate::git::GitError;
use crate::messages::{Error, ErrorDetail, Result};
use crate::model::next_action::StatusScope;
use crate::model::{Language, NextAction};
use crate::store::RefSnapshot;

/// Runs `command` with `directory` as its current directory. A panic becomes an `INTERNAL` failure.
pub fn execute_command(command: &Command, directory: &Utf8Path, ui: Arc<dyn Ui>) -> CommandResult {
    catch_unwind(AssertUnwindSafe(|| {
        open_and_dispatch(command, directory, ui)
    }))
    .unwrap_or_else(|_| CommandResult::from_error(CliError::Panicked))
}

fn open_and_dispatch(command: &Command, directory: &Utf8Path, ui: Arc<dyn Ui>) -> CommandResult {
    let environment_token = match command {
        Command::Admin(AdminCommand::Advance(_)) => EnvironmentToken::Explicit,
        _ => EnvironmentToken::Inherited,
    };
    let (context, refs) = match Context::open(directory, Arc::clone(&ui), environment_token) {
        Ok(opened_repository) => opened_repository,
        Err(error) => {
            return CommandResult::new(dispatch_without_context(
                command,
                directory,
                ui.as_ref(),
                error,
            ));
        }
    };
    let output = dispatch_command(&context, &refs, command);
    let warnings = context.take_warnings();
    CommandResult {
        output,
        language: context.get_language(),
        warnings: warnings
            .iter()
            .map(|warning| context.localize(warning))
            .collect(),
    }
}

fn dispatch_command(
    context: &Context,
    refs: &RefSnapshot,
    command: &Command,
) -> Result<Box<dyn CommandOutput>> {
    match command {
        Command::Start(args) => start::run_start(context, refs, args).map(box_output),
        Command::Check(args) => check::run_check(context, refs, args).map(box_output),
        Command::Review(command) => dispatch_review(context, refs, command),
        Command::Stack(args) => stack::run_stack(context, refs, args).map(box_output),
        Command::Sync(args) => sync::run_sync(context, refs, args).map(box_output),
        Command::Status(args) => status::run_status(context, refs, args).map(box_output),
        Command::Gate(command) => dispatch_gate(context, refs, command),
        Command::Admin(command) => dispatch_admin(context, refs, command),
    }
}

fn dispatch_review(
    context: &Context,
    refs: &RefSnapshot,
    command: &ReviewCommand,
) -> Result<Box<dyn CommandOutput>> {
    Ok(match command {
        ReviewCommand::Open(args) => box_output(review::open::run_open(context, refs, args)?),
        ReviewCommand::Show(args) => box_output(review::show::run_show(context, refs, args)?),
        ReviewCommand::Update(args) => box_output(review::update::run_update(context, refs, args)?),
        ReviewCommand::Comment(args) => {
            box_output(review::comment::run_comment(context, refs, args)?)
        }
        ReviewCommand::Reply(args) => box_output(review::reply::run_reply(context, refs, args)?),
        ReviewCommand::Resolve(args) => {
            box_output(review::resolve::run_resolve(context, refs, args)?)
        }
    })
}

fn dispatch_gate(
    context: &Context,
    refs: &RefSnapshot,
    command: &GateCommand,
) -> Result<Box<dyn CommandOutput>> {
    Ok(match command {
        GateCommand::Ready(args) => box_output(gate::ready::run_ready(context, refs, args)?),
        GateCommand::Approve(args) => box_output(gate::approve::run_approve(context, refs, args)?),
        GateCommand::Freeze(args) => box_output(gate::freeze::run_freeze(context, refs, args)?),
        GateCommand::Reject(args) => box_output(gate::reject::run_reject(context, refs, args)?),
        GateCommand::Deploy(args) => box_output(gate::deploy::run_deploy(context, refs, args)?),
        GateCommand::Release(args) => box_output(gate::release::run_release(context, refs, args)?),
    })
}

fn dispatch_admin(
    context: &Context,
    refs: &RefSnapshot,
    command: &AdminCommand,
) -> Result<Box<dyn CommandOutput>> {
    Ok(match command {
        AdminCommand::Init(args) => box_output(admin::init::run_init(context, refs, args)?),
        AdminCommand::Identity(args) => {
            box_output(admin::identity::run_identity(context, refs, args)?)
        }
        AdminCommand::Doctor(args) => box_output(admin::doctor::run_doctor(context, refs, args)?),
        AdminCommand::Advance(args) => {
            box_output(admin::advance::run_advance(context, refs, args)?)
        }
        AdminCommand::Audit(args) => box_output(admin::audit::run_audit(context, refs, args)?),
        AdminCommand::Discard(args) => {
            box_output(admin::discard::run_discard(context, refs, args)?)
        }
        AdminCommand::Restore(args) => {
            box_output(admin::restore::run_restore(context, refs, args)?)
        }
        AdminCommand::Spare(args) => box_output(admin::spare::run_spare(context, refs, args)?),
        AdminCommand::RevertOverlay(args) => box_output(admin::revert_overlay::run_revert_overlay(
            context, refs, args,
        )?),
        AdminCommand::Integration(_) => unreachable!("an integration command opens no repository"),
    })
}

/// Handles a repository that could not be opened. `admin init` and `admin doctor` still run. For other commands, the
/// specification's `HUMAN_REQUIRED` and `WORKTREE_REQUIRED` take precedence over `open_error`.
fn dispatch_without_context(
    command: &Command,
    directory: &Utf8Path,
    ui: &dyn Ui,
    open_error: Error,
) -> Result<Box<dyn CommandOutput>> {
    let language = Language::from_policy_and_environment(None);
    let is_outside_repository = matches!(
        open_error.downcast_ref(),
        Some(GitError::NotInRepository { .. })
    );
    match command {
        Command::Admin(AdminCommand::Init(args)) => {
            admin::init::run_init_without_context(language, directory, &open_error, args)
                .map(box_output)
        }
        Command::Admin(AdminCommand::Doctor(_)) => Ok(box_output(
            admin::doctor::run_doctor_without_context(language, &open_error),
        )),
        Command::Gate(_) => {
            require_terminal(ui)?;
            Err(open_error)
        }
        _ if is_outside_repository && is_worktree_command(command) => {
            let error = Error::from(ContextError::WorktreeRequired {
                active_subtasks: Vec::new(),
            });
            Err(error
                .with_detail(ErrorDetail::Reason(open_error.get_message()))
                .with_next_actions([NextAction::Status(StatusScope::Current)]))
        }
        _ => Err(open_error),
    }
}

/// Whether `command` runs only in a SubTask's worktree.
fn is_worktree_command(command: &Command) -> bool {
    matches!(
        command,
        Command::Check(_)
            | Command::Stack(_)
            | Command::Sync(_)
            | Command::Review(ReviewCommand::Open(_) | ReviewCommand::Update(_))
    )
}
