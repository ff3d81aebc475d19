//! Each account's use of GitHub's rate limits. It is stored apart from the model, so that a read does not save the model.

use std::collections::BTreeMap;
use std::{fs, io};

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::http::Response;
use crate::github::Hub;
use crate::github::account::Account;
use crate::github::time::Time;
use crate::layout::{Sandbox, write_atomically};

pub const HOURLY_POINTS: u64 = 5000;
const HOUR_SECONDS: i64 = 3600;
/// The secondary limits on requests that create content: a window in seconds, and the request count that it allows.
const CREATION_LIMITS: [(i64, usize); 2] = [(60, 80), (HOUR_SECONDS, 500)];
const USAGE_FILE: &str = "usage.json";

/// An account's GraphQL points in the current hour.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct PointBudget {
    pub used_points: u64,
    pub reset_second: i64,
}

impl PointBudget {
    pub fn get_remaining_points(self) -> u64 {
        HOURLY_POINTS.saturating_sub(self.used_points)
    }

    pub fn add_headers(self, response: Response) -> Response {
        response
            .with("X-Ratelimit-Remaining", self.get_remaining_points())
            .with("X-Ratelimit-Reset", self.reset_second)
    }
}

#[derive(Default, Serialize, Deserialize)]
struct AccountUsage {
    budget: PointBudget,
    total_points: u64,
    creation_seconds: Vec<i64>,
}

type UsageByAccount = BTreeMap<Account, AccountUsage>;

/// Charges `hub.actor` for a request that costs `points`, which is zero for REST. Returns the remaining budget, or the
/// response of a limit that the request exceeds. `hub` must hold the lock.
pub fn charge_request(
    sandbox: &Sandbox,
    hub: &Hub,
    points: u64,
    creates_content: bool,
) -> anyhow::Result<Result<PointBudget, Response>> {
    let now = Time::now().seconds();
    let mut usage_by_account = read_usage(sandbox)?;
    let usage = usage_by_account.entry(hub.actor).or_default();
    if now >= usage.budget.reset_second {
        usage.budget = PointBudget {
            used_points: 0,
            reset_second: now + HOUR_SECONDS,
        };
    }
    if points > 0 && usage.budget.get_remaining_points() == 0 {
        let message = "API rate limit exceeded for this account.";
        let body = json!({"errors": [{"type": "RATE_LIMITED", "message": message}]});
        return Ok(Err(usage.budget.add_headers(Response::json(200, &body))));
    }
    if creates_content && hub.model.settings.like_github {
        for (window_seconds, max_count) in CREATION_LIMITS {
            let is_in_window = |second: &&i64| **second > now - window_seconds;
            if usage.creation_seconds.iter().filter(is_in_window).count() >= max_count {
                let message = "You have exceeded a secondary rate limit and have been temporarily blocked from content creation.";
                return Ok(Err(Response::failure(403, message).with("Retry-After", 60)));
            }
        }
        usage.creation_seconds.push(now);
    }
    usage.budget.used_points += points;
    usage.total_points += points;
    let budget = usage.budget;
    write_usage(sandbox, &usage_by_account)?;
    Ok(Ok(budget))
}

/// Returns the points that all accounts have spent since the last reset. `should_reset` also restores their budgets.
pub fn count_points(sandbox: &Sandbox, should_reset: bool) -> anyhow::Result<u64> {
    let _locked_hub = Hub::open(sandbox, Account::Human)?;
    let usage_by_account = read_usage(sandbox)?;
    if should_reset {
        write_usage(sandbox, &UsageByAccount::new())?;
    }
    Ok(usage_by_account
        .values()
        .map(|usage| usage.total_points)
        .sum())
}

fn read_usage(sandbox: &Sandbox) -> anyhow::Result<UsageByAccount> {
    match fs::read(sandbox.private(USAGE_FILE)) {
        Ok(content) => Ok(serde_json::from_slice(&content)?),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(UsageByAccount::new()),
        Err(error) => Err(error.into()),
    }
}

fn write_usage(sandbox: &Sandbox, usage_by_account: &UsageByAccount) -> anyhow::Result<()> {
    let content = serde_json::to_vec(usage_by_account)?;
    Ok(write_atomically(&sandbox.private(USAGE_FILE), &content)?)
}
