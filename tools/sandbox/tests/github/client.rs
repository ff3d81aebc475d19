//! What gh prints, on good days and bad. The fake and the real one must pass alike.

use serde_json::json;

use crate::world::{World, uses_real_gh};

#[test]
fn credentials_decide_who_is_calling() {
    let world = World::new();
    assert_eq!(
        world
            .sh("agent", "unset GH_TOKEN GH_ENTERPRISE_TOKEN; gh api user")
            .code,
        4
    );
    assert_eq!(
        world.sh("agent", "GH_TOKEN=wrong gh api user").stderr,
        "gh: Bad credentials (HTTP 401)\n"
    );
    world
        .sh("agent", "gh api user")
        .refused("Resource not accessible by integration");
    assert_eq!(
        world.graphql("agent", "{ viewer { login } }").json()["data"]["viewer"]["login"],
        "agent[bot]"
    );
    assert_eq!(
        world
            .sh(
                "human",
                "gh auth status >/dev/null; gh api user --jq .login"
            )
            .text(),
        "human"
    );
}

#[test]
fn headers_come_in_the_format_of_gh() {
    let world = World::new();
    world.control("fault secondary-limit --retry-after 7");
    let outcome = world.sh("human", "gh api -i user");
    let (status, rest) = outcome.stdout.split_once('\n').unwrap();
    let (headers, body) = rest.split_once("\r\n\r\n").unwrap();
    assert_eq!((outcome.code, status), (1, "HTTP/1.1 403 Forbidden"));
    assert!(
        headers
            .split("\r\n")
            .any(|header| header == "Retry-After: 7"),
        "{headers}"
    );
    assert!(body.starts_with('{') && body.ends_with('}'), "{body}");
}

#[test]
fn control_characters_do_not_survive() {
    let world = World::new();
    let sent = json!({"body": "\u{1b}[1m \u{7} \\u001b \t\r\n한글"});
    assert_eq!(
        world.rest("human", "POST issues/1/comments", sent).json()["body"],
        "^[[1m ^G \\^[ \t\r\n한글"
    );
}

#[test]
fn fields_are_typed_and_nested() {
    let world = World::with_pull();
    let script = "gh api repos/acme/shop/pulls/2/reviews --silent -f event=COMMENT -F 'comments[][path]=change' \
                  -F 'comments[][line]=3' -F 'comments[][body]=@README.md'";
    assert_eq!(world.sh("human", script).text(), "");
    assert_eq!(world.get("pulls/2/comments")[0]["line"], 3);
}

#[test]
fn a_failed_write_may_or_may_not_have_happened() {
    let world = World::new();
    let cases = [
        ("502-before", "gh: HTTP 502", 0),
        ("502-after", "gh: HTTP 502", 1),
        ("drop-before", "EOF", 1),
        ("drop-after", "EOF", 2),
    ];
    for (fault, message, comments) in cases {
        world.control(&format!("fault {fault} --match POST"));
        world.get("issues/1");
        world
            .rest("agent", "POST issues/1/comments", json!({"body": fault}))
            .refused(message);
        assert_eq!(
            world.get("issues/1/comments").as_array().unwrap().len(),
            comments,
            "{fault}"
        );
    }
}

#[test]
fn faults_come_when_ordered() {
    let world = World::new();
    let ask = || world.graphql("agent", "{ viewer { login } rateLimit { cost } }");
    world.control("fault rate-limit --skip 1 --times 2");
    ask().json();
    ask().refused("RATE_LIMITED");
    world.sh("human", "gh api user").refused("HTTP 403");
    world.control("fault partial --field rateLimit --times 9");
    assert_eq!(
        ask().refused("Something went wrong")["data"],
        json!({"viewer": {"login": "agent[bot]"}, "rateLimit": null})
    );
    world.control("fault clear");
    ask().json();
}

#[test]
fn a_hung_request_gets_no_answer() {
    let world = World::new();
    world.control("fault hang");
    let script =
        "gh api user & until [ -s ../requests.log ]; do sleep 0.02; done; sleep 0.1; kill $!";
    assert_eq!(world.sh("human", script).text(), "");
}

#[test]
fn an_enterprise_host_is_the_only_one_that_answers() {
    let world = World::new();
    world.control("set host github.example.test");
    assert_eq!(
        world.repository("url")["url"],
        "https://github.example.test/acme/shop"
    );
    assert_eq!(
        world
            .sh("human", "git fetch -q; gh api user --jq .login")
            .text(),
        "human"
    );
    assert_eq!(
        world.sh("human", "gh api user --hostname github.com").code,
        1
    );
    world
        .sh("human", "unset GH_ENTERPRISE_TOKEN; gh api user")
        .refused("HTTP 401");
}

#[test]
fn the_usual_pr_commands_work_with_the_real_gh_only() {
    let world = World::new();
    world.control("set auto-ci success");
    world.push("change", "main", "file", "text");
    let create = world.sh(
        "agent",
        "gh pr create --draft --title Change --body Why --head change",
    );
    if !uses_real_gh() {
        create.refused("unrecognized subcommand");
        return;
    }
    create.text();
    world
        .sh(
            "agent",
            "gh pr ready 2; gh pr checks 2; gh pr comment 2 --body Done",
        )
        .text();
    world
        .sh("human", "gh pr review 2 --approve; gh pr merge 2 --squash")
        .text();
    let seen = world
        .sh(
            "agent",
            "gh pr view 2 --json state,reviews,comments,statusCheckRollup",
        )
        .json();
    assert_eq!(
        [&seen["state"], &seen["reviews"][0]["state"]],
        ["MERGED", "APPROVED"]
    );
}
