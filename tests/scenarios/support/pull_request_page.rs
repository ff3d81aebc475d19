use serde_json::{Value, json};

use super::{TestEnvironment, TestUser};

/// Acts on a pull request as `user` would in GitHub's web interface.
pub struct PullRequestPage {
    pub user: TestUser,
    pub number: u64,
    pub node_id: Value,
}

impl PullRequestPage {
    pub fn new(environment: &TestEnvironment, worktree: &TestUser) -> Self {
        let pull = environment.get_pull_request(worktree);
        Self {
            user: environment.get_user("human"),
            number: pull["number"].as_u64().unwrap(),
            node_id: pull["node_id"].clone(),
        }
    }

    pub fn with_user(&self, user: TestUser) -> Self {
        Self {
            user,
            number: self.number,
            node_id: self.node_id.clone(),
        }
    }

    pub fn call_api(&self, method: &str, rest: &str, body: Value) -> Value {
        self.user.wait_for_lag_to_end();
        self.user
            .call_api(method, &format!("pulls/{}{rest}", self.number), body)
    }

    pub fn run_mutation(&self, name: &str, input: &str) {
        let query = format!("mutation {{ {name}(input: {{ {input} }}) {{ clientMutationId }} }}");
        let output = self
            .user
            .build_command("gh", &format!("api graphql -f 'query={query}'"))
            .output()
            .unwrap();
        assert!(
            output.status.success(),
            "{name}: {}",
            String::from_utf8_lossy(&output.stdout)
        );
    }

    pub fn mark_ready(&self) {
        self.run_mutation(
            "markPullRequestReadyForReview",
            &format!("pullRequestId: {}", self.node_id),
        );
    }

    pub fn submit_review(&self, event: &str, body: &str) -> Value {
        self.call_api("POST", "/reviews", json!({ "event": event, "body": body }))
    }

    pub fn submit_approval(&self) -> Value {
        self.submit_review("APPROVE", "")
    }

    pub fn post_comment(&self, body: &str) -> Value {
        self.user.call_api(
            "POST",
            &format!("issues/{}/comments", self.number),
            json!({ "body": body }),
        )
    }

    pub fn post_line_comment(&self, path: &str, body: &str) -> Value {
        let head = self.call_api("GET", "", Value::Null)["head"]["sha"].take();
        self.call_api(
            "POST",
            "/comments",
            json!({ "body": body, "commit_id": head, "path": path, "line": 1 }),
        )
    }

    pub fn resolve_last_thread(&self) {
        let pull = format!("node(id: {})", self.node_id);
        let query = format!(
            "{{ {pull} {{ ... on PullRequest {{ reviewThreads(last: 1) {{ nodes {{ id }} }} }} }} }}"
        );
        let output = self
            .user
            .build_command("gh", &format!("api graphql -f 'query={query}'"))
            .output()
            .unwrap();
        let response: Value = serde_json::from_slice(&output.stdout).unwrap();
        let thread = &response["data"]["node"]["reviewThreads"]["nodes"][0]["id"];
        self.run_mutation("resolveReviewThread", &format!("threadId: {thread}"));
    }
}
