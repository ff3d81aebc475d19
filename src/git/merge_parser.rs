//! Parses the output of `git merge-tree --write-tree -z`.

use std::borrow::Cow;
use std::collections::HashMap;

use crate::model::Oid;
use crate::model::worktree_record::ConflictKind;

const ANCESTOR_STAGE: &str = "1";
const THEIR_STAGE: &str = "3";

#[derive(Clone, Debug, PartialEq)]
pub struct MergeOutcome {
    /// The merged tree, which includes conflict markers unless `is_clean`.
    pub tree: Oid,
    pub is_clean: bool,
    pub conflicts: Vec<MergeConflict>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct MergeConflict {
    pub path: String,
    pub kind: ConflictKind,
    /// The blob on their side. `None` if that side has no such path, or has a submodule there.
    pub incoming_blob: Option<Oid>,
}

impl MergeOutcome {
    pub(super) fn from_clean_tree(tree: Oid) -> Self {
        Self {
            tree,
            is_clean: true,
            conflicts: Vec::new(),
        }
    }

    pub fn into_clean_tree(self) -> Option<Oid> {
        self.is_clean.then_some(self.tree)
    }
}

/// The output is the tree, the conflicted index entries, an empty field, then the messages.
///
/// Returns `None` if the command failed. Exit code 1 means a conflict or an invalid argument, and
/// only a conflict prints a tree.
pub fn parse_merge_output(output: &[u8], exit_code: i32) -> Option<MergeOutcome> {
    if !matches!(exit_code, 0 | 1) {
        return None;
    }
    let mut fields = output.split(|&byte| byte == 0).map(String::from_utf8_lossy);
    let tree = fields.next()?.parse().ok()?;

    let mut conflicts = Vec::new();
    for entry in fields.by_ref().take_while(|field| !field.is_empty()) {
        add_index_entry(&mut conflicts, &entry)?;
    }
    let indexes_by_path: HashMap<String, usize> = conflicts
        .iter()
        .enumerate()
        .map(|(index, conflict)| (conflict.path.clone(), index))
        .collect();
    let mut conflicts = ConflictList {
        conflicts,
        indexes_by_path,
    };
    // Each message is a path count, that many paths, a message type and a text.
    while let Some(path_count) = fields.next().and_then(|count| count.parse().ok()) {
        let paths: Vec<_> = fields.by_ref().take(path_count).collect();
        let message_type = fields.next()?;
        let _message_text = fields.next()?;
        if let Some(kind) = parse_conflict_kind(&message_type) {
            conflicts.apply_kind(&paths, kind);
        }
    }
    Some(MergeOutcome {
        tree,
        is_clean: exit_code == 0,
        conflicts: conflicts.conflicts,
    })
}

/// Adds `MODE BLOB STAGE\tPATH` to `conflicts`. Returns `None` if `entry` is malformed.
fn add_index_entry(conflicts: &mut Vec<MergeConflict>, entry: &str) -> Option<()> {
    let (metadata, path) = entry.split_once('\t')?;
    let fields: Vec<_> = metadata.split(' ').collect();
    let [mode, blob, stage] = fields[..] else {
        return None;
    };
    // The entries of one path are adjacent, in stage order.
    if conflicts
        .last()
        .is_none_or(|conflict| conflict.path != path)
    {
        let kind = if stage == ANCESTOR_STAGE {
            ConflictKind::Content
        } else {
            ConflictKind::AddAdd
        };
        conflicts.push(MergeConflict {
            path: path.to_owned(),
            kind,
            incoming_blob: None,
        });
    }
    let conflict = conflicts.last_mut()?;
    // Symbolic links and submodules cannot contain conflict markers.
    let is_regular_file = mode.starts_with("100");
    if !is_regular_file {
        conflict.kind = ConflictKind::Binary;
    }
    let is_submodule = mode == "160000";
    if stage == THEIR_STAGE && !is_submodule {
        conflict.incoming_blob = blob.parse().ok();
    }
    Some(())
}

/// Returns `None` for an informational message, and for a content conflict, whose kind the index
/// entries determine.
fn parse_conflict_kind(message_type: &str) -> Option<ConflictKind> {
    let name = message_type
        .strip_prefix("CONFLICT")?
        .trim_matches([' ', '(', ')']);
    match name {
        "contents" => None,
        "modify/delete" => Some(ConflictKind::ModifyDelete),
        "file/directory" | "distinct modes" => Some(ConflictKind::FileDirectory),
        _ if name.contains("rename") || name.contains("dir") => Some(ConflictKind::Rename),
        _ => Some(ConflictKind::Binary),
    }
}

struct ConflictList {
    conflicts: Vec<MergeConflict>,
    indexes_by_path: HashMap<String, usize>,
}

impl ConflictList {
    /// Raises the conflicts at `paths` to at least `kind`, or adds a conflict if there is none.
    fn apply_kind(&mut self, paths: &[Cow<'_, str>], kind: ConflictKind) {
        let mut has_match = false;
        for path in paths {
            if let Some(&index) = self.indexes_by_path.get(path.as_ref()) {
                self.conflicts[index].kind = self.conflicts[index].kind.max(kind);
                has_match = true;
            }
        }
        if !has_match && let Some(path) = paths.first() {
            self.indexes_by_path
                .insert(path.to_string(), self.conflicts.len());
            self.conflicts.push(MergeConflict {
                path: path.to_string(),
                kind,
                incoming_blob: None,
            });
        }
    }
}
