//! Reads as much of the journal as the actual state needs: usually one page, in parallel with the fetch.

use super::configuration::list_past_environments;
use super::record::{is_delivery_in_use, read_stored_record};
use crate::context::Context;
use crate::github::{JournalPages, PageSelection};
use crate::messages::Result;
use crate::model::delivery::RolloutTarget;
use crate::model::delivery::journal::{Journal, JournalEvent};
use crate::rules::rollout::StoredRecord;
use crate::store::RefSnapshot;

/// How far to search for entries that may not exist.
const MAX_SEARCHED_PAGES: usize = 10;
/// How far to search for production when the record says that there is one. Other tools may share its environment.
const MAX_PAGES_TO_PRODUCTION: usize = 100;

#[derive(Clone, Copy, PartialEq)]
pub enum JournalDepth {
    /// Back to production, and to every release that the record shows in progress.
    Current,
    /// Also the earlier releases, which a decision on one of them needs.
    AllReleases,
}

/// Reads the first page with only `known_refs`, so that it can run during the fetch. `None` if delivery is not in use.
pub fn prefetch_journal(
    context: &Context,
    known_refs: &RefSnapshot,
) -> Option<Result<JournalPages>> {
    is_delivery_in_use(context, known_refs).then(|| {
        let stored = read_stored_record(context, known_refs)?;
        let environments = list_deploy_environments(context, known_refs, &stored)?;
        context.get_github()?.read_first_journal_page(&environments)
    })
}

/// Reads the pages that `first_page` lacks.
pub fn read_journal_pages(
    context: &Context,
    refs: &RefSnapshot,
    depth: JournalDepth,
    first_page: Option<JournalPages>,
) -> Result<JournalPages> {
    let github = context.get_github()?;
    let stored = read_stored_record(context, refs)?;
    let environments = list_deploy_environments(context, refs, &stored)?;
    let has_all_environments = |pages: &JournalPages| {
        let mut names = environments.iter();
        names.all(|name| pages.deploy_environments.contains(name))
    };
    let mut pages = match first_page.filter(has_all_environments) {
        Some(pages) => pages,
        None => github.read_first_journal_page(&environments)?,
    };
    for page_count in 1.. {
        let unread = pages.get_unread_pages();
        if !unread.deploys && !unread.releases {
            break;
        }
        let journal = pages.to_journal();
        let selection = PageSelection {
            deploys: unread.deploys && needs_older_deploys(&journal, &stored, page_count),
            releases: unread.releases
                && page_count < MAX_SEARCHED_PAGES
                && (depth == JournalDepth::AllReleases || needs_older_releases(&journal, &stored)),
        };
        if !selection.deploys && !selection.releases {
            break;
        }
        github.read_next_journal_page(&mut pages, selection)?;
    }
    Ok(pages)
}

/// Renaming the environment does not change what is in production, so the journal is read under all of its names.
fn list_deploy_environments(
    context: &Context,
    refs: &RefSnapshot,
    stored: &StoredRecord,
) -> Result<Vec<String>> {
    let mut environments = stored.record.environments.clone();
    if stored.is_lost || (environments.is_empty() && stored.record.deploy.is_some()) {
        environments.extend(list_past_environments(context, refs.require_trunk_tip()?)?);
    }
    let deploy_config = refs.get_policy().deploy.as_ref();
    environments.extend(deploy_config.map(|config| config.environment.clone()));
    environments.sort();
    environments.dedup();
    Ok(environments)
}

/// The journal must reach production, and show the commit that a rollback of production would return to.
fn needs_older_deploys(journal: &Journal, stored: &StoredRecord, page_count: usize) -> bool {
    let mut successes = journal
        .list_entries(&RolloutTarget::Deploy)
        .filter(|entry| {
            let events = || entry.events.iter().map(|(event, _)| event);
            events().any(|event| *event == JournalEvent::Finished)
                && !events().any(JournalEvent::is_stop)
        });
    match successes.next() {
        Some(entry) if entry.payload.source.is_some() || successes.next().is_some() => false,
        None if stored.record.production.is_some() => page_count < MAX_PAGES_TO_PRODUCTION,
        None if !stored.is_lost => false,
        _ => page_count < MAX_SEARCHED_PAGES,
    }
}

fn needs_older_releases(journal: &Journal, stored: &StoredRecord) -> bool {
    // A finished release is not in the record, and has to be halted if its commit was rolled back.
    let mut releases = journal
        .entries
        .iter()
        .filter(|it| it.payload.task.is_some());
    let may_lack_withdrawn_release = journal
        .list_stopped_production_entries()
        .last()
        .is_some_and(|deploy| releases.all(|release| release.created_at >= deploy.created_at));
    stored.is_lost
        || may_lack_withdrawn_release
        || stored.record.list_rollouts().any(|(target, rollout)| {
            target != RolloutTarget::Deploy
                && !rollout.step.is_final()
                && journal.list_entries(&target).next().is_none()
        })
}
