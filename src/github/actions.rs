//! GitHub Actions: the annotations and log of a job, reruns, and workflow dispatch.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::address::GITHUB_HOST;
use super::client::GitHub;
use super::graphql_data::{include_document, parse_list, parse_value, take_value};
use super::response::sanitize_server_text;
use crate::messages::Result;
use crate::model::{Branch, limits};
use crate::runner::CaptureMode;

const JOB_LOG_TAIL_BYTES: usize = 16 * limits::MAX_OUTPUT_BYTES;

#[derive(Debug, Serialize, JsonSchema)]
pub struct Annotation {
    pub path: String,
    pub line: Option<u64>,
    pub message: String,
}

/// The output of a check run, sanitized for display.
#[derive(Debug, Default)]
pub struct CheckRunReport {
    pub summary: Option<String>,
    pub annotations: Vec<Annotation>,
}

#[derive(Debug, Deserialize)]
pub struct ActionsRun {
    pub id: u64,
    #[serde(default)]
    pub display_title: String,
    /// `None` until the run has ended.
    pub conclusion: Option<String>,
    #[serde(default)]
    pub html_url: String,
}

impl GitHub {
    pub fn get_check_run_report(&self, check_run_id: &str) -> Result<CheckRunReport> {
        let mut data = self.run_query(
            include_document!("annotations"),
            &json!({ "id": check_run_id }),
        )?;
        let annotation_nodes: Vec<Value> = parse_list(take_value(&mut data, "/node/annotations"))?;
        let summary = sanitize_field(&data["node"]["summary"]);
        Ok(CheckRunReport {
            summary: (!summary.is_empty()).then_some(summary),
            annotations: annotation_nodes.iter().map(parse_annotation).collect(),
        })
    }

    /// Returns the end of a job's log, not sanitized, or `None` if it cannot be downloaded.
    pub fn get_job_log_tail(&self, job_id: u64) -> Result<Option<String>> {
        let endpoint = self.format_endpoint(&format!("actions/jobs/{job_id}/logs"));
        // No `-i`: the headers would be dropped with the beginning of the log.
        let spec = self
            .build_gh_spec()
            .with_args(["api", "--hostname", &self.address.host, &endpoint])
            .with_capture(CaptureMode::StdoutTail(JOB_LOG_TAIL_BYTES));
        let mut output = self.run_authenticated(&spec)?;
        // Recent gh versions require this flag for a log with color codes, and older ones reject it.
        if output.get_stderr_text().contains("escape sequences") {
            output = self.run_authenticated(&spec.with_arg("--allow-escape-sequences"))?;
        }
        Ok(output.is_success().then(|| output.get_stdout_text()))
    }

    pub fn rerun_failed_jobs(&self, run_id: u64) -> Result<()> {
        self.write_resource(
            "POST",
            &format!("actions/runs/{run_id}/rerun-failed-jobs"),
            &json!({}),
        )?;
        Ok(())
    }

    /// Returns the id of the new run, or `None` if the server does not report it.
    pub fn dispatch_workflow(
        &self,
        workflow_file: &str,
        branch: &Branch,
        inputs: &Value,
    ) -> Result<Option<u64>> {
        let mut request = json!({ "ref": branch, "inputs": inputs });
        // Enterprise Server rejects `return_run_details`.
        if self.address.host == GITHUB_HOST {
            request["return_run_details"] = json!(true);
        }
        let resource_path = format!("actions/workflows/{workflow_file}/dispatches");
        let response = self.write_resource("POST", &resource_path, &request)?;
        Ok(response["workflow_run_id"].as_u64())
    }

    pub fn get_workflow_run(&self, run_id: u64) -> Result<ActionsRun> {
        parse_value(self.read_resource(&format!("actions/runs/{run_id}"))?)
    }

    /// Lists the 50 newest runs of `workflow_file` that were started by a dispatch.
    pub fn list_dispatched_runs(&self, workflow_file: &str) -> Result<Vec<ActionsRun>> {
        let resource_path =
            format!("actions/workflows/{workflow_file}/runs?event=workflow_dispatch&per_page=50");
        let mut response = self.read_resource(&resource_path)?;
        parse_value(take_value(&mut response, "/workflow_runs"))
    }
}

fn parse_annotation(node: &Value) -> Annotation {
    Annotation {
        path: sanitize_field(&node["path"]),
        line: node["location"]["start"]["line"].as_u64(),
        message: sanitize_field(&node["message"]),
    }
}

fn sanitize_field(field: &Value) -> String {
    sanitize_server_text(field.as_str().unwrap_or_default())
}
