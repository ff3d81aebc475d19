//! Finds this clone's private content in a change: the credentials of its environment and of its private files, and
//! copies of those files.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use walkdir::WalkDir;

use super::change::TreeChange;
use crate::messages::Result;
use crate::model::changed_file::FileStatus;
use crate::model::check::Finding;
use crate::model::policy::GuardsConfig;
use crate::model::text::decode_text;
use crate::rules::guards::{self, PrivateSource};
use crate::rules::secrets;
use crate::worktree::included_files::IncludedFiles;
use crate::worktree::state::Worktree;

/// Smaller files are often equal by coincidence, as `{}` is.
const MIN_PRIVATE_FILE_BYTES: u64 = 16;
/// A larger file is not a configuration file.
const MAX_PRIVATE_FILE_BYTES: u64 = 64 * 1024;
const MAX_ENTRIES_PER_DIRECTORY: usize = 100;

#[derive(Clone)]
struct Origin {
    source: PrivateSource,
    /// A file that was last written before this time is the sample that `source` was made from. It is `None` for a
    /// distinctive credential, since an editor that replaces `source` makes every earlier copy look like its sample.
    creation_time: Option<SystemTime>,
}

struct Credential {
    origin: Origin,
    /// The first added line of each path that has the credential.
    line_numbers_by_path: BTreeMap<String, u32>,
}

#[derive(Default)]
pub(super) struct PrivateContentScanner {
    credentials_by_value: BTreeMap<String, Credential>,
    private_files: Vec<(Vec<u8>, Origin)>,
}

impl PrivateContentScanner {
    pub fn load(worktree: &Worktree<'_>, change: &TreeChange<'_>) -> Result<Self> {
        let mut scanner = Self::default();
        let build_origin = |source| Origin {
            source,
            creation_time: None,
        };
        let included_files = IncludedFiles::load(worktree.context)?;
        for (value, path) in included_files.read_credentials(worktree.get_path())? {
            scanner.add_credential(
                &value,
                build_origin(PrivateSource::IncludedFile(path.to_owned())),
            );
        }
        for (name, value) in std::env::vars_os() {
            let name = name.to_string_lossy();
            for value in secrets::list_variable_credentials(&name, &value.to_string_lossy()) {
                scanner.add_credential(
                    value,
                    build_origin(PrivateSource::Variable(name.to_string())),
                );
            }
        }
        let ignored_paths = worktree.scan.list_ignored_paths()?;
        for path in list_private_paths(worktree, &ignored_paths) {
            let entries = WalkDir::new(path).into_iter().flatten();
            for entry in entries.take(MAX_ENTRIES_PER_DIRECTORY) {
                scanner.add_private_file(worktree, entry.path());
            }
        }
        scanner.add_copy_sources(worktree, change, &ignored_paths);
        Ok(scanner)
    }

    /// Adds those of `ignored_paths` that assign a password and have the size of a file that `change` adds.
    fn add_copy_sources(
        &mut self,
        worktree: &Worktree<'_>,
        change: &TreeChange<'_>,
        ignored_paths: &[PathBuf],
    ) {
        let root = worktree.get_path().as_std_path();
        let find_size = |path: &Path| {
            let metadata = root.join(path).metadata().ok()?;
            (metadata.is_file() && metadata.len() <= MAX_PRIVATE_FILE_BYTES)
                .then_some(metadata.len())
        };
        let added_sizes: HashSet<_> = change
            .files
            .iter()
            .filter(|file| file.status == FileStatus::Added)
            .filter_map(|file| find_size(Path::new(&file.path)))
            .collect();
        if added_sizes.is_empty() {
            return;
        }
        for path in ignored_paths {
            if find_size(path).is_some_and(|size_bytes| added_sizes.contains(&size_bytes))
                && let Ok(content) = std::fs::read(root.join(path))
                && decode_text(&content)
                    .is_some_and(|text| secrets::has_distinctive_credential(&text))
            {
                let origin = Origin {
                    source: PrivateSource::IgnoredFile(path.display().to_string()),
                    creation_time: None,
                };
                // `find_copied_file` returns the first match, which must not be one that exempts a sample.
                self.private_files.insert(0, (content, origin));
            }
        }
    }

    fn add_credential(&mut self, value: &str, origin: Origin) {
        let credential = Credential {
            origin,
            line_numbers_by_path: BTreeMap::new(),
        };
        self.credentials_by_value
            .entry(value.to_owned())
            .or_insert(credential);
    }

