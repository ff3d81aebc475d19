//! The paths of the files that `admin init` writes.

use super::policy::POLICY_FILE;

pub const LAUNCHER_FILE: &str = "tools/workflow";
pub const AGENTS_FILE: &str = "AGENTS.md";
pub const IGNORE_FILE: &str = ".gitignore";
pub const ADVANCE_WORKFLOW_FILE: &str = ".github/workflows/advance.yml";
pub const ADVANCE_TIMER_FILE: &str = ".github/workflows/advance-timer.yml";
pub const CLAUDE_SETTINGS_FILE: &str = ".claude/settings.json";
pub const MCP_SETTINGS_FILE: &str = ".mcp.json";
pub const SKILL_FILE: &str = ".claude/skills/workflow/SKILL.md";

pub fn is_setup_file(path: &str) -> bool {
    [
        POLICY_FILE,
        LAUNCHER_FILE,
        AGENTS_FILE,
        IGNORE_FILE,
        ADVANCE_WORKFLOW_FILE,
        ADVANCE_TIMER_FILE,
        CLAUDE_SETTINGS_FILE,
        MCP_SETTINGS_FILE,
        SKILL_FILE,
    ]
    .contains(&path)
}
