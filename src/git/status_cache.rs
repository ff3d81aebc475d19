//! Caches the output of `git status` until a file that it depends on changes.
//!
//! Git parses the index and lists every directory on each run. Given the names that it saw, one `stat`
//! of each is equivalent: an edit changes the file's ctime, and creating, removing or renaming a file
//! changes its directory's. No cache is written while any ctime is so recent that another change could
//! leave it the same.
//!
//! The cache file is a sequence of fields, each prefixed with its length as a little-endian `u64`:
//! the fingerprint of the git state, the two fields of [`RawScan`], three fields for each
//! [`DirectoryRecord`], and an empty field as the terminator.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::fd::{AsFd, OwnedFd};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use camino::{Utf8Path, Utf8PathBuf};
use rustix::fs::{AtFlags, CWD, Dir, FileType, Mode, OFlags, Stat, fstat, openat, statat};

use super::checkout::Checkout;
use super::encoding::split_nul_fields;
use super::repository::Git;
use super::status_parser::{parse_ignored_paths, parse_status};
use crate::runner::atomic_file::{FileMode, write_file_atomically};
use crate::runner::parallel;

/// The kernel's clock for file timestamps lags by up to one tick.
pub const FINE_TIMESTAMP_MARGIN: Duration = Duration::from_millis(50);
/// For file systems whose timestamps have a resolution of one or two seconds.
const COARSE_TIMESTAMP_MARGIN: Duration = Duration::from_millis(2100);

/// A smaller batch does not justify a thread.
const DIRECTORIES_PER_BATCH: usize = 48;

/// The files in a checkout's own git directory that affect its status.
const CHECKOUT_STATE_FILES: [&str; 5] = [
    "index",
    "HEAD",
    "config.worktree",
    "info/sparse-checkout",
    "reftable/tables.list",
];
/// The files in the common directory that affect every checkout's status.
const COMMON_STATE_FILES: [&str; 3] = ["info/exclude", "info/attributes", "reftable/tables.list"];
const STATUS_KEY_PREFIXES: [&str; 3] = ["core.", "filter.", "index."];

type Fingerprint = [u8; 8];

/// Git's unparsed output.
pub(super) struct RawScan {
    /// The output of `status`. In the cache it includes the ignored paths.
    pub status_output: Vec<u8>,
    /// The entries of `ls-files -v -z` whose tag is not `H`.
    pub flagged_entries: Vec<u8>,
    /// A scan with such paths is never cached.
    pub unreadable_paths: Vec<PathBuf>,
}

/// One directory in the cache file.
struct DirectoryRecord<'a> {
    /// `.` for the checkout's root, and `./PATH` below it.
    path: &'a [u8],
    /// The NUL-terminated names of its entries other than directories.
    file_names: &'a [u8],
    /// Covers the directory itself and each of `file_names`.
    fingerprint: &'a [u8],
}

struct DirectoryScan {
    /// The fields of a [`DirectoryRecord`].
    encoded_record: Vec<u8>,
    subdirectory_paths: Vec<Vec<u8>>,
}

/// Hashes the stat data of files, and detects a ctime too close to the reference time to be trusted.
struct FingerprintBuilder {
    hasher: DefaultHasher,
    /// Measured from the Unix epoch.
    reference_time: Duration,
    has_recent_change: bool,
}

impl FingerprintBuilder {
    fn new(reference_time: SystemTime) -> Self {
        Self {
            hasher: DefaultHasher::new(),
            reference_time: reference_time
                .duration_since(UNIX_EPOCH)
                .unwrap_or_default(),
            has_recent_change: false,
        }
    }

    /// `stat` is `None` for a missing file.
    fn add_stat(&mut self, stat: Option<Stat>) {
        let hashed_fields = stat.map(|stat| {
            (
                stat.st_ino,
                stat.st_mode,
                stat.st_size,
                stat.st_mtime,
                stat.st_mtime_nsec,
                stat.st_ctime,
                stat.st_ctime_nsec,
            )
        });
        hashed_fields.hash(&mut self.hasher);
        let Some(stat) = stat else {
            return;
        };
        let ctime_seconds = stat.st_ctime.try_into().unwrap_or_default();
        let ctime = Duration::new(ctime_seconds, stat.st_ctime_nsec as u32);
        let margin = if ctime.subsec_nanos() == 0 {
            COARSE_TIMESTAMP_MARGIN
        } else {
            FINE_TIMESTAMP_MARGIN
        };
        if ctime + margin > self.reference_time {
            self.has_recent_change = true;
        }
    }

    /// Returns `None` if a file changed too recently.
    fn into_fingerprint(self) -> Option<Fingerprint> {
        if self.has_recent_change {
            return None;
        }
        Some(self.hasher.finish().to_le_bytes())
    }
}

impl Git {
    /// Returns the path of the cache file of the checkout that has `git_directory`.
    pub(super) fn get_status_cache_path(&self, git_directory: &Utf8Path) -> Utf8PathBuf {
        let file_name = git_directory.file_name().unwrap_or_default();
        self.get_state_directory().join("scans").join(file_name)
    }
}

