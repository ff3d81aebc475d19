//! The colour of each state: green for success, red for failure, yellow for waiting, cyan for work in progress.

use super::fields::FormatValue;
use super::style::{CYAN, GREEN, PLAIN, RED, YELLOW, format_styled};
use crate::model::Risk;
use crate::model::check::LocalCheckStatus;
use crate::model::delivery::DeliveryState;
use crate::model::output::DependencyState;
use crate::model::records::TrackerProgress;
use crate::model::subtask_state::{ApprovalState, CiState, LifecycleState};
use crate::services::doctor::FindingStatus;
use crate::services::init::WriteOutcome;
use crate::services::sync::ApprovalEffect;

impl FormatValue for LifecycleState {
    fn format_value(&self) -> String {
        let style = match self {
            Self::Approved | Self::Merged => GREEN,
            Self::Closed => RED,
            Self::Queued | Self::Unknown => YELLOW,
            Self::Development | Self::Draft | Self::Review => CYAN,
        };
        format_styled(style, self)
    }
}

impl FormatValue for DependencyState {
    fn format_value(&self) -> String {
        let style = match self {
            Self::Merged => GREEN,
            Self::Closed => RED,
            Self::Unpublished | Self::Open => PLAIN,
        };
        format_styled(style, self)
    }
}

impl FormatValue for ApprovalState {
    fn format_value(&self) -> String {
        let style = match self {
            Self::Approved => GREEN,
            Self::Outdated | Self::Unknown => YELLOW,
            Self::None => PLAIN,
        };
        format_styled(style, self)
    }
}

impl FormatValue for ApprovalEffect {
    fn format_value(&self) -> String {
        let style = match self {
            Self::Kept => GREEN,
            Self::Lost => RED,
            Self::Unknown => YELLOW,
            Self::None => PLAIN,
        };
        format_styled(style, self)
    }
}

impl FormatValue for CiState {
    fn format_value(&self) -> String {
        let style = match self {
            Self::Passed => GREEN,
            Self::Failed => RED,
            Self::Pending | Self::Unknown => YELLOW,
            Self::None | Self::Disabled => PLAIN,
        };
        format_styled(style, self)
    }
}

impl FormatValue for LocalCheckStatus {
    fn format_value(&self) -> String {
        let style = match self {
            Self::Passed | Self::Cached => GREEN,
            Self::Failed => RED,
            Self::Skipped => PLAIN,
        };
        format_styled(style, self)
    }
}

impl FormatValue for Risk {
    fn format_value(&self) -> String {
        let style = match self {
            Self::High => RED,
            Self::Normal => PLAIN,
        };
        format_styled(style, self)
    }
}

impl FormatValue for TrackerProgress {
    fn format_value(&self) -> String {
        let style = match self {
            Self::Merged | Self::Released => GREEN,
            Self::Development | Self::Review => CYAN,
            Self::Deployed | Self::Cancelled => PLAIN,
        };
        format_styled(style, self)
    }
}

impl FormatValue for DeliveryState {
    fn format_value(&self) -> String {
        let style = match self {
            Self::Approved | Self::Production | Self::Released => GREEN,
            Self::Failed | Self::Rejected | Self::RolledBack | Self::Halted => RED,
            Self::Paused
            | Self::Unknown
            | Self::Pending
            | Self::AwaitingApproval
            | Self::Canary
            | Self::RollingOut => YELLOW,
            Self::NotRequired | Self::Validating | Self::RollingBack | Self::Halting => PLAIN,
            Self::NotConfigured => return String::new(),
        };
        format_styled(style, self)
    }
}

impl FormatValue for FindingStatus {
    fn format_value(&self) -> String {
        let style = match self {
            Self::Ok | Self::Repaired => GREEN,
            Self::Problem => RED,
            Self::Warning => YELLOW,
        };
        format_styled(style, self)
    }
}

impl FormatValue for WriteOutcome {
    fn format_value(&self) -> String {
        let style = match self {
            Self::Created | Self::Extended | Self::Kept => GREEN,
            Self::Unchanged | Self::OnTrunk => PLAIN,
        };
        format_styled(style, self)
    }
}
