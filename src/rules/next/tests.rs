use serde_json::json;

use super::{CheckFacts, CommandOutcome, SubtaskFacts, get_next_actions, should_skip_wait};
use crate::model::delivery::{DeliveryState, RolloutTarget};
use crate::model::subtask_state::{ApprovalState, CiState, ParentState};
use crate::model::worktree_status::{WorktreePresence, WorktreeStatus};
use crate::model::{NextAction, Risk};
use crate::rules::fixtures::{
    StateEdit, add_blocking_thread, build_state, set_merged, set_pull_request, set_queued,
    set_unpublished,
};
use crate::rules::rollout::RolloutProgress;

const REPLY: &str = "review reply --revision rv-3 --thread thread-c1 --body-file reply.md";
const UPDATE: &str = "review update --revision rv-3";
const WAIT: &str = "status --wait";

#[track_caller]
fn assert_next(outcome: CommandOutcome<'_>, expected: &[&str]) {
    let command_lines: Vec<_> = get_next_actions(&outcome)
        .iter()
        .map(NextAction::to_command_line)
        .collect();
    assert_eq!(command_lines, expected);
}

/// Runs `assert` on the edited state, with a clean worktree that is the current directory.
fn with_subtask(edit: StateEdit, assert: impl FnOnce(SubtaskFacts<'_>)) {
    let status = WorktreeStatus {
        is_current: true,
        ..WorktreeStatus::default()
    };
    assert(SubtaskFacts {
        state: &build_state(edit),
        worktree: &WorktreePresence::Present(status),
    });
}

fn build_rollouts(
    deploy_state: DeliveryState,
    release_state: DeliveryState,
) -> [RolloutProgress; 2] {
    [
        RolloutProgress {
            target: RolloutTarget::Deploy,
            state: deploy_state,
            prerequisite: None,
        },
        RolloutProgress {
            target: RolloutTarget::Release("42".parse().unwrap()),
            state: release_state,
            prerequisite: None,
        },
    ]
}

#[test]
fn every_review_state_has_a_next_action() {
    let cases: [(StateEdit, &[&str]); 11] = [
        (|_| {}, &["sync", "admin advance"]),
        (|state| state.is_ready = false, &["gate ready sk-101"]),
        (
            |state| state.approval.state = ApprovalState::None,
            &["gate approve sk-101"],
        ),
        (
            |state| state.ci.state = CiState::Pending,
            &[WAIT, "admin advance"],
        ),
        (
            |state| state.ci.state = CiState::Failed,
            &["edit_files", "check", UPDATE],
        ),
        (|state| state.ci.state = CiState::Unknown, &["ask_human"]),
        (|state| state.has_base_conflict = true, &["sync"]),
        (add_blocking_thread, &["edit_files", "check", REPLY]),
        (
            |state| set_pull_request(state, json!({ "complete": false })),
            &[WAIT],
        ),
        (set_queued, &[WAIT]),
        (
            |state| set_pull_request(state, json!({ "state": "CLOSED" })),
            &["admin discard sk-101"],
        ),
    ];
    for (edit, expected) in cases {
        with_subtask(edit, |subtask| {
            assert_next(CommandOutcome::SubtaskSummary(subtask), expected)
        });
    }
}

#[test]
fn fix_without_a_worktree_starts_with_resume_unless_reviewing() {
    let subtask = SubtaskFacts {
        state: &build_state(|state| state.ci.state = CiState::Failed),
        worktree: &WorktreePresence::NotInThisClone,
    };
    assert_next(
        CommandOutcome::SubtaskSummary(subtask),
        &["start --resume sk-101"],
    );
    let outcome = CommandOutcome::ReviewShown {
        subtask,
        has_worktree_record: false,
        is_pull_request_open: true,
    };
    assert_next(
        outcome,
        &["review comment --help", "status --wait --subtask sk-101"],
    );
}

#[test]
fn start_lists_only_the_agents_actions() {
    let cases: [(StateEdit, &[&str]); 4] = [
        (set_unpublished, &["check"]),
        (|_| {}, &["sync"]),
        (|state| state.is_ready = false, &["human_review", WAIT]),
        (|state| state.ci.state = CiState::Pending, &[WAIT]),
    ];
    for (edit, expected) in cases {
        with_subtask(edit, |subtask| {
            assert_next(CommandOutcome::SubtaskResumed(subtask), expected)
        });
    }
}

#[test]
fn check_suggests_publishing_unless_an_error_prevents_it() {
    type FactsEdit = fn(&mut CheckFacts<'_>);
    let fail_publish: FactsEdit = |facts| facts.publish_error_actions = Some(&[NextAction::Sync]);
    let cases: [(StateEdit, FactsEdit, &[&str]); 6] = [
        (
            |_| {},
            |facts| facts.has_changes = false,
            &["edit_files", "check"],
        ),
        (
            set_unpublished,
            |_| {},
            &["review open --body-file pr.md --risk high"],
        ),
        (|_| {}, |_| {}, &[UPDATE]),
        (
            |_| {},
            |facts| facts.has_unpublished_changes = false,
            &["status"],
        ),
        (|_| {}, fail_publish, &["sync"]),
        (
            |state| state.parent = ParentState::Unpublished(state.record.id.clone()),
            fail_publish,
            &[WAIT],
        ),
    ];
    for (edit_state, edit_facts, expected) in cases {
        let state = build_state(edit_state);
        let mut facts = CheckFacts {
            state: &state,
            parent: &state.parent,
            has_changes: true,
            publish_error_actions: None,
            has_unpublished_changes: true,
            risk: Risk::High,
        };
        edit_facts(&mut facts);
        assert_next(CommandOutcome::Checked(facts), expected);
    }
}

#[test]
fn sync_does_not_suggest_itself_after_an_action_or_a_github_error() {
    let cases: [(StateEdit, bool, bool, &[&str]); 4] = [
        (|_| {}, false, false, &["sync"]),
        (|_| {}, true, false, &[WAIT]),
        (|_| {}, false, true, &[WAIT]),
        (|state| state.has_base_conflict = true, true, false, &[WAIT]),
    ];
    for (edit, has_logged_actions, has_github_error, expected) in cases {
        with_subtask(edit, |subtask| {
            assert_next(
                CommandOutcome::Synced {
                    subtask,
                    has_logged_actions,
                    has_github_error,
                },
                expected,
            )
        });
    }
}

#[test]
fn new_revision_is_not_followed_by_more_edits() {
    let eject: StateEdit = |state| state.ejection_reason = Some("manual".into());
    let cases: [(StateEdit, bool, &[&str]); 3] = [
        (add_blocking_thread, false, &["edit_files", "check", REPLY]),
        (add_blocking_thread, true, &[REPLY]),
        (eject, true, &["human_review", WAIT]),
    ];
    for (edit, has_changed, expected) in cases {
        with_subtask(edit, |subtask| {
            assert_next(
                CommandOutcome::ReviewUpdated {
                    subtask,
                    has_changed,
                },
                expected,
            )
        });
    }
}

#[test]
fn review_gate_omits_the_agents_actions() {
    let cases: [(StateEdit, bool, &[&str]); 4] = [
        (
            |state| state.approval.state = ApprovalState::None,
            true,
            &["gate approve sk-101"],
        ),
        (
            |state| state.ci.state = CiState::Failed,
            true,
            &["status --subtask sk-101"],
        ),
        (set_merged, true, &["admin advance"]),
        (set_merged, false, &["status --subtask sk-101"]),
    ];
    for (edit, is_delivery_configured, expected) in cases {
        let state = &build_state(edit);
        assert_next(
            CommandOutcome::ReviewGateDecided {
                state,
                is_delivery_configured,
            },
            expected,
        );
    }
}

#[test]
fn status_of_a_merged_subtask_follows_its_rollouts_and_tracker() {
    use DeliveryState::{AwaitingApproval, Halted, Pending, Production, Released};
    // The rollout states, `is_tracker_behind`, then the expected `should_skip_wait` and `next`.
    let cases: [(_, _, bool, bool, &[&str]); 4] = [
        (Pending, Pending, false, false, &["admin advance"]),
        (
            AwaitingApproval,
            Halted,
            true,
            false,
            &["gate deploy", "gate release 42"],
        ),
        (Production, Released, true, true, &["admin advance"]),
        (Production, Released, false, true, &[]),
    ];
    let subtask = SubtaskFacts {
        state: &build_state(set_merged),
        worktree: &WorktreePresence::NotInThisClone,
    };
    for (deploy_state, release_state, is_tracker_behind, skips_wait, expected) in cases {
        let rollouts = &build_rollouts(deploy_state, release_state);
        assert_eq!(should_skip_wait(subtask, rollouts), skips_wait);
        assert_next(
            CommandOutcome::SubtaskStatus {
                subtask,
                rollouts,
                is_tracker_behind,
                has_permanent_github_error: false,
            },
            expected,
        );
    }
}

#[test]
fn overview_points_to_subtasks_and_never_waits_on_a_permanent_error() {
    let cases: [(StateEdit, bool, &[&str]); 5] = [
        (|_| {}, false, &["status --subtask sk-101", "admin advance"]),
        (
            |state| state.is_ready = false,
            false,
            &["gate ready sk-101"],
        ),
        (
            |state| state.ci.state = CiState::Unknown,
            false,
            &["ask_human"],
        ),
        (|state| state.pull_request = None, true, &["ask_human"]),
        (set_merged, false, &["admin advance"]),
    ];
    let rollouts = &build_rollouts(DeliveryState::Pending, DeliveryState::Pending);
    for (edit, has_permanent_github_error, expected) in cases {
        with_subtask(edit, |subtask| {
            let outcome = CommandOutcome::TaskStatus {
                task_id: &subtask.state.record.task,
                subtasks: &[subtask, subtask],
                rollouts,
                has_permanent_github_error,
            };
            assert_next(outcome, expected);
        });
    }
}

#[test]
fn administrative_outcomes_have_next_actions() {
    let pending_rollouts = build_rollouts(DeliveryState::Pending, DeliveryState::Pending);
    let pending_deploy = &pending_rollouts[..1];
    let children = ["sk-102".parse().unwrap()];
    let remedies = [NextAction::Init, NextAction::DoctorRepair, NextAction::Init];
    let publish_setup = "start --task setup --type chore --title 'Set up workflow' --init-files";
    let cases: [(CommandOutcome<'_>, &[&str]); 9] = [
        (
            CommandOutcome::RepositoryStatus {
                subtasks: &[],
                rollouts: pending_deploy,
                has_permanent_github_error: false,
            },
            &["start --help"],
        ),
        (
            CommandOutcome::Advanced {
                rollouts: pending_deploy,
            },
            &["status --all"],
        ),
        (
            CommandOutcome::Advanced {
                rollouts: &pending_rollouts,
            },
            &["admin advance", "status --all"],
        ),
        (
            CommandOutcome::InitializedInCheckout {
                has_unpublished_files: true,
                has_agent_account: false,
            },
            &[publish_setup, "admin identity", "admin doctor"],
        ),
        (
            CommandOutcome::InitializedWithoutRemote,
            &["ask_human", "admin doctor"],
        ),
        (
            CommandOutcome::Discarded {
                children: &children,
            },
            &["status --subtask sk-102", "status"],
        ),
        (
            CommandOutcome::Diagnosed {
                remedies: &remedies,
                is_healthy: false,
            },
            &["admin init", "admin doctor --repair"],
        ),
        (
            CommandOutcome::Diagnosed {
                remedies: &[],
                is_healthy: false,
            },
            &["ask_human"],
        ),
        (
            CommandOutcome::Diagnosed {
                remedies: &[],
                is_healthy: true,
            },
            &["status"],
        ),
    ];
    for (outcome, expected) in cases {
        assert_next(outcome, expected);
    }
}
