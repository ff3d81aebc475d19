//! Settings and variables that are valid, and change what git and gh print or do. With `SOAK_NONDEFAULT_CONFIG` set, every
//! scenario's `workflow` runs under them. The tests' own calls to git and gh use the defaults.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

/// The sandbox's and the clone's own configuration override it.
const GIT_CONFIG: &str = include_str!("nondefault.gitconfig");
const SIGNER: &str =
    "#!/bin/sh\ncat >/dev/null\nprintf '\\n[GNUPG:] SIG_CREATED \\n' >&2\necho 'a signature'\n";
const LOCALE: &str = "ko_KR.UTF-8";

pub fn is_enabled_globally() -> bool {
    std::env::var_os("SOAK_NONDEFAULT_CONFIG").is_some()
}

pub fn write_config_files(sandbox: &Path) {
    let directory = sandbox.join("nondefault_config");
    std::fs::create_dir_all(directory.join("locales")).unwrap();
    std::fs::write(
        directory.join("gitconfig"),
        GIT_CONFIG.replace("@DIR@", directory.to_str().unwrap()),
    )
    .unwrap();
    std::fs::write(directory.join("order"), "*.txt\n*.py\n").unwrap();
    std::fs::write(directory.join("signer"), SIGNER).unwrap();
    std::fs::set_permissions(directory.join("signer"), PermissionsExt::from_mode(0o755)).unwrap();
    // Few machines have the Korean locale built. Under its name, any locale selects git's Korean messages.
    symlink(
        "/usr/lib/locale/C.utf8",
        directory.join("locales").join(LOCALE),
    )
    .unwrap();
}

pub fn list_variables(sandbox: &Path) -> Vec<(&'static str, String)> {
    let path = |name: &str| sandbox.join(name).display().to_string();
    let plain = [
        ("GIT_CONFIG_NOSYSTEM", "0"),
        ("LANG", LOCALE),
        ("LANGUAGE", "ko"),
        ("WORKFLOW_LANG", "en"),
        ("TZ", "Asia/Seoul"),
        ("COLUMNS", "20"),
        ("CLICOLOR_FORCE", "1"),
        ("GH_FORCE_TTY", "100%"),
        ("GH_DEBUG", "api"),
        ("GH_PAGER", "false"),
        ("PAGER", "false"),
        ("GIT_PAGER", "false"),
        ("EDITOR", "false"),
        ("GIT_EDITOR", "false"),
        ("GIT_EXTERNAL_DIFF", "false"),
        ("GIT_DIFF_OPTS", "--unified=9"),
        ("GIT_ICASE_PATHSPECS", "1"),
        ("GIT_NOTES_REF", "refs/notes/elsewhere"),
        ("GIT_NAMESPACE", "elsewhere"),
        ("GIT_PREFIX", "src/"),
    ];
    let paths = [
        ("GIT_CONFIG_SYSTEM", path("nondefault_config/gitconfig")),
        ("LOCPATH", path("nondefault_config/locales")),
        // As a hook or an alias in the main checkout would leave them.
        ("GIT_DIR", path("repo/.git")),
        ("GIT_WORK_TREE", path("repo")),
        ("GIT_INDEX_FILE", path("repo/.git/index")),
    ];
    plain
        .into_iter()
        .map(|(name, value)| (name, value.into()))
        .chain(paths)
        .collect()
}
