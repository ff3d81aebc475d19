//! Trunk's rules on GitHub, and the conditions outside the review that prevent a merge.

/// The union of classic branch protection and all rulesets, as far as the account may read them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct BranchRules {
    pub required_approval_count: u64,
    pub dismisses_stale_approvals: bool,
    pub requires_last_push_approval: bool,
    /// Classic protection requires reviews, and only an admin can read the two settings above.
    pub has_hidden_review_settings: bool,
    pub requires_resolved_threads: bool,
    pub requires_signatures: bool,
    pub requires_up_to_date: bool,
    pub forbids_squash: bool,
    pub is_locked: bool,
    /// The rules that only GitHub can evaluate, such as `code_scanning`.
    pub opaque_rule_names: Vec<String>,
    /// Reading the rulesets failed.
    pub is_incomplete: bool,
}

impl BranchRules {
    /// Whether GitHub is known to stop counting an approval after a push.
    pub fn voids_approval_on_push(&self) -> bool {
        self.dismisses_stale_approvals || self.requires_last_push_approval
    }

    /// Like [`Self::voids_approval_on_push`], but also true if the settings cannot be read.
    pub fn may_void_approval_on_push(&self) -> bool {
        self.voids_approval_on_push() || self.has_hidden_review_settings || self.is_incomplete
    }
}

/// The state of the issue that is a SubTask's Task.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TaskIssueState {
    /// It is open, completed or deleted.
    NotCancelled,
    /// It was closed as not planned, or as a duplicate.
    Cancelled,
    /// The token may not read it.
    Unknown,
}

/// A condition, other than CI and the review, that prevents the merge of an open pull request.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum MergeRestriction {
    BlockingLabel {
        label: String,
    },
    TaskCancelled,
    TaskUnknown,
    RulesUnknown,
    SquashForbidden,
    TrunkLocked,
    UnsignedCommit,
    AuthorMergeRequired,
    /// The merge needs a restack, which would dismiss the approval.
    RestackDismissesApproval,
    /// The merge needs a restack, which has to precede the approval and be pushed by another account than the approver's.
    RestackPrecedesApproval,
    /// GitHub's `mergeStateStatus` forbids the merge. It gives no reason, so `rule_names` are the possible ones.
    MergeBlocked {
        rule_names: Vec<String>,
    },
    /// A check has not passed, and one of `rule_names` may require it.
    CheckMayBeRequired {
        rule_names: Vec<String>,
    },
    /// Trunk's rules require more approvals, although GitHub gives no `reviewDecision`.
    ApprovalsMissing,
    HeadLagging,
}
