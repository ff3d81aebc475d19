//! Routes for the repository itself: permissions, rules, refs and commits.

use serde_json::{Value, json};

use super::{Call, issues, no_content, no_route, ok, views};
use crate::api::http::Response;
use crate::github::account::Account;
use crate::github::error::Result;
use crate::github::model::Place;
use crate::github::settings::Settings;
use crate::github::{FULL_NAME, Hub, NAME, OWNER, TRUNK};
use crate::graphql::Node;

pub fn route(hub: &mut Hub, call: &Call, path: &[&str]) -> Result<Response> {
    match (call.method, path) {
        ("GET", []) => ok(repository(hub)),
        ("GET", ["collaborators", login, "permission"]) => {
            hub.require_write()?;
            let account = Account::all()
                .find(|account| account.login() == *login)
                .map_or_else(no_route, Ok)?;
            let role = account.role().unwrap_or("none").to_lowercase();
            ok(json!({"permission": role, "role_name": role, "user": views::user(account)}))
        }
        ("GET", ["rules", ..]) if hub.model.settings.free_plan => Ok(Response::failure(
            403,
            "Upgrade to GitHub Pro or make this repository public to enable this feature.",
        )),
        ("GET", ["rules", "branches", branch @ ..]) => {
            call.list(rules(&hub.model.settings, &branch.join("/")), Ok)
        }
        ("GET", ["git", "ref" | "refs", "heads", branch @ ..]) => {
            let branch = branch.join("/");
            let tip = hub.tip(&branch).or_else(|_| no_route())?;
            ok(
                json!({"ref": format!("refs/heads/{branch}"), "object": {"type": "commit", "sha": tip}}),
            )
        }
        ("DELETE", ["git", "refs", "heads", branch @ ..]) => {
            hub.require_write()?;
            hub.delete_branch(&branch.join("/")).map_or_else(
                |e| Ok(Response::failure(422, &e.message)),
                |()| no_content(),
            )
        }
        (_, ["commits", commit, "comments"]) => {
            let place = Place::Commit(hub.commit_named(commit)?);
            issues::comments(hub, call, place)
        }
        _ => no_route(),
    }
}

fn repository(hub: &Hub) -> Value {
    json!({
        "id": 1,
        "node_id": Node::Repository.id(hub),
        "name": NAME,
        "full_name": FULL_NAME,
        "owner": {"login": OWNER, "type": "Organization"},
        "private": true,
        "html_url": hub.url(""),
        "default_branch": TRUNK,
        "has_issues": true,
        "allow_squash_merge": true,
        "allow_merge_commit": true,
        "allow_rebase_merge": false,
        "delete_branch_on_merge": hub.model.settings.delete_branch_on_merge,
        "permissions": {"admin": hub.actor.is_admin(), "push": hub.actor.can_write(), "pull": true},
    })
}

fn rules(settings: &Settings, branch: &str) -> Vec<Value> {
    let checks: Vec<_> = settings
        .checks_required_on(branch)
        .iter()
        .map(|name| json!({"context": name}))
        .collect();
    let review = json!({
        "dismiss_stale_reviews_on_push": settings.dismiss_stale_approvals,
        "required_approving_review_count": settings.required_approvals,
        "require_code_owner_review": false,
        "require_last_push_approval": settings.require_last_push_approval,
        "required_review_thread_resolution": settings.require_conversation_resolution,
    });
    let status = json!({"required_status_checks": checks, "strict_required_status_checks_policy": settings.require_up_to_date});
    let has_ruleset = settings.has_ruleset_on(branch);
    let rules = [
        (
            has_ruleset,
            json!({"type": "pull_request", "parameters": review}),
        ),
        (
            has_ruleset && (!checks.is_empty() || settings.require_up_to_date),
            json!({"type": "required_status_checks", "parameters": status}),
        ),
        (
            has_ruleset && settings.require_signatures,
            json!({"type": "required_signatures"}),
        ),
        (
            branch == TRUNK && settings.require_code_scanning,
            json!({"type": "code_scanning"}),
        ),
        (
            has_ruleset && settings.merge_queue,
            json!({"type": "merge_queue", "parameters": {"merge_method": "SQUASH"}}),
        ),
        (
            has_ruleset || settings.forbid_force_push,
            json!({"type": "non_fast_forward"}),
        ),
    ];
    rules
        .into_iter()
        .filter_map(|(applies, rule)| applies.then_some(rule))
        .collect()
}
