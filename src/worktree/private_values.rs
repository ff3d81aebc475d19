//! Finds this clone's credentials in a title, a body or a comment.

use super::included_files::{IncludedFiles, read_configuration};
use crate::context::Context;
use crate::messages::Result;
use crate::rules::secrets;
use crate::store::RefSnapshot;

/// Whether `text` has a credential of the environment, of a `.worktreeinclude` file, or of a file with a private name
/// at the root of the current or the main checkout. A value that trunk has is public.
pub(super) fn contains_private_value(
    context: &Context,
    refs: &RefSnapshot,
    text: &str,
) -> Result<bool> {
    let mut values = Vec::new();
    for (name, value) in std::env::vars_os() {
        let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
        values.extend(secrets::list_variable_credentials(&name, &value).map(str::to_owned));
    }
    let included_files = IncludedFiles::load(context)?;
    for root in context
        .current_checkout
        .iter()
        .chain(&context.store.main_checkout)
    {
        values.extend(included_files.read_credentials(root)?.into_keys());
        for entry in root.read_dir_utf8().into_iter().flatten().flatten() {
            // A file that cannot be read cannot have been quoted either.
            if secrets::has_private_name(entry.file_name())
                && let Ok(Some(content)) = read_configuration(entry.path())
            {
                values.extend(secrets::list_assigned_credentials(&content).map(str::to_owned));
            }
        }
    }
    values.retain(|value| text.contains(value) && secrets::is_distinctive_password(value));
    let objects = context.git.get_object_database();
    for value in values {
        if !objects.has_text_in_tree(refs.require_trunk_tip()?, &value)? {
            return Ok(true);
        }
    }
    Ok(false)
}
