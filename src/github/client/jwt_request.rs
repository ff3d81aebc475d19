//! Sends a request that an App authenticates with a JWT.

use std::io::ErrorKind;
use std::path::PathBuf;

use serde_json::Value;
use tempfile::TempDir;
use yaml_rust2::{Yaml, YamlEmitter, YamlLoader};

use super::GitHub;
use super::gh_command::with_gh_token;
use crate::github::response::HttpResponse;
use crate::messages::Result;
use crate::runner::atomic_file::{FileMode, write_file_atomically};

const JWT_ALIAS: &str = "api-as-app";

impl GitHub {
    /// Sends a POST if there is a `body`, and otherwise a GET.
    pub fn send_jwt_request(
        &self,
        jwt: &str,
        endpoint: &str,
        body: Option<Value>,
    ) -> Result<Value> {
        let host = &self.address.host;
        let config_directory = write_jwt_config(jwt)?;
        // gh requires some token, although the alias's header replaces it.
        let mut spec = with_gh_token(self.build_gh_spec(), "unused")
            .with_env("GH_CONFIG_DIR", config_directory.path())
            .with_args([JWT_ALIAS, "-i", "--hostname", host, endpoint]);
        if let Some(body) = body {
            spec = spec
                .with_args(["--input", "-"])
                .with_stdin(body.to_string());
        }
        let output = self.runner.run_process(&spec)?;
        HttpResponse::from_output(&output, host)?.parse_json()
    }
}

/// Copies gh's configuration, without its logins, and defines [`JWT_ALIAS`] in the copy. A JWT needs a `Bearer`
/// header, which gh takes only as an argument. In an alias that argument is not in the process list.
fn write_jwt_config(jwt: &str) -> Result<TempDir> {
    let user_config = match fs_err::read_to_string(get_gh_config_directory().join("config.yml")) {
        Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
        result => result?,
    };
    let documents = YamlLoader::load_from_str(&user_config).map_err(std::io::Error::other)?;
    let mut settings = documents
        .into_iter()
        .next()
        .and_then(Yaml::into_hash)
        .unwrap_or_default();
    let expansion = format!("api -H 'Authorization: Bearer {jwt}'");
    let aliases = [(Yaml::String(JWT_ALIAS.into()), Yaml::String(expansion))];
    settings.insert(
        Yaml::String("aliases".into()),
        Yaml::Hash(aliases.into_iter().collect()),
    );
    let mut content = String::new();
    YamlEmitter::new(&mut content)
        .dump(&Yaml::Hash(settings))
        .map_err(std::io::Error::other)?;
    let directory = tempfile::tempdir()?;
    write_file_atomically(
        directory.path().join("config.yml"),
        content.as_bytes(),
        FileMode::Private,
    )?;
    Ok(directory)
}

fn get_gh_config_directory() -> PathBuf {
    let read_path = |name| {
        std::env::var_os(name)
            .filter(|value| !value.is_empty())
            .map(PathBuf::from)
    };
    read_path("GH_CONFIG_DIR").unwrap_or_else(|| {
        let config_home = read_path("XDG_CONFIG_HOME");
        config_home
            .unwrap_or_else(|| std::env::home_dir().unwrap_or_default().join(".config"))
            .join("gh")
    })
}
