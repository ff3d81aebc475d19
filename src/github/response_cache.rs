//! Records the GraphQL responses of one read, so that another process can repeat the read without a request.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde_json::{Map, Value, json};

use super::client::GitHub;
use super::graphql_data::{ApiError, PartialData, parse_value, take_value};
use crate::messages::Result;
use crate::model::Digest;

/// Response bodies by the digest of their request.
pub type RecordedResponses = BTreeMap<Digest, Value>;

pub struct ResponseCache {
    responses: Mutex<RecordedResponses>,
}

impl ResponseCache {
    /// The fields of `merge_state` replace those of the pull request in `responses`.
    pub fn new(mut responses: RecordedResponses, merge_state: &Map<String, Value>) -> Self {
        for body in responses.values_mut() {
            for (field, value) in merge_state {
                if let Some(recorded_value) = body.pointer_mut(&format!("/data/pulls/0/{field}")) {
                    recorded_value.clone_from(value);
                }
            }
        }
        Self {
            responses: Mutex::new(responses),
        }
    }

    pub fn take_responses(&self) -> RecordedResponses {
        std::mem::take(&mut self.lock_responses())
    }

    fn lock_responses(&self) -> MutexGuard<'_, RecordedResponses> {
        self.responses
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }
}

impl GitHub {
    /// Like `run_partial_query`, but uses the response in `cache`, or adds it unless it has a transient error.
    pub(super) fn run_cached_query(
        &self,
        document: &str,
        variables: &Value,
        cache: Option<&ResponseCache>,
    ) -> Result<PartialData> {
        let Some(cache) = cache else {
            return self.run_partial_query(document, variables);
        };
        let key = Digest::from_parts([document, &variables.to_string()]);
        let recorded_body = cache.lock_responses().get(&key).cloned();
        if let Some(mut body) = recorded_body {
            return Ok(PartialData {
                data: take_value(&mut body, "/data"),
                errors: parse_value(take_value(&mut body, "/errors"))?,
            });
        }
        let response = self.run_partial_query(document, variables)?;
        if !response.errors.iter().any(is_transient_error) {
            let errors: Vec<_> = response
                .errors
                .iter()
                .map(|error| json!({ "type": error.error_type, "message": error.message, "path": error.path }))
                .collect();
            let body = json!({ "data": response.data, "errors": errors });
            cache.lock_responses().insert(key, body);
        }
        Ok(response)
    }
}

/// Whether a repeated request might not have `error`. Some plans have no `rules`.
pub(super) fn is_transient_error(error: &ApiError) -> bool {
    !matches!(error.error_type.as_str(), "FORBIDDEN" | "NOT_FOUND") && !error.is_under("rules")
}
