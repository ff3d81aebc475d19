//! Checks the imports and messages in `src/` against the layers in `docs/architecture.md`.

mod detection_tests;
mod imports;
mod rules;
mod source_tree;

use source_tree::SourceTree;

#[test]
fn source_follows_the_architecture() {
    // Cargo runs tests in the package's root directory.
    let violations = rules::find_violations(&SourceTree::read_directory("src"));
    assert!(violations.is_empty(), "\n{}\n", violations.join("\n"));
}
