//! The guard on the entry names of ZIP archives, whose compressed contents cannot be scanned.

use std::io::Cursor;

use zip::ZipArchive;

use super::change::TreeChange;
use crate::messages::Result;
use crate::model::Language;
use crate::model::changed_file::ChangedFile;
use crate::model::check::Finding;
use crate::model::policy::GuardsConfig;
use crate::rules::guards;

/// The entries are listed at the end of an archive, so a larger one is skipped.
const MAX_ARCHIVE_BYTES: usize = 8 * 1024 * 1024;

pub(super) fn find_private_archives(
    config: &GuardsConfig,
    change: &TreeChange<'_>,
    files: &[&ChangedFile],
    language: Language,
) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    for file in files {
        if file.path.to_ascii_lowercase().ends_with(".zip")
            && let Some(content) =
                change
                    .objects
                    .read_file(change.tree, &file.path, MAX_ARCHIVE_BYTES)?
            && let Ok(archive) = ZipArchive::new(Cursor::new(content))
        {
            findings.extend(archive.file_names().flatten().find_map(|entry_name| {
                guards::check_archive_entry(config, &file.path, &entry_name, language)
            }));
        }
    }
    Ok(findings)
}
