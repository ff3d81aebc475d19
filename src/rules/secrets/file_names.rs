//! Names of files that usually contain credentials or a person's private data.

use std::path::Path;

use super::patterns::redact_tokens;

const SECRET_FILE_NAMES: [&str; 27] = [
    ".env",
    ".dev.vars",
    "master.key",
    "cookies.txt",
    ".bash_history",
    ".zsh_history",
    ".python_history",
    ".psql_history",
    ".mysql_history",
    ".aider.chat.history.md",
    ".aider.input.history",
    "CLAUDE.local.md",
    ".netrc",
    "_netrc",
    ".pgpass",
    ".my.cnf",
    ".mylogin.cnf",
    ".pypirc",
    ".git-credentials",
    "id_rsa",
    "id_dsa",
    "id_ecdsa",
    "id_ed25519",
    "prod.env",
    "production.env",
    "secret.env",
    "secrets.env",
];
/// Files and directories, at any depth.
const SECRET_PATHS: [&str; 3] = [
    ".aws/credentials",
    ".claude/settings.local.json",
    "playwright/.auth",
];
const NAME_SEPARATORS: [char; 4] = ['.', '-', '_', ' '];
const SECRET_SUFFIXES: [&str; 6] = [
    ".p12",
    ".pfx",
    ".jks",
    ".keystore",
    ".tfstate",
    ".tfstate.backup",
];
/// A `.env.*` file with one of these name segments is a sample, test data or source code.
const PUBLIC_NAME_SEGMENTS: [&str; 9] = [
    "example", "sample", "template", "dist", "defaults", "schema", "test", "js", "ts",
];
/// Android's debug keystore has a published password.
const PUBLIC_KEYSTORE_NAME: &str = "debug.keystore";

/// Whether the ignored file or directory at `path` is named as private, as `config/local.yml` is. Other ignored files
/// are mostly generated, and copying those into a fixture or a document is ordinary work.
pub fn has_private_name(path: &str) -> bool {
    const PRIVATE_NAME_SEGMENTS: [&str; 9] = [
        "local",
        "private",
        "secret",
        "secrets",
        "credential",
        "credentials",
        "envrc",
        "npmrc",
        "tfvars",
    ];
    let file_name = path.rsplit('/').next().unwrap_or(path).to_ascii_lowercase();
    is_secret_file(path)
        || file_name.ends_with(".env")
        || file_name
            .split(NAME_SEPARATORS)
            .any(|segment| PRIVATE_NAME_SEGMENTS.contains(&segment))
}

/// Whether the file name of `path` is one that usually contains credentials, or `path` itself has a token.
pub fn is_secret_file(path: &str) -> bool {
    if redact_tokens(path) != path {
        return true;
    }
    let file_name = path.rsplit('/').next().unwrap_or(path);
    let env_suffix = file_name.strip_prefix(".env");
    if let Some(variant) = env_suffix.and_then(|suffix| suffix.strip_prefix(NAME_SEPARATORS)) {
        let is_local_override = variant == "test.local";
        return is_local_override
            || !variant
                .split('.')
                .chain(variant.rsplit(NAME_SEPARATORS).next())
                .any(|segment| PUBLIC_NAME_SEGMENTS.contains(&segment));
    }
    let has_secret_suffix = SECRET_SUFFIXES
        .iter()
        .any(|suffix| file_name.ends_with(suffix));
    let mut ancestors = Path::new(path).ancestors();
    SECRET_FILE_NAMES.contains(&file_name)
        || ancestors.any(|ancestor| SECRET_PATHS.iter().any(|suffix| ancestor.ends_with(suffix)))
        || (has_secret_suffix && file_name != PUBLIC_KEYSTORE_NAME)
}
