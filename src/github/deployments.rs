//! The delivery journal on GitHub: one Deployment for each attempt, and one status for each event.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::client::GitHub;
use super::graphql_data::{
    Connection, format_cursor, has_next_page, include_document, parse_value, take_value,
};
use crate::messages::Result;
use crate::model::Oid;
use crate::model::delivery::Rollout;
use crate::model::delivery::journal::{Journal, JournalEntry, JournalEvent, JournalPayload};

/// Releases have an environment of their own, so that they never replace a deploy as the active Deployment.
pub const RELEASE_ENVIRONMENT: &str = "workflow-release";
/// The values of `task` that distinguish this tool's deployments from those of other tools.
const DEPLOY_TASK: &str = "deploy:workflow";
const RELEASE_TASK: &str = "release:workflow";
/// A deployment's description is this prefix followed by the id of the attempt.
const DESCRIPTION_PREFIX: &str = "workflow attempt ";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Deployment {
    database_id: u64,
    commit_oid: Oid,
    created_at: Timestamp,
    task: Option<String>,
    description: Option<String>,
    payload: Option<String>,
    state: Option<String>,
    #[serde(default)]
    statuses: Vec<DeploymentStatus>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct DeploymentStatus {
    state: String,
    #[serde(default)]
    description: String,
    created_at: Timestamp,
}

impl Deployment {
    /// `None` for another tool's deployment.
    fn get_attempt_id(&self) -> Option<&str> {
        let is_own = matches!(self.task.as_deref(), Some(DEPLOY_TASK | RELEASE_TASK));
        let description = self.description.as_deref().filter(|_| is_own)?;
        description.strip_prefix(DESCRIPTION_PREFIX)
    }

    fn to_entry(&self) -> Option<JournalEntry> {
        let payload = self.payload.as_deref().and_then(parse_payload);
        let payload = payload.unwrap_or_default();
        if payload.task.is_some() != (self.task.as_deref() == Some(RELEASE_TASK)) {
            return None;
        }
        let mut events: Vec<_> = self
            .statuses
            .iter()
            .filter_map(|status| {
                let event = parse_event(&status.state, &status.description)?;
                Some((event, status.created_at))
            })
            .collect();
        // GitHub deletes earlier statuses after 90 days, and makes only a successful deployment inactive.
        if events.is_empty() {
            let event = match self.state.as_deref()? {
                "ACTIVE" | "SUCCESS" | "INACTIVE" => JournalEvent::Finished,
                "FAILURE" => JournalEvent::Reverted(100),
                "IN_PROGRESS" | "ERROR" => JournalEvent::StopRequested(100),
                _ => return None,
            };
            events.push((event, self.created_at));
        }
        Some(JournalEntry {
            attempt_id: self.get_attempt_id()?.to_owned(),
            commit: self.commit_oid.clone(),
            created_at: self.created_at,
            payload,
            events,
        })
    }
}

/// GitHub's GraphQL API may encode the JSON a second time, as a string.
fn parse_payload(text: &str) -> Option<JournalPayload> {
    match serde_json::from_str(text).ok()? {
        Value::String(inner_text) => serde_json::from_str(&inner_text).ok(),
        value => serde_json::from_value(value).ok(),
    }
}

/// Returns a status's state and description. The description is ASCII, and holds nothing of a provider's.
fn format_event(event: JournalEvent) -> (&'static str, String) {
    match event {
        JournalEvent::Shifting(percent) => ("in_progress", format!("{percent}% of traffic")),
        JournalEvent::Shifted(percent) => ("in_progress", format!("{percent}% confirmed")),
        JournalEvent::Finished => ("success", "100% verified".to_owned()),
        JournalEvent::StopRequested(percent) => ("error", format!("{percent}% to be stopped")),
        JournalEvent::RollingBack(percent) => ("error", format!("{percent}% being rolled back")),
        JournalEvent::Reverted(0) => ("failure", "REJECTED".to_owned()),
        JournalEvent::Reverted(percent) => ("failure", format!("{percent}% rolled back")),
    }
}

/// A `failure` with any other description, from an earlier version or from a person, says that no traffic is left.
fn parse_event(state: &str, description: &str) -> Option<JournalEvent> {
    let parts = description
        .split_once("% ")
        .and_then(|(number, text)| Some((number.parse().ok().filter(|it| *it <= 100)?, text)));
    Some(match (state, parts) {
        ("IN_PROGRESS", Some((percent, "of traffic"))) => JournalEvent::Shifting(percent),
        ("IN_PROGRESS", Some((percent, "confirmed"))) => JournalEvent::Shifted(percent),
        ("SUCCESS", _) => JournalEvent::Finished,
        ("ERROR", Some((percent, "being rolled back"))) => JournalEvent::RollingBack(percent),
        ("ERROR", Some((percent, _))) => JournalEvent::StopRequested(percent),
        ("FAILURE", Some((percent, "rolled back"))) => JournalEvent::Reverted(percent),
        ("FAILURE", _) if description.starts_with("REJECTED") => JournalEvent::Reverted(0),
        ("FAILURE", _) => JournalEvent::Reverted(100),
        _ => return None,
    })
}

/// The pages of the journal that have been read so far, newest first.
#[derive(Deserialize)]
pub struct JournalPages {
    #[serde(skip)]
    pub deploy_environments: Vec<String>,
    deploys: Option<Connection<Deployment>>,
    releases: Option<Connection<Deployment>>,
}

/// The halves of the journal of which to read one more page.
#[derive(Clone, Copy, PartialEq)]
pub struct PageSelection {
    pub deploys: bool,
    pub releases: bool,
}

impl JournalPages {
    pub fn get_unread_pages(&self) -> PageSelection {
        PageSelection {
            deploys: has_next_page(&self.deploys),
            releases: has_next_page(&self.releases),
        }
    }

    /// A write whose result was unknown may have created two deployments for one attempt. They give one entry.
    pub fn to_journal(&self) -> Journal {
        let mut entries: Vec<JournalEntry> = Vec::new();
        for entry in self.list_deployments().filter_map(Deployment::to_entry) {
            let duplicate = entries
                .iter_mut()
                .find(|it| it.attempt_id == entry.attempt_id && it.commit == entry.commit);
            match duplicate {
                Some(duplicate) => duplicate.events.extend(entry.events),
                None => entries.push(entry),
            }
        }
        Journal { entries }
    }

    pub fn find_deployment_id(&self, rollout: &Rollout) -> Option<u64> {
        let deployment = self.list_deployments().find(|deployment| {
            deployment.commit_oid == rollout.commit
                && deployment.get_attempt_id() == Some(&rollout.attempt_id)
        })?;
        Some(deployment.database_id)
    }

    fn list_deployments(&self) -> impl Iterator<Item = &Deployment> {
        let connections = self.deploys.iter().chain(&self.releases);
        connections.flat_map(|connection| &connection.nodes)
    }
}

impl GitHub {
    pub fn read_first_journal_page(&self, deploy_environments: &[String]) -> Result<JournalPages> {
        let selection = PageSelection {
            deploys: !deploy_environments.is_empty(),
            releases: true,
        };
        let no_pages = JournalPages {
            deploy_environments: deploy_environments.to_vec(),
            deploys: None,
            releases: None,
        };
        Ok(JournalPages {
            deploy_environments: deploy_environments.to_vec(),
            ..self.query_journal_page(&no_pages, selection)?
        })
    }

    pub fn read_next_journal_page(
        &self,
        pages: &mut JournalPages,
        selection: PageSelection,
    ) -> Result<()> {
        let next = self.query_journal_page(pages, selection)?;
        let pairs = [
            (&mut pages.deploys, next.deploys),
            (&mut pages.releases, next.releases),
        ];
        for (connection, page) in pairs {
            if let (Some(connection), Some(page)) = (connection, page) {
                connection.append_page(page);
            }
        }
        Ok(())
    }

    fn query_journal_page(
        &self,
        previous: &JournalPages,
        selection: PageSelection,
    ) -> Result<JournalPages> {
        let variables = json!({
            "deployEnvironments": previous.deploy_environments,
            "deployCursor": format_cursor(&previous.deploys),
            "withDeploys": selection.deploys,
            "releaseEnvironment": RELEASE_ENVIRONMENT,
            "releaseCursor": format_cursor(&previous.releases),
            "withReleases": selection.releases,
        });
        parse_value(self.run_repository_query(include_document!("deployments"), variables)?)
    }

    /// Returns the id of the new deployment.
    pub fn create_deployment(
        &self,
        rollout: &Rollout,
        environment: &str,
        payload: &JournalPayload,
    ) -> Result<u64> {
        let request = json!({
            "ref": rollout.commit,
            "task": if payload.task.is_some() { RELEASE_TASK } else { DEPLOY_TASK },
            "environment": environment,
            "description": format!("{DESCRIPTION_PREFIX}{}", rollout.attempt_id),
            "payload": payload,
            // By default GitHub merges trunk into the commit and requires its statuses to pass.
            "auto_merge": false,
            "required_contexts": [],
        });
        let mut response = self.write_resource("POST", "deployments", &request)?;
        parse_value(take_value(&mut response, "/id"))
    }

    pub fn create_deployment_status(&self, deployment_id: u64, event: JournalEvent) -> Result<()> {
        let (state, description) = format_event(event);
        // With `auto_inactive`, GitHub may give a rolled-back deployment the state of a finished one.
        let request = json!({ "state": state, "description": description, "auto_inactive": false });
        let resource_path = format!("deployments/{deployment_id}/statuses");
        self.write_resource("POST", &resource_path, &request)?;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_event_is_read_as_it_was_written() {
        use JournalEvent::*;
        let events = [
            Shifting(5),
            Shifted(100),
            Finished,
            StopRequested(0),
            RollingBack(25),
            Reverted(0),
            Reverted(25),
        ];
        for event in events {
            let (state, description) = format_event(event);
            assert_eq!(
                parse_event(&state.to_uppercase(), &description),
                Some(event)
            );
        }
        assert_eq!(
            parse_event("FAILURE", "ROLLED_BACK: 40% errors"),
            Some(Reverted(100))
        );
    }

    #[test]
    fn a_deployment_whose_statuses_have_expired_keeps_its_outcome() {
        for (state, expected_event) in [
            ("INACTIVE", Some(JournalEvent::Finished)),
            ("FAILURE", Some(JournalEvent::Reverted(100))),
            ("PENDING", None),
        ] {
            let deployment: Deployment = parse_value(json!({
                "databaseId": 1, "commitOid": "1".repeat(40), "createdAt": "2020-01-01T00:00:00Z",
                "task": DEPLOY_TASK, "description": "workflow attempt a", "state": state,
            }))
            .unwrap();
            let event = deployment.to_entry().map(|entry| entry.events[0].0);
            assert_eq!(event, expected_event);
        }
    }
}
