//! Finds the files that were written recently, even if their content is the same again.

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rustix::fs::{AtFlags, FileType, statat};

use super::checkout::Checkout;
use super::encoding::decode_path;
use crate::messages::Result;

impl Checkout<'_> {
    /// Lists the files in the index whose ctime is between `start_time` and the present. A later
    /// ctime comes from another clock, and shows nothing.
    pub fn list_files_written_since(&self, start_time: SystemTime) -> Result<BTreeSet<PathBuf>> {
        let root = fs_err::File::open(self.path)?.into_file();
        let was_written = |path: &[u8]| {
            let Ok(stat) = statat(&root, path, AtFlags::SYMLINK_NOFOLLOW) else {
                return false;
            };
            let seconds = stat.st_ctime.try_into().unwrap_or_default();
            let ctime = UNIX_EPOCH + Duration::new(seconds, stat.st_ctime_nsec as u32);
            FileType::from_raw_mode(stat.st_mode) != FileType::Directory
                && ctime > start_time
                && ctime <= SystemTime::now()
        };
        let mut written_paths = BTreeSet::new();
        let mut path = Vec::new();
        let command = self.build_command(["ls-files", "-z", "--sparse"]);
        self.git.stream_checked(&command, |chunk| {
            for piece in chunk.split_inclusive(|&byte| byte == 0) {
                path.extend_from_slice(piece);
                if let Some(complete_path) = path.strip_suffix(&[0]) {
                    if was_written(complete_path) {
                        written_paths.insert(decode_path(complete_path));
                    }
                    path.clear();
                }
            }
            ControlFlow::Continue(())
        })?;
        Ok(written_paths)
    }
}
