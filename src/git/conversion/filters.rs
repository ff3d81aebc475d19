//! Which clean filter applies to a file, now or in an earlier commit, and what it makes of the file.

use std::collections::HashMap;

use crate::git::checkout::Checkout;
use crate::git::command::GitCommandExt;
use crate::git::encoding::{encode_paths, parse_oid, parse_oid_lines};
use crate::git::index::ObjectStorage;
use crate::git::repository::Git;
use crate::messages::Result;
use crate::model::Oid;

/// A path that no repository has attributes for.
const PROBE_PATH: &str = ".workflow-filter-probe";

impl Git {
    /// Lists the commits in the reflog of `ref_name` whose `.gitattributes` files differ from those of the next entry.
    pub fn list_former_attribute_commits(&self, ref_name: &str) -> Result<Vec<Oid>> {
        let input: String = self
            .list_ref_history(ref_name)?
            .array_windows()
            .map(|[newer, older]| format!("{older} {newer}\n"))
            .collect();
        if input.is_empty() {
            return Ok(Vec::new());
        }
        let command = self
            .build_command([
                "diff-tree",
                "--stdin",
                "-r",
                "-s",
                "--",
                ":(top,glob)**/.gitattributes",
            ])
            .with_stdin(input);
        parse_oid_lines(&self.run_requiring_success(&command)?.get_stdout_text())
    }
}

impl Checkout<'_> {
    /// Maps each of `paths` that has a configured clean filter, other than that of Git LFS, to the filter's name. The
    /// attributes are those of `commit`, or those on disk.
    pub fn read_clean_filters(
        &self,
        commit: Option<&Oid>,
        paths: &[&str],
    ) -> Result<HashMap<String, String>> {
        let index = self.create_temporary_index(ObjectStorage::Temporary)?;
        let mut command = index.build_command(["check-attr", "-z", "--stdin"]);
        if let Some(commit) = commit {
            index.reset_to_commit(commit)?;
            command = command.with_arg("--cached");
        }
        let command = command.with_arg("filter").with_stdin(encode_paths(paths));
        let listing = self.git.run_requiring_success(&command)?.get_stdout_text();
        let fields: Vec<_> = listing.split('\0').collect();
        let (records, _) = fields.as_chunks();
        let is_configured = |name: &str| {
            let keys = ["clean", "process"].map(|key| format!("filter.{name}.{key}"));
            name != "lfs"
                && keys
                    .iter()
                    .any(|key| self.git.config.get_value(key).is_some())
        };
        Ok(records
            .iter()
            .filter(|[_, _, name]| is_configured(name))
            .map(|&[path, _, name]| (path.to_owned(), name.to_owned()))
            .collect())
    }

    /// Returns the id of the blob that the filter `filter_name` makes of the file at `path`, or `None` if it fails.
    pub fn hash_with_filter(&self, path: &str, filter_name: &str) -> Result<Option<Oid>> {
        let directory = self.git.create_temporary_directory()?;
        let attributes_path = directory.path().join("attributes");
        fs_err::write(
            &attributes_path,
            format!("{PROBE_PATH} filter={filter_name}\n"),
        )?;
        let command = self
            .build_prefix_without_hooks()
            .with_settings(&[
                &format!("core.attributesFile={}", attributes_path.display()),
                &format!("filter.{filter_name}.required=true"),
            ])
            .with_args(["hash-object", "--path", PROBE_PATH, "--", path]);
        let output = self.git.run_unchecked(&command)?;
        if !output.is_success() {
            return Ok(None);
        }
        parse_oid(&output.get_stdout_text()).map(Some)
    }
}
