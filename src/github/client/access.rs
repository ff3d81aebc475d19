//! Who owns the repository, and whether the account may read its checks.

use serde_json::json;

use super::GitHub;
use crate::github::error::GitHubError;
use crate::messages::Result;
use crate::model::Branch;

impl GitHub {
    pub fn is_owned_by_organization(&self) -> Result<bool> {
        let repository =
            self.run_repository_query(include_str!("../graphql/owner.graphql"), json!({}))?;
        Ok(repository["owner"]["__typename"] == "Organization")
    }

    /// A fine-grained personal access token cannot.
    pub fn can_read_checks(&self, trunk: &Branch) -> Result<bool> {
        let variables = json!({ "trunk": trunk.to_ref_name() });
        match self.run_repository_query(include_str!("../graphql/check_access.graphql"), variables)
        {
            Ok(_) => Ok(true),
            Err(error) if matches!(error.downcast_ref(), Some(GitHubError::Forbidden { .. })) => {
                Ok(false)
            }
            Err(error) => Err(error),
        }
    }
}