    /// Skips a file that cannot be read, since it cannot have been copied either.
    fn add_private_file(&mut self, worktree: &Worktree<'_>, path: &Path) {
        if let Ok(metadata) = path.metadata()
            && metadata.is_file()
            && (MIN_PRIVATE_FILE_BYTES..=MAX_PRIVATE_FILE_BYTES).contains(&metadata.len())
            && let Ok(content) = std::fs::read(path)
            && !decode_text(&content).is_some_and(|text| secrets::has_only_placeholders(&text))
        {
            let displayed_path = path.strip_prefix(worktree.get_path()).unwrap_or(path);
            let origin = Origin {
                source: PrivateSource::IgnoredFile(displayed_path.display().to_string()),
                creation_time: metadata
                    .created()
                    .into_iter()
                    .chain(metadata.modified())
                    .min(),
            };
            for value in
                secrets::list_assigned_credentials(&decode_text(&content).unwrap_or_default())
            {
                let mut origin = origin.clone();
                if secrets::is_distinctive_password(value) {
                    origin.creation_time = None;
                }
                self.add_credential(value, origin);
            }
            self.private_files.push((content, origin));
        }
    }

    pub fn scan_line(&mut self, path: &str, line_number: u32, line: &[u8]) {
        if self.credentials_by_value.is_empty() {
            return;
        }
        let line = String::from_utf8_lossy(line);
        for (value, credential) in &mut self.credentials_by_value {
            if line.contains(value) {
                credential
                    .line_numbers_by_path
                    .entry(path.to_owned())
                    .or_insert(line_number);
            }
        }
    }

    /// Every added line of `change` must have been scanned. What the base has is public: a private file often keeps the
    /// default values of a tracked sample.
    pub fn find_violations(
        &self,
        worktree: &Worktree<'_>,
        config: &GuardsConfig,
        change: &TreeChange<'_>,
    ) -> Result<Vec<Finding>> {
        let check_path = |path: &str, line_number, origin: &Origin| {
            let metadata = worktree.get_path().join(path).symlink_metadata();
            let is_sample = metadata
                .and_then(|metadata| metadata.modified())
                .is_ok_and(|time| {
                    origin
                        .creation_time
                        .is_some_and(|creation_time| time < creation_time)
                });
            let language = worktree.context.get_language();
            guards::check_private_content(config, path, line_number, &origin.source, language)
                .filter(|_| !is_sample)
        };
        let mut findings = Vec::new();
        for (value, credential) in &self.credentials_by_value {
            let locations = &credential.line_numbers_by_path;
            if !locations.is_empty() && !change.objects.has_text_in_tree(change.base, value)? {
                findings.extend(locations.iter().filter_map(|(path, &line_number)| {
                    check_path(path, Some(line_number), &credential.origin)
                }));
            }
        }
        for file in change
            .files
            .iter()
            .filter(|file| file.status != FileStatus::Deleted)
        {
            if let Some(origin) =
                self.find_copied_file(worktree.get_path().join(&file.path).as_ref())?
                && !change.objects.has_blob_in_tree(change.base, &file.blob)?
            {
                findings.extend(check_path(&file.path, None, origin));
            }
        }
        Ok(findings)
    }

    fn find_copied_file(&self, path: &Path) -> Result<Option<&Origin>> {
        if self.private_files.is_empty() {
            return Ok(None);
        }
        let metadata = path
            .symlink_metadata()
            .ok()
            .filter(std::fs::Metadata::is_file);
        let size_bytes = metadata.map(|metadata| metadata.len());
        for (content, origin) in &self.private_files {
            if size_bytes == Some(content.len() as u64) && fs_err::read(path)? == *content {
                return Ok(Some(origin));
            }
        }
        Ok(None)
    }
}

/// Lists the absolute paths of the worktree's ignored files and directories that have a private name, and of the secret
/// files at the root of the main checkout.
fn list_private_paths(worktree: &Worktree<'_>, ignored_paths: &[PathBuf]) -> Vec<PathBuf> {
    let mut paths: Vec<_> = ignored_paths
        .iter()
        .filter(|path| secrets::has_private_name(path.to_string_lossy().trim_end_matches('/')))
        .map(|path| worktree.get_path().as_std_path().join(path))
        .collect();
    if let Some(main_path) = &worktree.context.store.main_checkout {
        let entries = main_path.read_dir().into_iter().flatten().flatten();
        let secret_entries =
            entries.filter(|entry| secrets::is_secret_file(&entry.file_name().to_string_lossy()));
        paths.extend(secret_entries.map(|entry| entry.path()));
    }
    // A directory named `.env` is usually a Python virtual environment.
    paths.retain(|path| !path.join("pyvenv.cfg").exists());
    paths
}
