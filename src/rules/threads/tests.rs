use serde_json::{Value, json};

use super::*;
use crate::rules::fixtures::{
    build_account, build_comment, build_policy, build_pull_request, build_time, merge_json,
};

fn format_agent_body(level: Option<CommentLevel>, text: &str) -> String {
    format_comment(
        AuthorKind::Agent,
        level,
        text,
        &CommentMarker {
            is_question: false,
            key: "key".into(),
            thread: None,
        },
    )
}

fn evaluate_inline_thread(comments: &[Value], resolved_by: Option<&str>) -> Thread {
    let thread = json!({
        "id": "T", "path": "file", "isOutdated": true, "comments": comments,
        "isResolved": resolved_by.is_some(), "resolvedBy": resolved_by.map(build_account),
    });
    let pull_request = build_pull_request(json!({ "reviewThreads": [thread] }));
    list_threads(&build_policy(), &pull_request).remove(0)
}

#[test]
fn first_comment_determines_author_kind_and_blocking() {
    use AuthorKind::{Agent, Bot, Human};
    let required_body = format_agent_body(Some(CommentLevel::R), "No.");
    let advisory_body = format_agent_body(Some(CommentLevel::A), "[R] No.");
    let edit_fields = json!({ "lastEditedAt": build_time(11) });
    let cases = [
        (build_comment("person", "Why?"), Human, true),
        (build_comment("person", "**[c]** Perhaps."), Human, false),
        (
            build_comment("person", "[Agent] [R] Typed by hand."),
            Human,
            true,
        ),
        (
            build_comment("person", &format!("> {required_body}")),
            Human,
            true,
        ),
        (build_comment("reader", "[R] No."), Human, false),
        (build_comment("person", &required_body), Agent, true),
        (build_comment("app", &required_body), Agent, true),
        (build_comment("app", &advisory_body), Agent, false),
        (build_comment("machine", "Why?"), Agent, false),
        (build_comment("app", "[R] A linter."), Bot, false),
        (
            merge_json(build_comment("app", &required_body), edit_fields),
            Human,
            true,
        ),
    ];
    for (comment, author_kind, is_blocking) in cases {
        let thread = evaluate_inline_thread(std::slice::from_ref(&comment), None);
        assert_eq!(thread.author_kind, author_kind, "{comment}");
        assert_eq!(thread.is_blocking, is_blocking, "{comment}");
    }
}

#[test]
fn only_a_person_raises_the_level_or_resolves_a_persons_comment() {
    let first_comment = build_comment("app", &format_agent_body(Some(CommentLevel::A), "Nit."));
    let required_reply = build_comment("person", "[R] Really.");
    let cases = [
        (
            build_comment("app", &format_agent_body(None, "[R] Really.")),
            None,
            false,
        ),
        (build_comment("person", "Agreed."), None, false),
        (required_reply.clone(), None, true),
        (required_reply.clone(), Some("machine"), true),
        (required_reply.clone(), Some("person"), false),
        (
            merge_json(required_reply, json!({ "state": "PENDING" })),
            None,
            false,
        ),
    ];
    for (reply, resolved_by, is_blocking) in cases {
        let thread = evaluate_inline_thread(&[first_comment.clone(), reply.clone()], resolved_by);
        assert_eq!(thread.is_blocking, is_blocking, "{reply} {resolved_by:?}");
    }
}

#[test]
fn conversation_comment_blocks_until_hidden_as_resolved() {
    for (reason, is_blocking) in [
        (None, true),
        (Some("outdated"), true),
        (Some("RESOLVED"), false),
    ] {
        let comment = merge_json(
            build_comment("person", "[R] No."),
            json!({ "minimizedReason": reason }),
        );
        let pull_request = build_pull_request(json!({ "comments": [comment] }));
        let threads = list_threads(&build_policy(), &pull_request);
        assert_eq!(threads[0].is_blocking, is_blocking, "{reason:?}");
    }
}
