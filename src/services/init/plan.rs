//! Chooses the set-up files for a checkout, and their content.

use super::files::SetupFile;
use super::policy_template::{CiPresence, format_policy};
use super::project::Project;
use super::toolchains::{Toolchain, detect_toolchains};
use crate::git::Checkout;
use crate::messages::{self, Result};
use crate::model::Oid;
use crate::model::ids::WorkflowFileName;
use crate::model::policy::POLICY_FILE;
use crate::model::setup_files::{
    ADVANCE_TIMER_FILE, ADVANCE_WORKFLOW_FILE, AGENTS_FILE, CLAUDE_SETTINGS_FILE, IGNORE_FILE,
    LAUNCHER_FILE, MCP_SETTINGS_FILE, SKILL_FILE,
};
use crate::rules::triggers::{ActionsWorkflow, OTHER_CI_PATHS, WORKFLOWS_DIRECTORY};

const LAUNCHER_TEMPLATE: &str = include_str!("../../templates/launcher.sh");
const AGENTS_SECTION_TEMPLATE: &str = include_str!("../../templates/agents-section.md");
const ADVANCE_WORKFLOW_TEMPLATE: &str = include_str!("../../templates/advance.yml");
const ADVANCE_TIMER_TEMPLATE: &str = include_str!("../../templates/advance-timer.yml");
const AGENT_SETTINGS_TEMPLATES: [(&str, &str); 3] = [
    (
        CLAUDE_SETTINGS_FILE,
        include_str!("../../templates/claude-settings.json"),
    ),
    (MCP_SETTINGS_FILE, include_str!("../../templates/mcp.json")),
    (SKILL_FILE, include_str!("../../templates/SKILL.md")),
];
/// The head branch against which the triggers of workflows are evaluated.
const EXAMPLE_BRANCH: &str = "feature/sk-101";

#[derive(Clone)]
pub struct InitOptions {
    /// Also write the GitHub Actions workflow that runs `admin advance`.
    pub include_actions_workflow: bool,
    /// Also write Claude Code's settings.
    pub include_agent_settings: bool,
}

/// The checkout that receives the set-up files.
pub struct InitTarget<'a> {
    pub checkout: Checkout<'a>,
    pub trunk_name: &'a str,
    pub trunk_tip: Option<&'a Oid>,
    /// In a SubTask's worktree the files are ordinary edits, so they are not recorded as generated.
    pub is_subtask_worktree: bool,
    /// The policy's `deploy.workflow`.
    pub deploy_workflow_file: Option<&'a WorkflowFileName>,
}

impl InitTarget<'_> {
    pub fn is_on_trunk(&self, file: &SetupFile) -> Result<bool> {
        match self.trunk_tip {
            Some(trunk_tip) => file.is_in_commit(self.checkout.git, trunk_tip),
            None => Ok(false),
        }
    }
}

pub fn plan_setup_files(target: &InitTarget<'_>, options: &InitOptions) -> Result<Vec<SetupFile>> {
    let project = Project {
        root: target.checkout.path,
    };
    let toolchains = detect_toolchains(&project);
    let ci_workflow_names = list_ci_workflow_names(&project, target.trunk_name);
    let policy_file = build_policy_file(&project, &toolchains, &ci_workflow_names);
    let has_policy = project.has_path(POLICY_FILE) || target.is_on_trunk(&policy_file)?;

    let mut files = vec![
        policy_file,
        SetupFile::from_content(LAUNCHER_FILE, LAUNCHER_TEMPLATE),
        SetupFile::from_section(AGENTS_FILE, AGENTS_SECTION_TEMPLATE),
    ];
    // An existing policy is kept, so the commands of `toolchains` will not run and need no ignore patterns.
    if !has_policy && let Some(ignore_section) = build_ignore_section(target.checkout, &toolchains)?
    {
        files.push(ignore_section);
    }
    if options.include_actions_workflow {
        let mut workflow_names = ci_workflow_names;
        if let Some(file_name) = target.deploy_workflow_file {
            workflow_names
                .extend(load_workflow(&project, file_name.as_str()).map(|workflow| workflow.name));
        }
        files.push(build_advance_workflow(&workflow_names)?);
        files.push(SetupFile::from_content(
            ADVANCE_TIMER_FILE,
            ADVANCE_TIMER_TEMPLATE,
        ));
    }
    if options.include_agent_settings {
        for (path, template) in AGENT_SETTINGS_TEMPLATES {
            files.push(SetupFile::from_content(path, template));
        }
    }
    Ok(files)
}

/// The names of the Actions workflows that run for a pull request into `trunk_name`.
fn list_ci_workflow_names(project: &Project<'_>, trunk_name: &str) -> Vec<String> {
    let mut workflow_names = Vec::new();
    for file_name in project.list_file_names(WORKFLOWS_DIRECTORY) {
        if let Some(workflow) = load_workflow(project, &file_name)
            && workflow.is_triggered_by_push(EXAMPLE_BRANCH, trunk_name)
        {
            workflow_names.push(workflow.name);
        }
    }
    workflow_names
}

fn load_workflow(project: &Project<'_>, file_name: &str) -> Option<ActionsWorkflow> {
    let path = format!("{WORKFLOWS_DIRECTORY}/{file_name}");
    ActionsWorkflow::parse(&path, &project.read_text(&path))
}

fn build_policy_file(
    project: &Project<'_>,
    toolchains: &[Toolchain],
    ci_workflow_names: &[String],
) -> SetupFile {
    let build_file =
        |ci_presence| SetupFile::from_content(POLICY_FILE, format_policy(toolchains, ci_presence));
    if !ci_workflow_names.is_empty() {
        return build_file(CiPresence::Present);
    }
    match OTHER_CI_PATHS
        .into_iter()
        .find(|path| project.has_path(path))
    {
        Some(ci_path) => build_file(CiPresence::Present)
            .with_note(messages::init::format_external_ci_note(ci_path)),
        None => build_file(CiPresence::Absent).with_note(messages::init::format_no_ci_note()),
    }
}

/// The `.gitignore` patterns that `checkout` lacks, since a check fails if it creates files that are not ignored.
fn build_ignore_section(
    checkout: Checkout<'_>,
    toolchains: &[Toolchain],
) -> Result<Option<SetupFile>> {
    let mut missing_patterns = Vec::new();
    for &pattern in toolchains
        .iter()
        .flat_map(|toolchain| &toolchain.ignore_patterns)
    {
        let example_path = pattern.trim_start_matches('/').replace('*', "x");
        if checkout
            .filter_ignored_paths(&[example_path.into()])?
            .is_empty()
        {
            missing_patterns.push(pattern);
        }
    }
    if missing_patterns.is_empty() {
        return Ok(None);
    }
    let section = format!(
        "# Made by the checks and the set-up in {POLICY_FILE}\n{}\n",
        missing_patterns.join("\n")
    );
    Ok(Some(SetupFile::from_section(IGNORE_FILE, section)))
}

/// The end of a workflow in `workflow_names` starts a pass.
fn build_advance_workflow(workflow_names: &[String]) -> Result<SetupFile> {
    let mut content = ADVANCE_WORKFLOW_TEMPLATE.to_owned();
    if !workflow_names.is_empty() {
        let trigger = format!("workflows: {}", serde_json::to_string(workflow_names)?);
        content = content.replace("workflows: [CI]", &trigger);
    }
    let note = messages::init::format_github_app_note(ADVANCE_WORKFLOW_FILE);
    Ok(SetupFile::from_content(ADVANCE_WORKFLOW_FILE, content).with_note(note))
}
