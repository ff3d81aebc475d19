use super::*;

/// Expands each line of `text` that is one marker character to a conflict marker.
fn parse_merge(text: &str, versions: [&str; 3]) -> Option<InsertionMerge> {
    let expand_line = |line: &str| match line.trim_end() {
        marker @ ("<" | "|" | "=" | ">") => format!("{}\n", marker.repeat(MARKER_SIZE)),
        _ => line.to_owned(),
    };
    let output: String = text.split_inclusive('\n').map(expand_line).collect();
    let (_, framing) = normalize_versions(versions.map(str::as_bytes))?;
    InsertionMerge::parse(output.as_bytes(), framing)
}

#[test]
fn only_both_whole_insertions_are_a_resolution() {
    let merge = parse_merge("h\n<\nx\na\n|\n=\nx\nb\n>\nz\n", ["\n"; 3]).unwrap();
    assert_eq!(merge.resolve_conflicts(), b"h\nx\nb\nx\na\nz\n");
    for (content, expected) in [
        ("h\nx\nb\nx\na\nz\n", true),
        ("h\nx\na\nx\nb\nz\n", true),
        ("h\nx\na\nb\nz\n", false),
        ("h\nx\nx\na\nb\nz\n", false),
        ("h\nx\nb\na\nx\nz\n", false),
        ("h\nx\nb\nx\nA\nz\n", false),
        ("h\nx\nb\nz\nx\na\n", false),
        ("h\nx\nb\nx\na\r\nz\n", false),
        ("h\nx\nb\nx\na\nz", false),
        ("h\nx\nb\nx\na\nz\nextra\n", false),
        ("\u{feff}h\nx\nb\nx\na\nz\n", false),
        ("", false),
    ] {
        let actual = merge.is_resolution(content.as_bytes(), |_, _| false);
        assert_eq!(actual, expected, "{content:?}");
    }
    assert!(merge.is_resolution(b"h\nx\nx\na\nb\nz\n", |_, index| index == 1));
}

#[test]
fn each_conflict_has_its_own_order() {
    let merge = parse_merge("<\na\n|\n=\nb\n>\nm\n<\nc\n|\n=\nd\n>\n", ["\n"; 3]).unwrap();
    assert!(merge.is_resolution(b"a\nb\nm\nd\nc\n", |_, _| false));
    assert!(!merge.is_resolution(b"a\nd\nm\nb\nc\n", |_, _| false));
}

#[test]
fn edit_of_an_existing_line_or_binary_content_is_not_merged() {
    assert!(parse_merge("<\na\n|\nold\n=\nold\nb\n>\n", ["\n"; 3]).is_none());
    assert!(parse_merge("clean\n", ["\n"; 3]).is_none());
    assert!(normalize_versions([b"a\0", b"a", b"b"]).is_none());
    let marker = "=".repeat(MARKER_SIZE);
    assert!(normalize_versions([b"", marker.as_bytes(), b"b"]).is_none());
}

#[test]
fn byte_order_mark_and_missing_final_newline_are_kept() {
    let versions = ["\u{feff}h", "\u{feff}h\r\na", "\u{feff}h\r\nb"];
    let (lines, _) = normalize_versions(versions.map(str::as_bytes)).unwrap();
    assert_eq!(lines, [&b"h\r\n"[..], b"h\r\na\r\n", b"h\r\nb\r\n"]);
    let merge = parse_merge("h\r\n<\na\r\n|\n=\nb\r\n>\n", versions).unwrap();
    assert_eq!(merge.resolve_conflicts(), "\u{feff}h\r\nb\r\na".as_bytes());
    assert!(merge.is_resolution("\u{feff}h\r\na\r\nb".as_bytes(), |_, _| false));
}
