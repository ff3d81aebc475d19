//! Deployments and their statuses.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::checks::Outcome;
use super::error::{Error, Kind, Result};
use super::model::{Stamp, row, row_mut};
use super::origin::is_oid;
use super::{Hub, TRUNK, check_length};

const STATES: [&str; 7] = [
    "queued",
    "pending",
    "in_progress",
    "success",
    "failure",
    "error",
    "inactive",
];

#[derive(Serialize, Deserialize)]
pub struct Deployment {
    pub commit: String,
    pub reference: String,
    pub environment: String,
    pub task: String,
    pub payload: Value,
    pub description: Option<String>,
    pub created: Stamp,
    pub statuses: Vec<DeploymentStatus>,
}

#[derive(Serialize, Deserialize)]
pub struct DeploymentStatus {
    pub id: u64,
    pub state: String,
    pub description: Option<String>,
    pub log_url: Option<String>,
    pub environment_url: Option<String>,
    pub created: Stamp,
}

/// The body of `POST deployments`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NewDeployment {
    #[serde(rename = "ref")]
    reference: String,
    task: Option<String>,
    auto_merge: Option<bool>,
    required_contexts: Option<Vec<String>>,
    #[serde(default)]
    payload: Value,
    environment: Option<String>,
    description: Option<String>,
    #[serde(rename = "transient_environment")]
    _transient: Option<bool>,
    #[serde(rename = "production_environment")]
    _production: Option<bool>,
}

/// The body of `POST deployments/ID/statuses`.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NewStatus {
    state: String,
    description: Option<String>,
    #[serde(alias = "target_url")]
    log_url: Option<String>,
    environment: Option<String>,
    environment_url: Option<String>,
    auto_inactive: Option<bool>,
}

impl Deployment {
    pub fn state(&self) -> String {
        match self.statuses.last().map(|status| status.state.as_str()) {
            None => "PENDING".into(),
            Some("success") => "ACTIVE".into(),
            Some(other) => other.to_uppercase(),
        }
    }
}

impl Hub {
    /// Returns nothing when, instead of deploying, `auto_merge` merged main into the branch.
    pub fn create_deployment(&mut self, new: NewDeployment) -> Result<Option<u64>> {
        self.require_write()?;
        let commit = self.commit_named(&new.reference);
        let commit =
            commit.map_err(|_| Error::invalid(format!("No ref found for: {}", new.reference)))?;
        let trunk = self.tip(TRUNK)?;
        if new.auto_merge != Some(false) && !self.origin.is_ancestor(&trunk, &commit)? {
            return self
                .auto_merge(&new.reference, &commit, &trunk)
                .map(|()| None);
        }
        let passed = match &new.required_contexts {
            Some(names) => names
                .iter()
                .all(|name| self.outcome_of(&commit, name) == Some(Outcome::Success)),
            None => self
                .rollup(&commit)
                .is_none_or(|outcome| outcome == Outcome::Success),
        };
        if !passed {
            let message = format!(
                "Conflict: Commit status checks failed for {}.",
                new.reference
            );
            return Err(Error::new(Kind::Conflict, message));
        }
        let deployment = Deployment {
            commit,
            reference: new.reference,
            environment: new.environment.unwrap_or_else(|| "production".into()),
            task: new.task.unwrap_or_else(|| "deploy".into()),
            payload: new.payload,
            description: new.description,
            created: self.model.stamp(self.actor),
            statuses: Vec::new(),
        };
        let id = self.model.new_id();
        self.model.deployments.insert(id, deployment);
        Ok(Some(id))
    }

    pub fn add_deployment_status(&mut self, id: u64, new: NewStatus) -> Result<()> {
        self.require_write()?;
        row(&self.model.deployments, id)?;
        if !STATES.contains(&new.state.as_str()) {
            return Err(Error::invalid("state is not included in the list"));
        }
        check_length(
            "description",
            new.description.as_deref().unwrap_or_default(),
            140,
        )?;
        let supersedes = new.state == "success" && new.auto_inactive != Some(false);
        let (status_id, created) = (self.model.new_id(), self.model.stamp(self.actor));
        let deployment = row_mut(&mut self.model.deployments, id)?;
        let NewStatus {
            state,
            description,
            log_url,
            environment_url,
            environment,
            ..
        } = new;
        deployment.statuses.push(DeploymentStatus {
            id: status_id,
            state,
            description,
            log_url,
            environment_url,
            created,
        });
        let environment = environment.unwrap_or_else(|| deployment.environment.clone());
        deployment.environment = environment.clone();
        if supersedes {
            let earlier = self.model.deployments.range(..id);
            let active = earlier
                .filter(|(_, other)| other.environment == environment && other.state() == "ACTIVE");
            for other in active.map(|(id, _)| *id).collect::<Vec<_>>() {
                self.add_deployment_status(
                    other,
                    NewStatus {
                        state: "inactive".into(),
                        ..NewStatus::default()
                    },
                )?;
            }
        }
        Ok(())
    }

    fn auto_merge(&mut self, reference: &str, commit: &str, trunk: &str) -> Result<()> {
        let is_branch = !is_oid(reference) && self.tip(reference).is_ok();
        let Some(tree) = self
            .origin
            .merged_tree(trunk, commit)?
            .filter(|_| is_branch)
        else {
            return Err(Error::new(
                Kind::Conflict,
                format!("Conflict merging {TRUNK} into {reference}."),
            ));
        };
        let message = format!("Auto-merged {TRUNK} into {reference} on deployment.\n");
        let merge = self
            .origin
            .commit(&tree, &[commit, trunk], self.actor, &message)?;
        self.write_branch(reference, Some(&merge))
    }
}