/// Returns `None` if the cache is missing, malformed or out of date.
pub(super) fn read_cache(checkout: &Checkout<'_>) -> Option<RawScan> {
    let git_directory = checkout.get_git_directory().ok()?;
    let content = std::fs::read(checkout.git.get_status_cache_path(&git_directory)).ok()?;
    let current_time = SystemTime::now();
    let input = &mut content.as_slice();
    if read_field(input)? != fingerprint_git_state(checkout, &git_directory, current_time)? {
        return None;
    }
    let status_output = read_field(input)?;
    let flagged_entries = read_field(input)?;
    let records = read_directory_records(input)?;

    let root = open_directory(CWD, checkout.path.as_str().as_bytes())?;
    if has_changed_directory(&root, &records, current_time) {
        return None;
    }
    Some(RawScan {
        status_output: status_output.to_vec(),
        flagged_entries: flagged_entries.to_vec(),
        unreadable_paths: Vec::new(),
    })
}

/// `started_at` must precede the start of the git processes that produced `raw_scan`. A failure is
/// ignored: it only makes the next scan run git.
pub(super) fn write_cache(checkout: &Checkout<'_>, raw_scan: &RawScan, started_at: SystemTime) {
    if raw_scan.unreadable_paths.is_empty()
        && let Ok(git_directory) = checkout.get_git_directory()
        && let Some(content) = encode_cache(checkout, &git_directory, raw_scan, started_at)
    {
        let cache_path = checkout.git.get_status_cache_path(&git_directory);
        let _ = write_file_atomically(cache_path, &content, FileMode::Private);
    }
}

/// Returns `None` if `raw_scan` cannot be cached safely.
fn encode_cache(
    checkout: &Checkout<'_>,
    git_directory: &Utf8Path,
    raw_scan: &RawScan,
    started_at: SystemTime,
) -> Option<Vec<u8>> {
    let mut content = Vec::new();
    write_field(
        &mut content,
        &fingerprint_git_state(checkout, git_directory, started_at)?,
    );
    write_field(&mut content, &raw_scan.status_output);
    write_field(&mut content, &raw_scan.flagged_entries);

    let root = open_directory(CWD, checkout.path.as_str().as_bytes())?;
    // A recently changed file is most likely among the status entries; finding it avoids the walk.
    if has_recently_changed_entry(&root, raw_scan, started_at) {
        return None;
    }
    let ignored_paths: HashSet<_> = parse_ignored_paths(&raw_scan.status_output)
        .map(|path| path.strip_suffix(b"/").unwrap_or(path))
        .collect();

    // A breadth-first walk that scans the directories of each depth in parallel.
    let mut pending_paths = vec![b".".to_vec()];
    while !pending_paths.is_empty() {
        let batches = pending_paths.chunks(DIRECTORIES_PER_BATCH).collect();
        let batch_results = parallel::map_owned_items(batches, |paths| {
            paths
                .iter()
                .map(|path| scan_directory(&root, path, &ignored_paths, started_at))
                .collect::<Option<Vec<_>>>()
        });
        pending_paths.clear();
        for directory_scans in batch_results {
            for directory_scan in directory_scans? {
                content.extend(directory_scan.encoded_record);
                pending_paths.extend(directory_scan.subdirectory_paths);
            }
        }
    }
    write_field(&mut content, b"");
    Some(content)
}

fn has_recently_changed_entry(root: &OwnedFd, raw_scan: &RawScan, started_at: SystemTime) -> bool {
    let mut builder = FingerprintBuilder::new(started_at);
    for entry in parse_status(&raw_scan.status_output).entries {
        builder.add_stat(statat(root, &entry.path, AtFlags::SYMLINK_NOFOLLOW).ok());
    }
    builder.has_recent_change
}

/// Returns `None` if the directory at `path` is unreadable, changed too recently, or is a repository.
fn scan_directory(
    root: &OwnedFd,
    path: &[u8],
    ignored_paths: &HashSet<&[u8]>,
    started_at: SystemTime,
) -> Option<DirectoryScan> {
    let directory = open_directory(root, path)?;
    let entries: Vec<_> = Dir::read_from(&directory)
        .ok()?
        .collect::<Result<_, _>>()
        .ok()?;
    let mut builder = FingerprintBuilder::new(started_at);
    // The `fstat` follows the listing, so that its ctime reflects a change during the listing.
    builder.add_stat(Some(fstat(&directory).ok()?));

    let mut file_names = Vec::new();
    let mut subdirectory_paths = Vec::new();
    for entry in &entries {
        let name = entry.file_name().to_bytes();
        let entry_path = [path, b"/", name].concat();
        match name {
            b"." | b".." => continue,
            // The status of a submodule or a nested repository depends on files outside this walk.
            b".git" if path != b"." => return None,
            // These affect the status even if they are ignored themselves.
            b".gitignore" | b".gitattributes" => {}
            _ if ignored_paths.contains(&entry_path["./".len()..]) => continue,
            _ => {}
        }
        let stat = statat(&directory, name, AtFlags::SYMLINK_NOFOLLOW).ok()?;
        if FileType::from_raw_mode(stat.st_mode) == FileType::Directory {
            subdirectory_paths.push(entry_path);
        } else {
            builder.add_stat(Some(stat));
            file_names.extend_from_slice(name);
            file_names.push(0);
        }
    }

    let mut encoded_record = Vec::new();
    write_field(&mut encoded_record, path);
    write_field(&mut encoded_record, &file_names);
    write_field(&mut encoded_record, &builder.into_fingerprint()?);
    Some(DirectoryScan {
        encoded_record,
        subdirectory_paths,
    })
}

