//! Recognizes files that are in a change by accident, from their paths and contents alone.

use std::collections::BTreeSet;

/// No project uses these names for source directories, unlike `target` or `build`.
const GENERATED_DIRECTORY_NAMES: [&str; 18] = [
    "node_modules",
    ".venv",
    "__pycache__",
    ".tox",
    ".nox",
    ".pytest_cache",
    ".mypy_cache",
    ".ruff_cache",
    ".gradle",
    ".next",
    ".nuxt",
    ".turbo",
    ".parcel-cache",
    ".nyc_output",
    ".svelte-kit",
    ".terraform",
    ".ipynb_checkpoints",
    "htmlcov",
];
/// A tool writes one of these files at the top of its output directory.
const OUTPUT_MARKER_NAMES: [&str; 6] = [
    "CACHEDIR.TAG",
    "pyvenv.cfg",
    "CMakeCache.txt",
    ".rustc_info.json",
    ".ninja_log",
    "project.assets.json",
];
const BUILD_OUTPUT_NAMES: [&str; 10] = [
    ".DS_Store",
    "Thumbs.db",
    ".eslintcache",
    ".coverage",
    "lcov.info",
    "coverage-final.json",
    "nohup.out",
    "dump.rdb",
    "npm-debug.log",
    "yarn-error.log",
];
const BUILD_OUTPUT_SUFFIXES: [&str; 15] = [
    ".o",
    ".pyc",
    ".pyo",
    ".class",
    ".rlib",
    ".rmeta",
    ".gcda",
    ".gcno",
    ".profraw",
    ".tsbuildinfo",
    ".hprof",
    ".swp",
    ".save",
    ".bak",
    "~",
];
/// ELF, and 64-bit Mach-O.
const EXECUTABLE_SIGNATURES: [&[u8]; 2] = [b"\x7fELF", b"\xcf\xfa\xed\xfe"];
/// `git mergetool` names its temporary files `NAME_LOCAL_PID.EXTENSION`.
const MERGE_TOOL_INFIXES: [&str; 4] = ["_BACKUP_", "_BASE_", "_LOCAL_", "_REMOTE_"];

/// The directories in which a change adds a tool's marker file.
pub struct MarkedDirectories<'a>(BTreeSet<&'a str>);

impl<'a> MarkedDirectories<'a> {
    pub fn from_paths(paths: impl IntoIterator<Item = &'a str>) -> Self {
        let directories = paths
            .into_iter()
            .filter_map(|path| path.rsplit_once('/'))
            .filter(|(_, file_name)| OUTPUT_MARKER_NAMES.contains(file_name))
            .map(|(directory, _)| directory);
        Self(directories.collect())
    }

    /// Returns the outermost prefix of `path` that is marked or has the name of a generated directory.
    pub fn find_generated_directory<'p>(&self, path: &'p str) -> Option<&'p str> {
        let ancestors = path.match_indices('/').map(|(offset, _)| &path[..offset]);
        ancestors.chain([path]).find(|prefix| {
            let name = get_file_name(prefix);
            self.0.contains(prefix)
                || GENERATED_DIRECTORY_NAMES.contains(&name)
                || name.ends_with(".egg-info")
        })
    }
}

pub fn is_build_output(path: &str) -> bool {
    let file_name = get_file_name(path);
    let is_emacs_auto_save = file_name.starts_with('#') && file_name.ends_with('#');
    let is_emacs_lock = file_name.starts_with(".#");
    let is_apple_double = file_name.starts_with("._");
    is_emacs_auto_save
        || is_apple_double
        || is_emacs_lock
        || BUILD_OUTPUT_NAMES.contains(&file_name)
        || OUTPUT_MARKER_NAMES.contains(&file_name)
        || BUILD_OUTPUT_SUFFIXES
            .iter()
            .any(|suffix| file_name.ends_with(suffix))
}

/// Whether `content`, the start of a file, is that of a compiled program or library.
pub fn is_compiled_binary(content: &[u8]) -> bool {
    EXECUTABLE_SIGNATURES
        .iter()
        .any(|signature| content.starts_with(signature))
}

pub fn is_git_bundle(first_line: &[u8]) -> bool {
    matches!(first_line, b"# v2 git bundle" | b"# v3 git bundle")
}

/// Lists the directories in which `paths` has both `HEAD` and a file under `objects`.
pub fn list_git_directories<'a>(paths: &[&'a str]) -> impl Iterator<Item = &'a str> {
    let object_parents: BTreeSet<_> = paths
        .iter()
        .filter_map(|path| Some(path.rsplit_once("/objects/")?.0))
        .collect();
    paths
        .iter()
        .filter_map(|path| path.strip_suffix("/HEAD"))
        .filter(move |directory| object_parents.contains(directory))
}

pub fn is_patch_leftover(path: &str) -> bool {
    const MIN_PROCESS_ID_DIGITS: usize = 3;
    let file_name = get_file_name(path);
    let is_merge_tool_file = MERGE_TOOL_INFIXES
        .iter()
        .filter_map(|infix| file_name.rsplit_once(infix))
        .filter_map(|(_, suffix)| suffix.split('.').next())
        .any(|process_id| {
            process_id.len() >= MIN_PROCESS_ID_DIGITS
                && process_id.bytes().all(|byte| byte.is_ascii_digit())
        });
    is_merge_tool_file || file_name.ends_with(".orig") || file_name.ends_with(".rej")
}

/// Whether the symbolic link at `path` may resolve to something other than the repository's files. A `..` after a
/// name counts, because that name may itself be a link.
pub fn is_external_link(path: &str, target: &[u8]) -> bool {
    let components: Vec<_> = target
        .split(|&byte| byte == b'/')
        .filter(|component| !matches!(component, [] | [b'.']))
        .collect();
    let parent_count = components
        .iter()
        .take_while(|&&component| component == b"..")
        .count();
    target.starts_with(b"/")
        || parent_count > path.matches('/').count()
        || components[parent_count..]
            .iter()
            .any(|&component| component == b".." || component.eq_ignore_ascii_case(b".git"))
}

fn get_file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
