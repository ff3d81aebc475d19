//! Identifies the GitHub repository of a git remote.

use std::fmt;
use std::net::IpAddr;

pub const GITHUB_HOST: &str = "github.com";
/// Substrings of hosts that are certainly not GitHub. Any other host may be an Enterprise Server.
const OTHER_FORGES: [&str; 6] = [
    "gitlab",
    "bitbucket",
    "codeberg",
    "gitea",
    "dev.azure.com",
    "sr.ht",
];

#[derive(Clone, Debug, PartialEq)]
pub struct RepositoryAddress {
    pub host: String,
    pub owner: String,
    pub name: String,
}

impl RepositoryAddress {
    pub fn is_on_github_com(&self) -> bool {
        self.host == GITHUB_HOST
    }

    /// Parses `https://HOST/OWNER/NAME`, `ssh://git@HOST/OWNER/NAME` and `git@HOST:OWNER/NAME`.
    pub fn from_url(url: &str) -> Option<Self> {
        Self::from_url_with_ssh_lookup(url, |_| None)
    }

    /// `resolve_ssh_host` returns the host name behind an ssh alias. It is not called for github.com itself.
    pub fn from_url_with_ssh_lookup(
        url: &str,
        resolve_ssh_host: impl FnOnce(&str) -> Option<String>,
    ) -> Option<Self> {
        let git_url = gix_url::parse(url).ok()?;
        if git_url.scheme == gix_url::Scheme::File {
            return None;
        }
        // ssh matches an alias case-sensitively.
        let url_host = git_url.host().filter(|host| is_valid_host(host))?;
        let mut host = url_host.to_ascii_lowercase();
        if git_url.scheme == gix_url::Scheme::Ssh
            && !is_public_host(&host)
            && let Some(ssh_host) = resolve_ssh_host(url_host)
            && !is_ssh_endpoint(&ssh_host, &host)
        {
            host = ssh_host;
        }
        if is_public_host(&host) {
            host = GITHUB_HOST.into();
        }
        if OTHER_FORGES.iter().any(|forge| host.contains(forge)) {
            return None;
        }
        let path = str::from_utf8(&git_url.path).ok()?;
        Self::from_host_and_path(&host, path.trim_matches('/').trim_suffix(".git"))
    }

    /// Parses gh's `[HOST/]OWNER/NAME`.
    pub fn from_slug(slug: &str, default_host: &str) -> Option<Self> {
        if let Some(address) = Self::from_host_and_path(default_host, slug) {
            return Some(address);
        }
        let (host, path) = slug.split_once('/')?;
        Self::from_host_and_path(host, path)
    }

    fn from_host_and_path(host: &str, path: &str) -> Option<Self> {
        let (owner, name) = path.split_once('/')?;
        if !is_valid_host(host) || ![owner, name].into_iter().all(is_valid_component) {
            return None;
        }
        Some(Self {
            host: host.into(),
            owner: owner.into(),
            name: name.into(),
        })
    }
}

impl fmt::Display for RepositoryAddress {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}/{}", self.host, self.owner, self.name)
    }
}

/// Includes `ssh.github.com`.
fn is_public_host(host: &str) -> bool {
    host == GITHUB_HOST || host.ends_with(".github.com")
}

/// Whether `ssh_host` is an IP address or a subdomain that serves only ssh, while `url_host` serves the API.
fn is_ssh_endpoint(ssh_host: &str, url_host: &str) -> bool {
    ssh_host.parse::<IpAddr>().is_ok()
        || (url_host.contains('.') && ssh_host.ends_with(&format!(".{url_host}")))
}

/// A leading `-` would make `host` an option of ssh or gh.
fn is_valid_host(host: &str) -> bool {
    !host.starts_with('-') && is_valid_component(host)
}

fn is_valid_component(component: &str) -> bool {
    let is_allowed =
        |character: char| character.is_ascii_alphanumeric() || "-_.".contains(character);
    !matches!(component, "" | "." | "..") && component.chars().all(is_allowed)
}

#[cfg(test)]
mod tests {
    use super::RepositoryAddress;

    #[test]
    fn remote_urls_are_parsed() {
        let cases = [
            (
                "https://github.com/acme/shop.git",
                Some("github.com/acme/shop"),
            ),
            (
                "https://user:p%40ss@GitHub.com:443/acme/shop/",
                Some("github.com/acme/shop"),
            ),
            (
                "https://token:@github.com/acme/shop",
                Some("github.com/acme/shop"),
            ),
            (
                "ssh://git@ssh.github.com:443/acme/shop.git",
                Some("github.com/acme/shop"),
            ),
            (
                "git://github.com/acme/shop.js.git",
                Some("github.com/acme/shop.js"),
            ),
            (
                "git@github.com-work:acme/shop.git",
                Some("github.com/acme/shop"),
            ),
            ("github_work:/acme/shop", Some("github.com/acme/shop")),
            ("git@github.com:007/shop.git", Some("github.com/007/shop")),
            (
                "git@git.example.com:acme/shop",
                Some("git.example.com/acme/shop"),
            ),
            ("git@Work:acme/shop", Some("github.com/acme/shop")),
            ("https://Work/acme/shop", Some("work/acme/shop")),
            ("git@github:acme/shop", Some("github.example.com/acme/shop")),
            (
                "git@a.example.com:acme/shop",
                Some("a.example.com/acme/shop"),
            ),
            (
                "git@b.example.com:acme/shop",
                Some("b.example.com/acme/shop"),
            ),
            ("git@personal:acme/shop", None),
            ("git@gitlab.com:acme/shop.git", None),
            ("https://github.com/acme/shop/issues", None),
            ("file://host/acme/shop", None),
            ("/srv/git:acme/shop", None),
            ("acme/shop", None),
        ];
        let resolve_ssh_host = |alias: &str| {
            let host_name = match alias {
                "github.com-work" | "github_work" => "github.com",
                "Work" => "ssh.github.com",
                "github" => "github.example.com",
                "a.example.com" => "ssh.a.example.com",
                "b.example.com" => "192.0.2.1",
                "personal" => "gitlab.com",
                _ => return None,
            };
            Some(host_name.to_owned())
        };
        for (url, expected_address) in cases {
            let address = RepositoryAddress::from_url_with_ssh_lookup(url, resolve_ssh_host)
                .map(|address| address.to_string());
            assert_eq!(address.as_deref(), expected_address, "{url}");
        }
    }
}
