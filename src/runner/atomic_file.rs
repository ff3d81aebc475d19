//! Writes a file through a temporary file and a rename, so that no reader sees partial content.

use std::fs::Permissions;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use tempfile::NamedTempFile;

/// The permissions of a new file, before the umask is applied.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileMode {
    /// `0600`.
    Private,
    /// `0666`, so that the umask decides: a repository may be shared by a group.
    Regular,
    /// `0777`.
    Executable,
}

impl FileMode {
    fn to_permissions(self) -> Permissions {
        Permissions::from_mode(match self {
            Self::Private => 0o600,
            Self::Regular => 0o666,
            Self::Executable => 0o777,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CreateOutcome {
    Created,
    AlreadyExists,
}

/// Creates or replaces `path`, and creates its parent directories.
pub fn write_file_atomically(
    path: impl AsRef<Path>,
    content: &[u8],
    mode: FileMode,
) -> io::Result<()> {
    let path = path.as_ref();
    write_temporary_file(path, content, mode)?.persist(path)?;
    Ok(())
}

/// Creates `path` and its parent directories. An existing file is left unchanged.
pub fn create_file_atomically(
    path: impl AsRef<Path>,
    content: &[u8],
    mode: FileMode,
) -> io::Result<CreateOutcome> {
    let path = path.as_ref();
    match write_temporary_file(path, content, mode)?.persist_noclobber(path) {
        Ok(_) => Ok(CreateOutcome::Created),
        Err(error) if error.error.kind() == io::ErrorKind::AlreadyExists => {
            Ok(CreateOutcome::AlreadyExists)
        }
        Err(error) => Err(error.into()),
    }
}

/// Writes `content` in the directory of `destination`, since a rename cannot cross file systems.
fn write_temporary_file(
    destination: &Path,
    content: &[u8],
    mode: FileMode,
) -> io::Result<NamedTempFile> {
    let directory = destination.parent().unwrap_or(destination);
    fs_err::create_dir_all(directory)?;
    let mut file = tempfile::Builder::new()
        .permissions(mode.to_permissions())
        .tempfile_in(directory)?;
    file.write_all(content)?;
    Ok(file)
}
