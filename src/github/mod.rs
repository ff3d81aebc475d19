//! Typed requests to GitHub, all sent through `gh api`. Each file adds the methods of one resource
//! to [`GitHub`].

mod actions;
mod address;
mod branch_rules;
mod client;
mod comments;
mod commit_ci;
mod deployments;
mod error;
mod freeze;
mod graphql_data;
mod issues;
mod poll;
mod pull_request_pages;
mod pull_request_queries;
mod pull_request_writes;
mod response;
mod response_cache;
mod settings;
mod task_states;

pub use actions::{ActionsRun, Annotation, CheckRunReport};
pub use address::RepositoryAddress;
pub use client::GitHub;
pub use deployments::{JournalPages, PageSelection, RELEASE_ENVIRONMENT};
pub use error::{GitHubError, contains_phrase};
pub use issues::{IssueState, SubIssue, TaskIssue};
pub use poll::Poll;
pub use pull_request_queries::PullRequestQuery;
pub use pull_request_writes::{ApproverRole, NewPullRequest};
pub use response::HttpResponse;
pub use response_cache::{RecordedResponses, ResponseCache};
pub use settings::RepositorySettings;