/// Returns `None` if the terminator is missing, so that a truncated cache file is rejected.
fn read_directory_records<'a>(input: &mut &'a [u8]) -> Option<Vec<DirectoryRecord<'a>>> {
    let mut records = Vec::new();
    loop {
        let path = read_field(input)?;
        if path.is_empty() {
            return Some(records);
        }
        let file_names = read_field(input)?;
        let fingerprint = read_field(input)?;
        records.push(DirectoryRecord {
            path,
            file_names,
            fingerprint,
        });
    }
}

fn has_changed_directory(
    root: &OwnedFd,
    records: &[DirectoryRecord<'_>],
    current_time: SystemTime,
) -> bool {
    // Shared so that the remaining batches are skipped after the first change.
    let has_change = AtomicBool::new(false);
    let batches = records.chunks(DIRECTORIES_PER_BATCH).collect();
    parallel::map_owned_items(batches, |batch| {
        if has_change.load(Ordering::Relaxed) {
            return;
        }
        if !batch
            .iter()
            .all(|record| is_directory_unchanged(root, record, current_time))
        {
            has_change.store(true, Ordering::Relaxed);
        }
    });
    has_change.into_inner()
}

fn is_directory_unchanged(
    root: &OwnedFd,
    record: &DirectoryRecord<'_>,
    current_time: SystemTime,
) -> bool {
    let Some(directory) = open_directory(root, record.path) else {
        return false;
    };
    let mut builder = FingerprintBuilder::new(current_time);
    builder.add_stat(fstat(&directory).ok());
    for name in split_nul_fields(record.file_names) {
        builder.add_stat(statat(&directory, name, AtFlags::SYMLINK_NOFOLLOW).ok());
    }
    builder
        .into_fingerprint()
        .is_some_and(|fingerprint| fingerprint == record.fingerprint)
}

/// Covers what the status depends on outside the working tree: the index, HEAD, its branch and settings.
fn fingerprint_git_state(
    checkout: &Checkout<'_>,
    git_directory: &Utf8Path,
    reference_time: SystemTime,
) -> Option<Fingerprint> {
    let common_directory = &checkout.git.common_directory;
    let mut paths: Vec<PathBuf> = Vec::new();
    paths.extend(CHECKOUT_STATE_FILES.map(|name| git_directory.join(name).into()));
    paths.extend(COMMON_STATE_FILES.map(|name| common_directory.join(name).into()));
    paths.push(find_head_ref_file(git_directory, common_directory)?.into());
    paths.push(checkout.get_global_ignore_path());
    paths.push(checkout.get_global_attributes_path());

    let mut builder = FingerprintBuilder::new(reference_time);
    for path in paths {
        builder.add_stat(rustix::fs::stat(&path).ok());
    }
    for entry in checkout
        .git
        .config
        .list_section_entries(&STATUS_KEY_PREFIXES)
    {
        entry.hash(&mut builder.hasher);
    }
    builder.into_fingerprint()
}

/// Finds the file that stores the commit id of HEAD: `HEAD` itself, a loose ref or `packed-refs`.
fn find_head_ref_file(
    git_directory: &Utf8Path,
    common_directory: &Utf8Path,
) -> Option<Utf8PathBuf> {
    let head_path = git_directory.join("HEAD");
    let head = std::fs::read_to_string(&head_path).ok()?;
    let Some(ref_name) = head.strip_prefix("ref: ") else {
        return Some(head_path);
    };
    let loose_ref_path = common_directory.join(ref_name.trim_end());
    if loose_ref_path.exists() {
        return Some(loose_ref_path);
    }
    Some(common_directory.join("packed-refs"))
}

fn open_directory(parent: impl AsFd, path: &[u8]) -> Option<OwnedFd> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    openat(parent, path, flags, Mode::empty()).ok()
}

fn write_field(output: &mut Vec<u8>, field: &[u8]) {
    output.extend((field.len() as u64).to_le_bytes());
    output.extend(field);
}

/// Returns the first field of `input`, and advances `input` past it.
fn read_field<'a>(input: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (length_bytes, remainder) = input.split_first_chunk()?;
    let length = u64::from_le_bytes(*length_bytes).try_into().ok()?;
    let (field, remainder) = remainder.split_at_checked(length)?;
    *input = remainder;
    Some(field)
}
