//! Asks people to review a published change.

use std::collections::BTreeSet;

use crate::context::Context;
use crate::messages;
use crate::model::text::join_with_commas;
use crate::model::thread::Login;

/// The change is already published, so a failure is only a warning.
pub fn request_reviews(
    context: &Context,
    pull_number: u64,
    reviewers: &[Login],
    change_requesters: &[String],
) {
    let logins: BTreeSet<&str> = reviewers
        .iter()
        .map(Login::as_str)
        .chain(change_requesters.iter().map(String::as_str))
        .collect();
    if logins.is_empty() {
        return;
    }
    let result = context
        .get_github()
        .and_then(|github| github.request_reviewers(pull_number, &logins));
    if let Err(error) = result {
        context.add_warning(messages::review::decision::format_reviewers_not_requested(
            join_with_commas(logins),
            error,
        ));
    }
}
