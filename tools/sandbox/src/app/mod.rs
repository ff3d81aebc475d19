//! The registration of the App `agent`: its key, its installation, and the tokens that it issues.
//!
//! The registration is stored apart from the model, and tokens are signed instead of stored, so that issuing a token
//! changes nothing that `state` prints.

pub mod credentials;
mod permissions;
pub mod remote_helper;

use std::fs;
use std::io::{ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use anyhow::Context;
use clap::Args;
use rsa::pkcs1::{EncodeRsaPrivateKey, EncodeRsaPublicKey, LineEnding};
use serde::{Deserialize, Serialize};

use crate::layout::{Sandbox, write_atomically};
use permissions::{Access, Permissions};

const APP_ID: u64 = 1_234_567;
const KEY_BITS: usize = 2048;
const REGISTRATION_FILE: &str = "app.json";

#[derive(Args)]
pub struct Registration {
    /// Where to write the private key. It replaces the App's previous key, and revokes its tokens
    key_file: PathBuf,
    /// How long an installation token is valid
    #[arg(long, value_name = "SECONDS", default_value_t = 3600)]
    token_lifetime: u32,
    /// Change one permission; ACCESS is none, read or write
    #[arg(long = "permission", value_name = "NAME=ACCESS", value_parser = permissions::parse_assignment)]
    permissions: Vec<(String, Access)>,
    /// Do not install the App on the repository
    #[arg(long)]
    uninstalled: bool,
}

#[derive(Serialize, Deserialize)]
struct App {
    public_key: String,
    token_lifetime_seconds: u32,
    permissions: Permissions,
    is_installed: bool,
}

impl Registration {
    /// Returns the App's id.
    pub fn register_app(self, sandbox: &Sandbox) -> anyhow::Result<u64> {
        let private_key = rsa::PrivateKey::new(&mut getrandom::SysRng, KEY_BITS)?;
        fs::OpenOptions::new()
            .create(true)
            .write(true)
            .truncate(true)
            .mode(0o600)
            .open(&self.key_file)
            .with_context(|| format!("cannot write {}", self.key_file.display()))?
            .write_all(private_key.to_pkcs1_pem(LineEnding::LF)?.as_bytes())?;
        let mut permissions = permissions::list_default_permissions();
        permissions.extend(self.permissions);
        permissions.retain(|_, access| *access != Access::None);
        let app = App {
            public_key: private_key.to_public_key().to_pkcs1_pem(LineEnding::LF)?,
            token_lifetime_seconds: self.token_lifetime,
            permissions,
            is_installed: !self.uninstalled,
        };
        remote_helper::install_remote_helper(sandbox)?;
        write_atomically(
            &sandbox.private(REGISTRATION_FILE),
            &serde_json::to_vec(&app)?,
        )?;
        Ok(APP_ID)
    }
}

impl App {
    /// Returns `None` if no App is registered.
    fn load_registration(sandbox: &Sandbox) -> anyhow::Result<Option<Self>> {
        match fs::read(sandbox.private(REGISTRATION_FILE)) {
            Ok(content) => Ok(Some(serde_json::from_slice(&content)?)),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error.into()),
        }
    }
}
