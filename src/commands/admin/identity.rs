//! `workflow admin identity`.

use camino::Utf8PathBuf;
use schemars::JsonSchema;
use serde::Serialize;

use crate::context::Context;
use crate::messages::{Message, Result};
use crate::model::NextAction;
use crate::model::app::{AppConfig, Permissions};
use crate::services::identity::{configure_app, describe_registration};
use crate::store::RefSnapshot;

/// Give agents a GitHub App of their own, so that the gates bind them
///
/// Without flags it prints a registration URL that is filled in with the least permissions, and the steps. With both
/// flags it verifies the App's key, installation and permissions, and stores the id and the path in this clone's git
/// configuration. From then on every caller that is not a person acts as the App, for gh and for git.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  workflow admin identity
  workflow admin identity --app-id 1234567 --key-file ~/.config/workflow/agents.pem

Next:
  `admin doctor` says what the set-up stops, and which step is missing.")]
pub struct Args {
    /// The App ID or the client ID, from the App's settings page
    #[arg(long, value_name = "ID", requires = "key_file", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub app_id: Option<String>,
    /// The App's private key, which must be outside the repository
    #[arg(long, value_name = "PATH", requires = "app_id")]
    pub key_file: Option<Utf8PathBuf>,
}

#[derive(Serialize, JsonSchema)]
pub struct IdentityOutput {
    /// Without flags: GitHub's form for a new App, filled in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub registration_url: Option<String>,
    /// With flags: the account that agents now act as.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub login: Option<String>,
    /// The permissions that the form asks for, or that the App has.
    pub permissions: Permissions,
    /// What a person still has to do.
    pub steps: Vec<String>,
    pub next: Vec<NextAction>,
}

pub fn run_identity(context: &Context, refs: &RefSnapshot, args: &Args) -> Result<IdentityOutput> {
    let localize_steps =
        |steps: &[Message]| steps.iter().map(|step| context.localize(step)).collect();
    let (Some(app_id), Some(key_file)) = (&args.app_id, &args.key_file) else {
        let registration = describe_registration(context, refs)?;
        return Ok(IdentityOutput {
            registration_url: Some(registration.url),
            login: None,
            permissions: registration.permissions,
            steps: localize_steps(&registration.steps),
            next: registration.next_actions,
        });
    };
    let config = AppConfig {
        app_id: app_id.trim().to_owned(),
        key_file: key_file.clone(),
    };
    let configured = configure_app(context, refs, config)?;
    Ok(IdentityOutput {
        registration_url: None,
        login: Some(configured.app.login),
        permissions: configured.app.permissions,
        steps: localize_steps(&configured.remaining_steps),
        next: configured.next_actions,
    })
}
