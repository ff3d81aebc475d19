//! The App's installation token, in a private file that concurrent commands share.

use std::fs::{DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};

use camino::{Utf8Path, Utf8PathBuf};
use fs2::FileExt;
use jiff::Timestamp;

use super::installation::App;
use crate::messages::Result;
use crate::runner::atomic_file::{FileMode, write_file_atomically};

/// GitHub's tokens last an hour. The limit applies if the local clock is behind GitHub's.
const MAX_LIFETIME_SECONDS: i64 = 3600;

pub struct TokenCache {
    pub app: App,
    /// In the format of `git credential`, with one more attribute: `renew_at`, in seconds since the epoch.
    pub credential_file: Utf8PathBuf,
    /// Locked while a token is created.
    lock_path: Utf8PathBuf,
}

impl TokenCache {
    /// Uses the user's cache directory. An agent's sandbox may allow writes only to the repository, and then it uses
    /// `state_directory`.
    pub fn open(app: App, state_directory: &Utf8Path) -> Result<Self> {
        let file_name = app.compute_digest();
        let create_lock_file = |directory: Utf8PathBuf| -> io::Result<Utf8PathBuf> {
            DirBuilder::new()
                .recursive(true)
                .mode(0o700)
                .create(&directory)?;
            let lock_path = directory.join(format!("{file_name}.lock"));
            open_lock_file(&lock_path)?;
            Ok(lock_path)
        };
        let lock_path =
            match find_cache_home().map(|home| create_lock_file(home.join("workflow/tokens"))) {
                Some(Ok(lock_path)) => lock_path,
                _ => {
                    let user_id = rustix::process::getuid().as_raw();
                    create_lock_file(state_directory.join(format!("tokens.{user_id}")))?
                }
            };
        Ok(Self {
            app,
            credential_file: lock_path.with_extension("token"),
            lock_path,
        })
    }

    /// Returns a token with at least half of its lifetime left, which outlasts the longest fetch or push.
    /// A cached token that equals `rejected_token` is replaced.
    pub fn get_token(&self, rejected_token: Option<&str>) -> Result<String> {
        let read_usable_token = || {
            self.read_fresh_token()
                .filter(|token| rejected_token != Some(token.as_str()))
        };
        if let Some(token) = read_usable_token() {
            return Ok(token);
        }
        // Closing the file releases the lock. The requests' timeouts limit how long it is held.
        let lock_file = open_lock_file(&self.lock_path)?;
        FileExt::lock_exclusive(&lock_file)?;
        // A concurrent command may have created one meanwhile.
        if let Some(token) = read_usable_token() {
            return Ok(token);
        }
        let issued = self.app.create_token()?;
        let now = Timestamp::now().as_second();
        let lifetime_seconds = (issued.expires_at.as_second() - now).min(MAX_LIFETIME_SECONDS);
        let renew_at = now + lifetime_seconds / 2;
        let content = format!("password={}\nrenew_at={renew_at}\n", issued.token);
        write_file_atomically(&self.credential_file, content.as_bytes(), FileMode::Private)?;
        Ok(issued.token)
    }

    fn read_fresh_token(&self) -> Option<String> {
        let content = std::fs::read_to_string(&self.credential_file).ok()?;
        let (token, renew_at) = content
            .strip_prefix("password=")?
            .split_once("\nrenew_at=")?;
        let renew_at: i64 = renew_at.trim_end().parse().ok()?;
        (Timestamp::now().as_second() < renew_at).then(|| token.to_owned())
    }
}

fn open_lock_file(path: &Utf8Path) -> io::Result<File> {
    File::options()
        .create(true)
        .append(true)
        .mode(0o600)
        .open(path)
}

fn find_cache_home() -> Option<Utf8PathBuf> {
    let configured_home = std::env::var("XDG_CACHE_HOME").ok().map(Utf8PathBuf::from);
    configured_home
        .filter(|path| path.is_absolute())
        .or_else(|| Utf8PathBuf::try_from(std::env::home_dir()?.join(".cache")).ok())
        .filter(|path| path.is_absolute())
}
