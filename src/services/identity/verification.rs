//! Verifies an App's key, installation and permissions, and stores its configuration.

use std::os::unix::fs::PermissionsExt;

use camino::Utf8Path;

use super::error::IdentityError;
use crate::context::Context;
use crate::context::app::App;
use crate::context::identity::{APP_ID_SETTING, KEY_FILE_SETTING};
use crate::git::worktree::read_registered_path;
use crate::messages::{self, Message, Result};
use crate::model::NextAction;
use crate::model::app::{AppConfig, Permissions};
use crate::model::policy::Policy;
use crate::rules::app_permissions::{list_excessive_permissions, list_missing_permissions};
use crate::rules::next::{CommandOutcome, get_next_actions};
use crate::store::RefSnapshot;

const GROUP_AND_OTHER_READ_BITS: u32 = 0o044;

pub struct VerifiedApp {
    /// Its `key_file` is canonical.
    pub config: AppConfig,
    pub login: String,
    pub permissions: Permissions,
}

pub struct ConfiguredApp {
    pub app: VerifiedApp,
    pub remaining_steps: Vec<Message>,
    pub next_actions: Vec<NextAction>,
}

/// Changes nothing unless the App passes [`verify_app`]. A relative `key_file` starts at the current directory.
pub fn configure_app(
    context: &Context,
    known_refs: &RefSnapshot,
    config: AppConfig,
) -> Result<ConfiguredApp> {
    // The fetch fails for a caller that has no credentials yet, or whose previous App is broken.
    let fetch_result = context.fetch_refs(known_refs);
    let refs = fetch_result.as_ref().unwrap_or(known_refs);
    let policy = refs.get_loaded_policy().require_valid()?;
    let config = AppConfig {
        key_file: context.current_directory.join(config.key_file),
        ..config
    };
    let app = verify_app(context, policy, config)?;

    let AppConfig { app_id, key_file } = &app.config;
    for (setting, value) in [
        (APP_ID_SETTING, app_id.as_str()),
        (KEY_FILE_SETTING, key_file.as_str()),
    ] {
        context.git.write_local_setting(setting.git_key, value)?;
        if setting
            .read_variable()
            .is_some_and(|variable_value| variable_value != value)
        {
            context.add_warning(messages::github::identity::format_variable_outranks(
                setting.variable,
                setting.git_key,
            ));
        }
    }
    if fs_err::metadata(key_file)?.permissions().mode() & GROUP_AND_OTHER_READ_BITS != 0 {
        context.add_warning(messages::github::identity::format_key_not_private(key_file));
    }
    Ok(ConfiguredApp {
        app,
        remaining_steps: vec![
            messages::github::identity::format_protect_trunk_step(),
            messages::github::identity::format_isolate_agents_step(),
        ],
        next_actions: get_next_actions(&CommandOutcome::AppConfigured),
    })
}

/// Fails unless the App is installed with the permissions that agents need, and with none that bypasses a gate.
pub fn verify_app(context: &Context, policy: &Policy, config: AppConfig) -> Result<VerifiedApp> {
    let app = App::load_key(
        context.runner.clone(),
        context.require_repository_address()?,
        config.clone(),
    )?;
    let key_file = config.key_file.canonicalize_utf8()?;
    if is_in_repository(context, &key_file) {
        return Err(IdentityError::KeyInRepository { key_file }.into());
    }
    let installation = app.get_installation()?;
    let login = format!("{}[bot]", installation.app_slug);
    let names = list_excessive_permissions(policy, &installation.permissions);
    if !names.is_empty() {
        return Err(IdentityError::ExcessivePermissions { login, names }.into());
    }
    let permissions = list_missing_permissions(&installation.permissions);
    if !permissions.is_empty() {
        return Err(IdentityError::MissingPermissions { login, permissions }.into());
    }
    Ok(VerifiedApp {
        config: AppConfig { key_file, ..config },
        login,
        permissions: installation.permissions,
    })
}

/// Whether `canonical_path` is in the git directory or in any checkout.
fn is_in_repository(context: &Context, canonical_path: &Utf8Path) -> bool {
    let registrations = context.git.list_registrations();
    registrations
        .iter()
        .filter_map(|registration| read_registered_path(registration))
        .chain(context.store.main_checkout.clone())
        .chain([context.git.common_directory.clone()])
        .filter_map(|directory| directory.canonicalize_utf8().ok())
        .any(|directory| canonical_path.starts_with(directory))
}
