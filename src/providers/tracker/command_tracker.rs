//! A tracker that is reached through the policy's `[task] command`.

use serde_json::Value;

use super::item::TrackerItem;
use crate::messages::Result;
use crate::model::policy::TrackerConfig;
use crate::model::records::{Subtask, TrackerProgress};
use crate::model::{TaskId, text};
use crate::providers::command::{ProviderCheckout, ProviderResponse};
use crate::providers::error::ProviderError;
use crate::providers::request::{ProviderRequest, TrackerRequest};
use crate::runner::ProcessRunner;
use crate::runner::redaction::sanitize_output;

/// The limit for an item's key and URL, which are stored in the shared record.
const MAX_ITEM_FIELD_BYTES: usize = 500;

pub struct CommandTracker<'a> {
    pub checkout: ProviderCheckout,
    pub config: &'a TrackerConfig,
    pub runner: &'a ProcessRunner,
}

impl CommandTracker<'_> {
    pub(super) fn get_task_state(&self, task_id: &TaskId) -> Result<String> {
        let response = self.send_request(&TrackerRequest::build_get(task_id))?;
        Ok(response.state.unwrap_or_else(|| "open".to_owned()))
    }

    pub(super) fn link_subtask(&self, subtask: &Subtask) -> Result<TrackerItem> {
        let response = self.send_request(&TrackerRequest::build_link(subtask))?;
        let key = match response.item {
            Some(Value::String(key)) => sanitize_item_field(&key),
            Some(json_value) => sanitize_item_field(&json_value.to_string()),
            None => subtask.id.to_string(),
        };
        Ok(TrackerItem {
            key,
            url: response.url.as_deref().map(sanitize_item_field),
        })
    }

    pub(super) fn update_item(
        &self,
        subtask: &Subtask,
        item_key: &str,
        progress: TrackerProgress,
    ) -> Result<()> {
        self.send_request(&TrackerRequest::build_update(subtask, item_key, progress))?;
        Ok(())
    }

    /// A tracker action is not polled, so a `pending` response is an error and the request has to be repeated.
    fn send_request(&self, request: &TrackerRequest<'_>) -> Result<ProviderResponse> {
        let response = self.checkout.run_provider(
            self.runner,
            &self.config.command,
            self.config.timeout,
            request,
        )?;
        if response.pending {
            return Err(ProviderError::TrackerPending {
                action: request.get_action(),
            }
            .into());
        }
        Ok(response)
    }
}

fn sanitize_item_field(field: &str) -> String {
    text::truncate_end(&sanitize_output(field.as_bytes()), MAX_ITEM_FIELD_BYTES)
}
