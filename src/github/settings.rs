//! The repository's settings and branch rules, as far as the account may read them.

use serde_json::json;

use super::address::GITHUB_HOST;
use super::branch_rules::parse_branch_rules;
use super::client::GitHub;
use super::error::{GitHubError, contains_phrase};
use super::graphql_data::{PartialData, include_document};
use crate::messages::Result;
use crate::model::Branch;
use crate::model::branch_rules::BranchRules;

pub struct RepositorySettings {
    /// The login of the authenticated account.
    pub viewer: String,
    /// `None` for a GitHub App, which has permissions but no role.
    pub role: Option<String>,
    pub is_archived: bool,
    pub has_merge_queue: bool,
    /// How many approvals a merge into trunk requires. `None` if the rules cannot be read.
    pub required_approvals: Option<u64>,
    pub rules: BranchRules,
}

impl GitHub {
    pub fn get_repository_settings(&self, trunk: &Branch) -> Result<RepositorySettings> {
        let variables = json!({
            "owner": self.address.owner,
            "name": self.address.name,
            "trunk": trunk.to_ref_name(),
            "trunkName": trunk,
        });
        let PartialData { data, errors } = self.run_partial_query(
            include_document!("settings", "branch_rules.fragment"),
            &variables,
        )?;
        // Errors under `trunk` are expected: some tokens and plans may not read branch rules.
        if let Some(error) = errors.iter().find(|error| !error.is_under("trunk")) {
            return Err(GitHubError::from_invalid_response(&error.message).into());
        }
        let repository = &data["repository"];
        let rules = parse_branch_rules(repository, &errors);
        // An App may not read `branchProtectionRule`, but `refUpdateRule` has the same count.
        let has_viewer_rule = repository["trunk"]["refUpdateRule"].is_object();
        let is_count_known = errors
            .iter()
            .all(|error| has_viewer_rule && error.is_under("branchProtectionRule"));
        let required_approvals =
            Some(rules.required_approval_count).filter(|&count| count > 0 || is_count_known);
        Ok(RepositorySettings {
            viewer: data["viewer"]["login"].as_str().unwrap_or_default().into(),
            role: repository["viewerPermission"]
                .as_str()
                .map(str::to_lowercase),
            is_archived: repository["isArchived"] == true,
            has_merge_queue: repository["mergeQueue"].is_object(),
            required_approvals,
            rules,
        })
    }

    /// Whether GitHub says that the repository is private and on the Free plan, which has neither branch rules nor
    /// environments. Only the rules' endpoint names that cause. False if the request fails for any other reason.
    pub fn is_limited_by_free_plan(&self, trunk: &Branch) -> bool {
        self.read_resource(&format!("rules/branches/{trunk}"))
            .is_err_and(|error| contains_phrase(&error, "Upgrade to GitHub"))
    }

    /// Whether the host is neither github.com nor a `ghe.com` subdomain.
    pub fn is_enterprise_server(&self) -> bool {
        self.address.host != GITHUB_HOST && !self.address.host.ends_with(".ghe.com")
    }

    /// Whether a ruleset would reject a force push to `branch`, which need not exist.
    pub fn is_force_push_forbidden(&self, branch: &Branch) -> Result<bool> {
        let response = self.read_resource(&format!("rules/branches/{branch}?per_page=100"))?;
        let mut rules = response.as_array().into_iter().flatten();
        Ok(rules.any(|rule| rule["type"] == "non_fast_forward"))
    }
}
