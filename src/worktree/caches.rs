//! Decides whether a path is a cache: output that a tool regenerates, which may be deleted and must
//! not be published. A name alone is no evidence, since `app/target` may be a source package.

use std::io::Read;
use std::path::Path;

use camino::Utf8Path;

use crate::model::policy::Policy;

/// The first bytes of a `CACHEDIR.TAG`, from <https://bford.info/cachedir/>.
const CACHE_TAG_SIGNATURE: &[u8] = b"Signature: 8a477f597d28d172789f06886806bc55";
const DS_STORE_SIGNATURE: &[u8] = b"\0\0\0\x01Bud1";

/// The top-level entries of a Python virtual environment. `src` is absent on purpose: pip clones
/// editable packages there.
const VIRTUAL_ENVIRONMENT_ENTRIES: [&str; 11] = [
    "pyvenv.cfg",
    "bin",
    "etc",
    "include",
    "lib",
    "lib64",
    "man",
    "share",
    ".gitignore",
    ".lock",
    "CACHEDIR.TAG",
];

/// Extensions of the files that CPython and Numba write to `__pycache__`.
const BYTECODE_EXTENSIONS: [&str; 4] = ["pyc", "pyo", "nbi", "nbc"];

/// A directory that a tool owns if one of the tool's files is beside it or in it.
struct ToolDirectory {
    names: &'static [&'static str],
    /// Files in the parent directory.
    manifests: &'static [&'static str],
    /// Files that the tool writes in the directory.
    markers: &'static [&'static str],
}

const TOOL_DIRECTORIES: [ToolDirectory; 6] = [
    ToolDirectory {
        names: &["node_modules"],
        manifests: &["package.json", "deno.json"],
        markers: &[
            ".package-lock.json",
            ".modules.yaml",
            ".yarn-integrity",
            ".yarn-state.yml",
        ],
    },
    ToolDirectory {
        names: &[
            ".next",
            ".nuxt",
            ".nyc_output",
            ".parcel-cache",
            ".svelte-kit",
            ".turbo",
        ],
        manifests: &["package.json"],
        markers: &[],
    },
    ToolDirectory {
        names: &["target"],
        manifests: &["Cargo.toml", "pom.xml", "build.sbt", "project.clj"],
        markers: &[".rustc_info.json"],
    },
    ToolDirectory {
        names: &[".gradle"],
        manifests: &[
            "build.gradle",
            "build.gradle.kts",
            "settings.gradle",
            "settings.gradle.kts",
        ],
        markers: &[],
    },
    ToolDirectory {
        names: &[".tox"],
        manifests: &["tox.ini", "tox.toml", "pyproject.toml", "setup.cfg"],
        markers: &[],
    },
    ToolDirectory {
        names: &[".nox"],
        manifests: &["noxfile.py"],
        markers: &[],
    },
];

/// Returns the outermost cache that is `path` or contains it. Both paths are relative to
/// `checkout_path`. Evidence that cannot be read counts as absent.
pub fn find_enclosing_cache<'a>(
    policy: &Policy,
    checkout_path: &Utf8Path,
    path: &'a Path,
) -> Option<&'a Path> {
    // `as_path` removes the trailing slash with which git lists a directory.
    let ancestors = path.components().as_path().ancestors();
    ancestors
        .filter(|ancestor| !ancestor.as_os_str().is_empty())
        .filter(|ancestor| {
            policy.worktree.caches.is_match(&ancestor.to_string_lossy())
                || is_generated_by_tool(&checkout_path.as_std_path().join(ancestor))
        })
        .last()
}

fn is_generated_by_tool(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default();
    if name == ".DS_Store" {
        return has_signature(path, DS_STORE_SIGNATURE);
    }
    if name == ".eslintcache" {
        return has_signature(path, b"[");
    }
    if !path.is_dir() {
        return false;
    }
    // This precedes the tag, which uv also writes when it makes a source directory an environment.
    if path.join("pyvenv.cfg").is_file() {
        return has_only_entries(path, |entry| {
            VIRTUAL_ENVIRONMENT_ENTRIES
                .iter()
                .any(|name| entry == *name)
        });
    }
    if has_signature(&path.join("CACHEDIR.TAG"), CACHE_TAG_SIGNATURE) {
        return true;
    }
    if name == "__pycache__" {
        return has_only_entries(path, |entry| {
            let extension = entry.extension().unwrap_or_default();
            BYTECODE_EXTENSIONS.iter().any(|known| extension == *known)
        });
    }
    TOOL_DIRECTORIES
        .iter()
        .filter(|tool| tool.names.iter().any(|known| name == *known))
        .any(|tool| {
            let manifests = tool.manifests.iter().map(|file| path.with_file_name(file));
            let markers = tool.markers.iter().map(|file| path.join(file));
            manifests.chain(markers).any(|file| file.is_file())
        })
}

/// Whether `path` is a regular file that starts with `signature`.
fn has_signature(path: &Path, signature: &[u8]) -> bool {
    let mut prefix = vec![0; signature.len()];
    // Opening a FIFO would block.
    path.is_file()
        && std::fs::File::open(path).is_ok_and(|mut file| file.read_exact(&mut prefix).is_ok())
        && prefix == signature
}

/// Whether `directory` is readable and `is_expected` accepts the name of each entry.
fn has_only_entries(directory: &Path, is_expected: impl Fn(&Path) -> bool) -> bool {
    directory.read_dir().is_ok_and(|mut entries| {
        entries.all(|entry| entry.is_ok_and(|entry| is_expected(entry.file_name().as_ref())))
    })
}
