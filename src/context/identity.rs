//! Decides whether a command acts as the agents' App, and gives git and gh the App's token.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use super::app::{App, AppError, TokenCache};
use super::remote::find_repository_address;
use super::ui::{Ui, require_terminal};
use crate::git::Git;
use crate::git::config::Config;
use crate::git::credentials::{CredentialSource, TokenRemote};
use crate::github::GitHub;
use crate::messages::Result;
use crate::model::RemoteName;
use crate::model::app::AppConfig;
use crate::store::expand_home_directory;

/// The variables from which gh reads a token.
const INHERITED_TOKEN_VARIABLES: [&str; 4] = [
    "GH_TOKEN",
    "GITHUB_TOKEN",
    "GH_ENTERPRISE_TOKEN",
    "GITHUB_ENTERPRISE_TOKEN",
];

/// One half of an [`AppConfig`]. The variable outranks git's setting.
pub struct AppSetting {
    pub variable: &'static str,
    pub git_key: &'static str,
}

pub const APP_ID_SETTING: AppSetting = AppSetting {
    variable: "WORKFLOW_AGENT_APP_ID",
    git_key: "workflow.appId",
};
pub const KEY_FILE_SETTING: AppSetting = AppSetting {
    variable: "WORKFLOW_AGENT_APP_KEY_FILE",
    git_key: "workflow.appKeyFile",
};

/// What a token in the environment means, for a caller that is not a person.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum EnvironmentToken {
    /// It may be the person's, inherited from their shell. A configured App outranks it.
    Inherited,
    /// It is a runner's, and outranks the App.
    Explicit,
}

/// The App that this command acts as.
pub(super) struct AppIdentity {
    /// Weak, because the `Git` holds this value as its credential source.
    git: Weak<Git>,
    /// An error fails only the commands that use the network.
    config: Result<AppConfig>,
    /// Keyed by remote. `None` for one that is not on GitHub.
    token_caches: Mutex<BTreeMap<String, Option<Arc<TokenCache>>>>,
}

impl AppSetting {
    pub fn read_variable(&self) -> Option<String> {
        read_nonempty_variable(self.variable)
    }

    fn read_value(&self, config: &Config) -> Option<String> {
        self.read_variable().or_else(|| {
            let value = config.get_value(&self.git_key.to_ascii_lowercase())?;
            (!value.is_empty()).then(|| value.to_owned())
        })
    }
}

/// Returns `None` if neither setting has a value.
pub fn read_app_config(config: &Config) -> Result<Option<AppConfig>> {
    let missing_setting = match (
        APP_ID_SETTING.read_value(config),
        KEY_FILE_SETTING.read_value(config),
    ) {
        (None, None) => return Ok(None),
        (None, Some(_)) => APP_ID_SETTING.git_key,
        (Some(_), None) => KEY_FILE_SETTING.git_key,
        (Some(app_id), Some(key_file)) => {
            return Ok(Some(AppConfig {
                app_id: app_id.trim().to_owned(),
                // Git expands `~/` in a setting that is a path.
                key_file: expand_home_directory(&key_file).unwrap_or_else(|| key_file.into()),
            }));
        }
    };
    Err(AppError::IncompleteConfig { missing_setting }.into())
}

impl AppIdentity {
    /// Makes `git` act as the App. Returns `None` if the command uses the credentials that git and gh find by themselves.
    pub fn select_identity(
        git: &Arc<Git>,
        ui: &dyn Ui,
        environment_token: EnvironmentToken,
    ) -> Option<Arc<Self>> {
        let config = read_app_config(&git.config).transpose()?;
        let has_explicit_token = environment_token == EnvironmentToken::Explicit
            && GitHub::TOKEN_VARIABLES
                .into_iter()
                .any(|name| read_nonempty_variable(name).is_some());
        if has_explicit_token || require_terminal(ui).is_ok() {
            return None;
        }
        let identity = Arc::new(Self {
            git: Arc::downgrade(git),
            config,
            token_caches: Mutex::default(),
        });
        git.set_credential_source(identity.clone());
        // An inherited token may be the person's, and a check runs code that the agent wrote.
        git.get_runner()
            .withhold_variables(&INHERITED_TOKEN_VARIABLES);
        Some(identity)
    }

    /// Returns `None` if `remote` is not on GitHub.
    pub fn find_token_cache(
        &self,
        git: &Git,
        remote: &RemoteName,
    ) -> Result<Option<Arc<TokenCache>>> {
        let mut token_caches = self
            .token_caches
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        if let Some(token_cache) = token_caches.get(remote.as_str()) {
            return Ok(token_cache.clone());
        }
        let mut token_cache = None;
        if let Some(address) = find_repository_address(git, remote) {
            let app = App::load_key(git.get_runner().clone(), address, self.config.clone()?)?;
            token_cache = Some(Arc::new(TokenCache::open(app, &git.get_state_directory())?));
        }
        token_caches.insert(remote.to_string(), token_cache.clone());
        Ok(token_cache)
    }
}

impl CredentialSource for AppIdentity {
    fn refresh_token_remote(&self, remote: &RemoteName) -> Result<Option<TokenRemote>> {
        let git = self
            .git
            .upgrade()
            .expect("only the `Git` calls its credential source");
        let Some(token_cache) = self.find_token_cache(&git, remote)? else {
            return Ok(None);
        };
        token_cache.get_token(None)?;
        let address = &token_cache.app.address;
        Ok(Some(TokenRemote {
            host: address.host.clone(),
            repository_path: format!("{}/{}", address.owner, address.name),
            credential_file: token_cache.credential_file.clone(),
        }))
    }
}

fn read_nonempty_variable(name: &str) -> Option<String> {
    let value = std::env::var_os(name).filter(|value| !value.is_empty())?;
    Some(value.to_string_lossy().into_owned())
}
