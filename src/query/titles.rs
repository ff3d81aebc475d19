//! Looks up the titles that results show beside ids.

use std::collections::{BTreeMap, BTreeSet};

use crate::context::Context;
use crate::model::{SubtaskId, Title};
use crate::runner::parallel;
use crate::store::RefSnapshot;

/// Maps each of `subjects` that is the id of a readable SubTask, archived or not, to its title.
pub fn load_titles<'a>(
    context: &Context,
    refs: &RefSnapshot,
    subjects: impl Iterator<Item = &'a str>,
) -> BTreeMap<String, Title> {
    let subtask_ids: BTreeSet<SubtaskId> = subjects
        .filter_map(|subject| subject.parse().ok())
        .collect();
    let records = parallel::map_owned_items(Vec::from_iter(subtask_ids), |subtask_id| {
        context.store.archive.find_subtask(refs, &subtask_id).ok()?
    });
    records
        .into_iter()
        .flatten()
        .map(|record| (record.id.to_string(), record.title))
        .collect()
}
