//! A pull request's discussion, comments on commits, and the push access of their authors.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::client::GitHub;
use super::error::classify_pending_review_error;
use super::graphql_data::{Connection, include_document, parse_value, take_value};
use crate::messages::Result;
use crate::model::pull_request::{Comment, PullRequest};
use crate::model::thread::ThreadAnchor;
use crate::model::{ErrorCode, Oid};
use crate::runner::parallel;

impl GitHub {
    /// Returns the number of the new comment.
    pub fn post_conversation_comment(&self, pull_number: u64, body: &str) -> Result<u64> {
        self.post_comment(
            &format!("issues/{pull_number}/comments"),
            &json!({ "body": body }),
        )
    }

    /// Comments on `line` of `path`, or on the whole file if `line` is `None`. Returns the number of
    /// the new comment.
    pub fn post_inline_comment(
        &self,
        pull_number: u64,
        head: &Oid,
        path: &str,
        line: Option<u32>,
        body: &str,
    ) -> Result<u64> {
        let mut request = json!({ "body": body, "commit_id": head, "path": path });
        if let Some(line) = line {
            request["line"] = json!(line);
            request["side"] = json!("RIGHT");
        } else {
            request["subject_type"] = json!("file");
        }
        self.post_comment(&format!("pulls/{pull_number}/comments"), &request)
    }

    /// Replies in the thread that starts with `first_comment_number`, and returns the reply's number.
    ///
    /// Uses REST, which refuses while the account has a pending review. GraphQL would silently add
    /// the reply to that review, which may be a person's draft.
    pub fn post_inline_reply(
        &self,
        pull_number: u64,
        first_comment_number: u64,
        body: &str,
    ) -> Result<u64> {
        let resource_path = format!("pulls/{pull_number}/comments/{first_comment_number}/replies");
        self.post_comment(&resource_path, &json!({ "body": body }))
    }

    fn post_comment(&self, resource_path: &str, request: &Value) -> Result<u64> {
        let mut response = self
            .write_resource("POST", resource_path, request)
            .map_err(classify_pending_review_error)?;
        parse_value(take_value(&mut response, "/id"))
    }

    /// Resolves an inline thread, or hides a conversation comment as resolved.
    pub fn resolve_thread(&self, anchor: &ThreadAnchor) -> Result<()> {
        match anchor {
            ThreadAnchor::Inline { thread_node_id, .. } => {
                self.run_mutation(
                    include_document!("resolve_thread"),
                    json!({ "threadId": thread_node_id }),
                )?;
            }
            ThreadAnchor::Conversation { comment_node_id } => {
                let input = json!({ "subjectId": comment_node_id, "classifier": "RESOLVED" });
                self.run_mutation(include_document!("hide_comment"), input)?;
            }
        }
        Ok(())
    }

    pub fn unresolve_thread(&self, thread_node_id: &str) -> Result<()> {
        self.run_mutation(
            include_document!("unresolve_thread"),
            json!({ "threadId": thread_node_id }),
        )?;
        Ok(())
    }

    pub fn request_changes(&self, pull_request: &PullRequest, body: &str) -> Result<()> {
        let input = json!({
            "pullRequestId": pull_request.id,
            "commitOID": pull_request.head_ref_oid,
            "event": "REQUEST_CHANGES",
            "body": body,
        });
        self.run_mutation(include_document!("add_review"), input)
            .map_err(classify_pending_review_error)?;
        Ok(())
    }

    /// GitHub requests none of `logins` if one of them is the author or no collaborator.
    pub fn request_reviewers(&self, pull_number: u64, logins: &BTreeSet<&str>) -> Result<()> {
        let resource_path = format!("pulls/{pull_number}/requested_reviewers");
        self.write_resource("POST", &resource_path, &json!({ "reviewers": logins }))?;
        Ok(())
    }

    pub fn set_pull_request_title(&self, pull_request: &PullRequest, title: &str) -> Result<()> {
        let input = json!({ "pullRequestId": pull_request.id, "title": title });
        self.run_mutation(include_document!("update_pull"), input)?;
        Ok(())
    }

    pub fn post_commit_comment(&self, commit: &Oid, body: &str) -> Result<()> {
        self.write_resource(
            "POST",
            &format!("commits/{commit}/comments"),
            &json!({ "body": body }),
        )?;
        Ok(())
    }

    pub fn list_commit_comments(&self, commit: &Oid) -> Result<Vec<Comment>> {
        let mut comments = self.query_commit_comment_page(commit, None)?;
        while comments.has_next_page() {
            let page = self.query_commit_comment_page(commit, comments.get_end_cursor())?;
            comments.append_page(page);
        }
        Ok(comments.nodes)
    }

    fn query_commit_comment_page(
        &self,
        commit: &Oid,
        cursor: Option<&str>,
    ) -> Result<Connection<Comment>> {
        let document = include_document!("commit_comments", "comment.fragment");
        let mut repository =
            self.run_repository_query(document, json!({ "commit": commit, "after": cursor }))?;
        parse_value(take_value(&mut repository, "/object/comments"))
    }

    /// Sets `can_push`, which GitHub reports only for reviews, on those `comments` that users wrote.
    /// Logins that are not in `known_access` are looked up; a failed lookup gives `None`.
    pub fn load_push_access(
        &self,
        mut known_access: BTreeMap<String, bool>,
        mut comments: Vec<&mut Comment>,
    ) {
        comments.retain(|comment| {
            comment
                .author
                .as_ref()
                .is_some_and(|author| author.kind == "User")
        });
        for comment in &comments {
            if comment.author_association == "OWNER" {
                known_access.insert(comment.get_author_login().to_owned(), true);
            }
        }
        let unknown_logins: BTreeSet<&str> = comments
            .iter()
            .map(|comment| comment.get_author_login())
            .filter(|login| !known_access.contains_key(*login))
            .collect();
        let lookups = parallel::map_owned_items(Vec::from_iter(unknown_logins), |login| {
            (login, self.has_push_access(login))
        });
        for (login, result) in lookups {
            if let Ok(can_push) = result {
                known_access.insert(login.to_owned(), can_push);
            }
        }
        for comment in comments {
            comment.can_push = known_access.get(comment.get_author_login()).copied();
        }
    }

    fn has_push_access(&self, login: &str) -> Result<bool> {
        let response = match self.read_resource(&format!("collaborators/{login}/permission")) {
            Err(error) if error.has_code(ErrorCode::NotFound) => return Ok(false),
            result => result?,
        };
        Ok(matches!(
            response["permission"].as_str(),
            Some("admin" | "maintain" | "write")
        ))
    }
}
