//! Starts the GitHub Actions runner after a decision that sends it no event.

use serde_json::json;

use crate::context::Context;
use crate::messages::{self, Result};
use crate::model::setup_files::ADVANCE_WORKFLOW_FILE;
use crate::store::RefSnapshot;

/// Does nothing if trunk lacks the runner's workflow. A failure is only a warning, since the decision is recorded.
pub(super) fn start_actions_runner(context: &Context, refs: &RefSnapshot) {
    if let Err(error) = dispatch_advance_workflow(context, refs) {
        context.add_warning(messages::gate::format_runner_not_started(error));
    }
}

fn dispatch_advance_workflow(context: &Context, refs: &RefSnapshot) -> Result<()> {
    let trunk_tip = refs.require_trunk_tip()?;
    if context
        .git
        .read_file(trunk_tip, ADVANCE_WORKFLOW_FILE, 0)?
        .is_none()
    {
        return Ok(());
    }
    let (_, file_name) = ADVANCE_WORKFLOW_FILE.rsplit_once('/').unwrap_or_default();
    let trunk = context.store.refs.get_trunk();
    context
        .get_github()?
        .dispatch_workflow(file_name, &trunk, &json!({}))?;
    Ok(())
}
