//! Makes git connect to the remote over HTTPS with a token, instead of with the user's own credentials.
//!
//! A credential helper reads the token from a file, so it is in no argument and no environment.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use camino::Utf8PathBuf;

use super::command::GitCommandExt;
use super::config::Config;
use crate::messages::Result;
use crate::model::RemoteName;
use crate::runner::ProcessSpec;

/// With a user name in the URL, no `.netrc` entry or `insteadOf` rule for the user's own login applies.
const TOKEN_USER: &str = "x-access-token";

/// Supplies the token of a remote.
pub trait CredentialSource: Send + Sync {
    /// Ensures that the `credential_file` of `remote` has a token that is not about to expire. Returns `None` if git is
    /// to use the user's own credentials.
    fn refresh_token_remote(&self, remote: &RemoteName) -> Result<Option<TokenRemote>>;
}

pub struct TokenRemote {
    pub host: String,
    /// `OWNER/NAME`.
    pub repository_path: String,
    /// In the format of `git credential`. It is deleted if the remote rejects the token.
    pub credential_file: Utf8PathBuf,
}

#[derive(Default)]
pub(super) struct Credentials {
    pub source: OnceLock<Arc<dyn CredentialSource>>,
    /// Those of the latest connection. Later local commands get them too, because a checkout downloads LFS objects and
    /// the missing blobs of a partial clone.
    settings: Mutex<Vec<String>>,
}

impl Credentials {
    pub fn add_settings(&self, command: ProcessSpec) -> ProcessSpec {
        let settings = self.settings.lock().unwrap_or_else(PoisonError::into_inner);
        command.with_settings(&Vec::from_iter(settings.iter().map(String::as_str)))
    }

    pub fn replace_settings(&self, settings: Vec<String>) {
        *self.settings.lock().unwrap_or_else(PoisonError::into_inner) = settings;
    }
}

/// Returns the destination and the `-c` settings. Hooks inherit the settings, so none affects another repository.
pub(super) fn plan_connection(
    config: &Config,
    remote: &str,
    token_remote: &TokenRemote,
) -> (String, Vec<String>) {
    let TokenRemote {
        host,
        repository_path,
        credential_file,
    } = token_remote;
    let server_url = format!("https://{TOKEN_USER}@{host}");
    let rewritable_url = find_rewritable_url(config, remote);
    // A rule rewrites a prefix, which may also be that of another repository's URL unless it ends in `.git`.
    let suffix = match rewritable_url {
        Some(url) if !url.ends_with(".git") => &url[url.trim_end_matches('/').len()..],
        _ => ".git",
    };
    let token_url = format!("{server_url}/{repository_path}{suffix}");
    let file = shlex::try_quote(credential_file.as_str()).unwrap_or_default();
    let mut settings = vec![
        // An empty value removes the user's helpers, which would supply their login or store the token.
        format!("credential.{server_url}.helper="),
        format!(
            "credential.{server_url}.helper=!f() {{ case $1 in get) cat {file} || echo quit=1;; erase) rm -f {file};; esac; }}; f"
        ),
    ];
    let has_authorization_header = config.list_section_entries(&["http."]).any(|(key, value)| {
        key.ends_with(".extraheader") && value.to_ascii_lowercase().starts_with("authorization:")
    });
    if has_authorization_header {
        settings.push(format!("http.{token_url}.extraHeader="));
    }
    // The name is preferred to the URL, since hooks and partial clones depend on it.
    let Some(url) = rewritable_url else {
        return (token_url, settings);
    };
    settings.push(format!("url.{token_url}.insteadOf={url}"));
    settings.push(format!("url.{token_url}.pushInsteadOf={url}"));
    (remote.to_owned(), settings)
}

/// Returns the URL of `remote` if a new `insteadOf` rule redirects all of its connections: it has no second URL, and
/// none of the user's rules matches the whole URL, which would take precedence.
fn find_rewritable_url<'a>(config: &'a Config, remote: &str) -> Option<&'a str> {
    let url_keys = [
        format!("remote.{remote}.url"),
        format!("remote.{remote}.pushurl"),
    ];
    let url = config.get_value(&url_keys[0])?;
    let url_count = config
        .list_section_entries(&["remote."])
        .filter(|(key, _)| url_keys.contains(key))
        .count();
    let has_rule = config
        .list_section_entries(&["url."])
        .any(|(_, prefix)| prefix == url);
    // A URL with credentials must not become an argument.
    let has_userinfo = url.starts_with("http") && url.contains('@');
    (url_count == 1 && !has_rule && !has_userinfo).then_some(url)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_remote_name_is_used_only_if_its_url_can_be_rewritten() {
        const TOKEN_URL: &str = "https://x-access-token@github.com/acme/shop.git";
        let ssh_remote = "remote.origin.url\ngit@github.com:acme/shop.git";
        let cases: [(&[&str], &str); 5] = [
            (&[ssh_remote], "origin"),
            (
                &[ssh_remote, "url.ssh://proxy/.insteadof\ngit@github.com:"],
                "origin",
            ),
            (
                &[
                    ssh_remote,
                    "url.work:acme/shop.pushinsteadof\ngit@github.com:acme/shop.git",
                ],
                TOKEN_URL,
            ),
            (
                &[ssh_remote, "remote.origin.pushurl\nwork:acme/shop"],
                TOKEN_URL,
            ),
            (
                &["remote.origin.url\nhttps://user:password@github.com/acme/shop"],
                TOKEN_URL,
            ),
        ];
        let token_remote = TokenRemote {
            host: "github.com".into(),
            repository_path: "acme/shop".into(),
            credential_file: "/cache/token".into(),
        };
        for (entries, expected_destination) in cases {
            let config = Config::parse(format!("{}\0", entries.join("\0")).as_bytes());
            let (destination, settings) = plan_connection(&config, "origin", &token_remote);
            assert_eq!(destination, expected_destination, "{entries:?}");
            assert!(!settings.concat().contains("password"), "{settings:?}");
        }
    }
}
