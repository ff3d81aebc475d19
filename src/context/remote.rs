//! Finds the GitHub repository that a git remote stands for.

use crate::git::Git;
use crate::github::RepositoryAddress;
use crate::model::RemoteName;

const DEFAULT_HOST: &str = "github.com";

/// A github.com URL takes precedence over gh's `GH_REPO`, which takes precedence over the URL of any other host,
/// because that host may be a mirror or a proxy.
pub fn find_repository_address(git: &Git, remote: &RemoteName) -> Option<RepositoryAddress> {
    let urls = git.config.list_remote_urls(remote.as_str());
    let mut addresses: Vec<_> = urls
        .iter()
        .filter_map(|url| {
            RepositoryAddress::from_url_with_ssh_lookup(url, |host| git.resolve_ssh_host(host))
        })
        .collect();
    match addresses
        .iter()
        .position(|address| address.host == DEFAULT_HOST)
    {
        Some(index) => Some(addresses.swap_remove(index)),
        None => read_environment_address().or_else(|| addresses.into_iter().next()),
    }
}

fn read_environment_address() -> Option<RepositoryAddress> {
    let slug = std::env::var("GH_REPO").ok()?;
    let host = std::env::var("GH_HOST").unwrap_or_else(|_| DEFAULT_HOST.into());
    RepositoryAddress::from_slug(&slug, &host)
}
