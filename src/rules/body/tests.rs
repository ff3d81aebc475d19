use super::*;
use crate::rules::fixtures::build_record;

#[test]
fn generated_block_round_trips_without_changing_the_authored_text() {
    let body = compose_body("Why.", &build_record());
    assert!(body.contains("\n**Task** #42 · **SubTask** `sk-101` · **Risk** normal\n"));
    assert_eq!(strip_generated_block(&body), "Why.");
    assert_eq!(
        strip_generated_block(&format!("{body}\r\nAdded below.")),
        "Why.\n\nAdded below."
    );
    let unterminated_body = format!("Why. {BLOCK_BEGIN}");
    assert_eq!(strip_generated_block(&unterminated_body), unterminated_body);
}

#[test]
fn stated_risk_is_read_only_from_the_generated_block() {
    let body = compose_body("**Risk** high", &build_record());
    assert!(has_stated_risk(&body, Risk::Normal));
    assert!(!has_stated_risk(&body, Risk::High));
    assert!(!has_stated_risk("**Risk** normal", Risk::Normal));
}

#[test]
fn digest_ignores_only_changes_made_in_transport() {
    let cases = [
        ("a\nb", "a  \r\nb\n", true),
        (r"a\u001b", r"a\^[", true),
        ("a\nb", "a b", false),
        ("a", "A", false),
    ];
    for (left, right, expected) in cases {
        let is_equal = compute_body_digest(left) == compute_body_digest(right);
        assert_eq!(is_equal, expected, "{left:?} {right:?}");
    }
}

#[test]
fn quoted_markers_and_quoted_blocks_are_the_authors_text() {
    let inline_markers = format!("From `{BLOCK_BEGIN}`.\n\nMigrate first.\n\nTo `{BLOCK_END}`.");
    let fenced_markers = format!("```\n{BLOCK_BEGIN}\nMigrate first.\n{BLOCK_END}\n```");
    let fenced_block = format!("```{}\n```", compose_body("", &build_record()));
    for text in [inline_markers, fenced_markers, fenced_block] {
        let body = compose_body(&text, &build_record());
        assert_eq!(strip_trailing_block(&text), text);
        assert_eq!(strip_trailing_block(&body), text);
        assert_eq!(strip_generated_block(&body), text);
    }
}

#[test]
fn an_indented_code_block_on_the_first_line_keeps_its_indentation() {
    assert_eq!(
        strip_trailing_block("\n    code\n    more\n"),
        "    code\n    more"
    );
}

#[test]
fn replacing_the_block_changes_no_other_byte() {
    let mut record = build_record();
    let block = compose_body("", &record).trim().replace('\n', "\r\n");
    let body = format!("  Why.  \r\n\r\n\r\n{block}\r\nAdded below. ");
    record.risk = Risk::High;
    let new_block = format_generated_block(&record);
    assert_eq!(
        replace_generated_block(&body, &record),
        body.replace(&block, &new_block)
    );
}
