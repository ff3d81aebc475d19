//! `workflow admin doctor`.

use schemars::JsonSchema;
use serde::Serialize;

use crate::context::Context;
use crate::messages::{Error, Result};
use crate::model::{Language, NextAction};
use crate::services::doctor::{
    Diagnosis, DoctorOptions, Finding, diagnose_repository, diagnose_without_context,
};
use crate::store::RefSnapshot;

/// Examine the set-up, and say how to fix what is wrong
///
/// Looks at versions, the login and its access, the policy, whether agents and people have separate accounts, branch
/// rules, CI triggers, whether anything runs `admin advance`, worktrees, and disk usage. It succeeds whatever it
/// finds: `healthy` is false if anything is a problem.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  workflow admin doctor
  workflow admin doctor --repair

Next:
  Follow the remedy of each problem and warning, then run it again.")]
pub struct Args {
    /// Relink moved worktrees, and move the files of `admin init` that trunk now has to a backup directory
    #[arg(long)]
    pub repair: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct DoctorOutput {
    pub healthy: bool,
    pub findings: Vec<Finding>,
    pub next: Vec<NextAction>,
}

pub fn run_doctor(context: &Context, refs: &RefSnapshot, args: &Args) -> Result<DoctorOutput> {
    let options = DoctorOptions {
        should_repair: args.repair,
    };
    Ok(diagnose_repository(context, refs, &options).into())
}

/// For a repository that failed to open with `open_error`.
pub fn run_doctor_without_context(language: Language, open_error: &Error) -> DoctorOutput {
    diagnose_without_context(language, open_error).into()
}

impl From<Diagnosis> for DoctorOutput {
    fn from(diagnosis: Diagnosis) -> Self {
        Self {
            healthy: diagnosis.is_healthy,
            findings: diagnosis.findings,
            next: diagnosis.next_actions,
        }
    }
}
