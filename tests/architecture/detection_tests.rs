//! Shows on inline sources that each rule detects its violation and accepts its exceptions.

use crate::rules::find_violations;
use crate::source_tree::SourceTree;

/// Requires one violation for each of `expected_prefixes`, in order.
#[track_caller]
fn assert_violations(files: &[(&str, &str)], expected_prefixes: &[&str]) {
    let violations = find_violations(&SourceTree::parse_files(files));
    assert_eq!(violations.len(), expected_prefixes.len(), "{violations:#?}");
    for (violation, expected_prefix) in violations.iter().zip(expected_prefixes) {
        assert!(violation.starts_with(expected_prefix), "{violations:#?}");
    }
}

#[test]
fn upward_import_is_detected_in_every_syntax() {
    for source in [
        "use crate::{store::{Store as Alias}};",
        "pub use crate::store::Store;",
        "fn open(store: super::store::Store) {}",
        "fn open() { use crate::store::Store; }",
        "fn open() { println!(\"{}\", [crate::store::Store::new()]); }",
        "mod inner { type Alias = self::super::super::store::Store; }",
    ] {
        let files = [("git.rs", source), ("store.rs", "pub struct Store;")];
        assert_violations(&files, &["upward import: git.rs -> store.rs (Store)"]);
    }
}

#[test]
fn service_order_is_enforced() {
    let files = [
        ("services/check.rs", "use super::sync::Options;"),
        ("services/sync.rs", "pub struct Options;"),
        ("services/gate.rs", "use super::sync::Options;"),
    ];
    assert_violations(&files, &["upward import: services/check.rs"]);
}

#[test]
fn module_outside_the_order_is_detected() {
    let files = [("ops/mod.rs", ""), ("services/other.rs", "")];
    assert_violations(
        &files,
        &["unordered module: ops", "unordered module: other"],
    );
}

#[test]
fn cycle_hidden_by_a_reexport_is_detected() {
    for reexport in ["pub use a::A;", "pub use self::a::*;"] {
        let files = [
            ("git/mod.rs", reexport),
            ("git/a.rs", "use super::b; pub struct A(b::B);"),
            ("git/b.rs", "pub struct B(crate::git::A);"),
        ];
        assert_violations(&files, &["cycle among git::a, git::b;"]);
    }
}

#[test]
fn cycle_through_a_directory_is_detected() {
    let files = [
        ("git/mod.rs", ""),
        ("git/a/mod.rs", ""),
        ("git/a/x.rs", "use crate::git::b::B;"),
        ("git/a/y.rs", "pub struct Y;"),
        ("git/b.rs", "pub struct B(super::a::y::Y);"),
    ];
    assert_violations(&files, &["cycle among git::a, git::b;"]);
}

#[test]
fn parent_forms_a_cycle_only_if_it_uses_its_child() {
    let child = ("git/a.rs", "pub fn read_head(git: super::Git) {}");
    let parent_source = "mod a; pub use a::read_head; pub struct Git;";
    assert_violations(&[("git/mod.rs", parent_source), child], &[]);
    let caller_source = format!("{parent_source} fn open() {{ read_head(Git) }}");
    let files = [("git/mod.rs", caller_source.as_str()), child];
    assert_violations(&files, &["cycle among git, git::a;"]);
}

#[test]
fn test_code_is_exempt() {
    let test_source = "use crate::cli::Cli; const TEXT: &str = \"한글\";";
    let source = format!("#[cfg(test)] mod fixtures; #[cfg(test)] mod tests {{ {test_source} }}");
    let files = [
        ("git/mod.rs", source.as_str()),
        ("git/fixtures.rs", test_source),
        ("cli.rs", "pub struct Cli;"),
    ];
    assert_violations(&files, &[]);
}

#[test]
fn command_imports_are_restricted() {
    let assert_command_violations = |source, expected_prefixes: &[&str]| {
        let files = [
            ("commands/mod.rs", ""),
            ("commands/gate/mod.rs", ""),
            ("commands/review/mod.rs", ""),
            ("commands/review/open.rs", source),
            ("commands/review/show.rs", "pub fn run_show() {}"),
            ("commands/review/shared.rs", "pub struct Shared;"),
            ("commands/gate/shared.rs", "pub struct Shared;"),
            ("commands/sync.rs", "pub fn run_sync() {}"),
            ("commands/output.rs", "pub struct Output;"),
            ("context.rs", "pub use crate::store::Store;"),
            ("store.rs", "pub struct Store; pub struct RefSnapshot;"),
        ];
        assert_violations(&files, expected_prefixes);
    };
    assert_command_violations(
        "use crate::{commands::output::Output, store::RefSnapshot}; use super::shared::Shared;",
        &[],
    );
    for source in [
        "use super::show::run_show;",
        "use crate::commands::sync::run_sync;",
        "use crate::commands::gate::shared::Shared;",
        "use crate::store::Store;",
        "use crate::context::Store;",
    ] {
        assert_command_violations(source, &["command import: commands/review/open.rs"]);
    }
}

#[test]
fn hangul_is_detected_outside_messages() {
    for source in [
        "const TEXT: &str = \"\\u{d55c}\";",
        "fn print_text() { println!(\"한글\") }",
        "#[error(\"한글\")] struct Error;",
    ] {
        let files = [("cli.rs", source), ("messages/cli.rs", source)];
        assert_violations(&files, &["Hangul literal: cli.rs"]);
    }
}

#[test]
fn duplicate_english_text_is_detected() {
    let git_source = r#"define_messages! { format_a(id) { en: "No {id}.", ko: "가", } format_b() { en: "B", ko: "가", } }"#;
    let store_source = r#"define_messages! { format_c(id) { en: "No {id}.", ko: "나", } }"#;
    let files = [
        ("messages/git.rs", git_source),
        ("messages/store.rs", store_source),
    ];
    assert_violations(
        &files,
        &["duplicate message: messages/git.rs and messages/store.rs"],
    );
}
