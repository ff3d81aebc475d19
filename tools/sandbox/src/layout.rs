//! Where a sandbox keeps its files.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use anyhow::Context;
use serde::{Deserialize, Serialize};

use crate::github::settings::Network;

const PRIVATE: &str = "github";
const MANIFEST: &str = "sandbox.json";

#[derive(Clone)]
pub struct Sandbox {
    pub root: PathBuf,
    pub manifest: Manifest,
}

/// What `up` decided. Its presence marks a directory as a sandbox.
#[derive(Clone, Serialize, Deserialize)]
pub struct Manifest {
    /// Found once, so that a wrapper which a test later puts on PATH sees only the test's own calls.
    pub git: PathBuf,
    pub socket: PathBuf,
    pub shared_account: bool,
}

impl Sandbox {
    pub fn create(root: PathBuf, manifest: Manifest) -> anyhow::Result<Self> {
        let sandbox = Self { root, manifest };
        fs::create_dir_all(sandbox.answers())?;
        fs::write(
            sandbox.private(MANIFEST),
            serde_json::to_vec(&sandbox.manifest)?,
        )?;
        Ok(sandbox)
    }

    pub fn open(root: &Path) -> anyhow::Result<Self> {
        let read = || -> anyhow::Result<Self> {
            let manifest = serde_json::from_slice(&fs::read(root.join(PRIVATE).join(MANIFEST))?)?;
            Ok(Self {
                root: root.canonicalize()?,
                manifest,
            })
        };
        read().with_context(|| format!("{} is not a sandbox", root.display()))
    }

    pub fn exists(&self) -> bool {
        self.private(MANIFEST).exists()
    }

    pub fn origin(&self) -> PathBuf {
        self.root.join("origin.git")
    }

    pub fn log(&self) -> PathBuf {
        self.root.join("requests.log")
    }

    /// A file that only the sandbox itself reads.
    pub fn private(&self, name: &str) -> PathBuf {
        self.root.join(PRIVATE).join(name)
    }

    pub fn state(&self) -> PathBuf {
        self.private("state.json")
    }

    /// The directory of git's remembered answers.
    pub fn answers(&self) -> PathBuf {
        self.private("answers")
    }

    pub fn network(&self) -> anyhow::Result<Network> {
        Ok(serde_json::from_slice(&fs::read(
            self.private("network.json"),
        )?)?)
    }

    pub fn set_network(&self, network: Network) -> anyhow::Result<()> {
        Ok(write_atomically(
            &self.private("network.json"),
            &serde_json::to_vec(&network)?,
        )?)
    }

    /// Git as the server runs it: untouched by the caller's variables, configuration and directory.
    pub fn git(&self) -> Command {
        let mut git = Command::new(&self.manifest.git);
        git.env_clear()
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
            .current_dir(&self.root);
        git.env("GIT_CONFIG_NOSYSTEM", "1")
            .env("GIT_CONFIG_GLOBAL", "/dev/null");
        git
    }
}

/// Readers see the old content or the new, never a part.
pub fn write_atomically(file: &Path, content: &[u8]) -> io::Result<()> {
    let draft = file.with_extension(format!(
        "{}-{:?}",
        std::process::id(),
        std::thread::current().id()
    ));
    fs::write(&draft, content)?;
    fs::rename(draft, file)
}
