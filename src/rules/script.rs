//! Makes a failure on any line of a policy's script fail the script.

use std::ops::Range;

use tree_sitter::Node;

use super::shell::parse_script;

const BODY_KINDS: [&str; 7] = [
    "if_statement",
    "elif_clause",
    "else_clause",
    "do_group",
    "case_item",
    "compound_statement",
    "subshell",
];
const JUMP_COMMANDS: [&str; 4] = ["continue", "break", "return", "exit"];

/// Returns the status of the previous command. `set -e` ignores a failure on the left of `&&` and
/// after `!`, but not a failure of this function.
const STATUS_FUNCTION: &str = "workflow_status";
/// Returns the first failure among its arguments, the statuses of a pipeline's commands.
const PIPELINE_FUNCTION: &str = "workflow_pipeline_status";
/// Programs whose status says nothing about their input.
const OUTPUT_FILTERS: [&str; 4] = ["tail", "head", "tee", "cat"];

/// Returns `script` with `set -e` in effect, if it has several lines. Line numbers are unchanged, and
/// `set +e` in the script still disables the effect.
pub fn enable_exit_on_error(script: &str) -> String {
    if !script.trim().contains('\n') {
        return apply_insertions(script, list_loop_insertions(script));
    }
    let prefix = format!("set -e; {STATUS_FUNCTION}() {{ return $?; }}; ");
    prefix + &apply_insertions(script, list_insertions(script))
}

/// Returns `script` for bash, if it has syntax that `/bin/sh` may misread without failing, or a pipeline whose output
/// filter hides a failure. Other pipelines keep their status: `grep` in one often fails by design.
pub fn convert_to_bash(script: &str) -> Option<String> {
    let tree = parse_script(script).filter(|tree| !tree.root_node().has_error())?;
    let mut has_bash_syntax = false;
    let mut is_written_for_bash = false;
    let mut insertions = Vec::new();
    let mut stack = vec![(tree.root_node(), false)];
    while let Some((node, is_substituted)) = stack.pop() {
        has_bash_syntax |= matches!(node.kind(), "&>" | "&>>" | "[[");
        is_written_for_bash |= is_bash_extension(script, node);
        if !is_substituted && let Some(range) = find_filtered_pipeline(script, node) {
            insertions.push((range.start, "{ ".to_owned()));
            insertions.push((
                range.end,
                format!("; {PIPELINE_FUNCTION} \"${{PIPESTATUS[@]}}\"; }}"),
            ));
        }
        let is_substituted = is_substituted || node.kind() == "command_substitution";
        stack.extend(
            node.children(&mut node.walk())
                .map(|child| (child, is_substituted)),
        );
    }
    if !has_bash_syntax && !is_written_for_bash && insertions.is_empty() {
        return None;
    }
    insertions.sort();
    // 141 is the status after SIGPIPE, as in `yes | head`.
    let definition = format!(
        "{PIPELINE_FUNCTION}() {{ local code; for code in \"$@\"; do case $code in 0|141) ;; *) return $code;; esac; done; }}; "
    );
    // In POSIX mode, `source` does not search the working directory.
    let mode = if is_written_for_bash {
        "set +o posix; "
    } else {
        ""
    };
    Some(definition + mode + &apply_insertions(script, insertions))
}

/// Whether `node` is a bash shebang, a process substitution, `source` or a `set` of `pipefail`.
fn is_bash_extension(script: &str, node: Node<'_>) -> bool {
    let text = &script[node.byte_range()];
    match node.kind() {
        "process_substitution" => true,
        "comment" => {
            text.starts_with("#!") && text.split([' ', '/', '\r']).any(|word| word == "bash")
        }
        "command_name" => text == "source",
        "command" => text.starts_with("set ") && text.contains("pipefail"),
        _ => false,
    }
}

/// Returns the range of `node` with its redirections, if it is a pipeline that ends in one of [`OUTPUT_FILTERS`].
fn find_filtered_pipeline(script: &str, node: Node<'_>) -> Option<Range<usize>> {
    let parent = Some(node)
        .filter(|node| node.kind() == "pipeline")?
        .parent()?;
    let statement = if parent.kind() == "redirected_statement" {
        parent
    } else {
        node
    };
    let text = &script[statement.byte_range()];
    let last_program = script[node.byte_range()]
        .rsplit('|')
        .next()?
        .split_whitespace()
        .next()?;
    let has_expected_failure = text
        .split_whitespace()
        .any(|word| matches!(word, "grep" | "egrep" | "rg"))
        || text
            .split(['&', '|'])
            .any(|command| command.trim_start().starts_with('!'));
    let is_nested = statement.parent().is_some_and(|parent| {
        matches!(
            parent.kind(),
            "pipeline" | "negated_command" | "heredoc_redirect"
        )
    });
    (OUTPUT_FILTERS.contains(&last_program)
        && !has_expected_failure
        && !is_nested
        && !text.contains("<<"))
    .then(|| statement.byte_range())
}

/// Lists what makes each `for` or `while` loop fail with any iteration, instead of only with the last.
fn list_loop_insertions(script: &str) -> Vec<(usize, String)> {
    let Some(tree) = parse_script(script)
        .filter(|tree| !tree.root_node().has_error() && !script.contains("set +e"))
    else {
        return Vec::new();
    };
    let mut insertions = Vec::new();
    let mut stack = vec![tree.root_node()];
    while let Some(node) = stack.pop() {
        if matches!(
            node.kind(),
            "program"
                | "redirected_statement"
                | "pipeline"
                | "subshell"
                | "compound_statement"
                | "do_group"
        ) || (node.kind() == "list"
            && node
                .child(1)
                .is_some_and(|operator| operator.kind() == "&&"))
        {
            stack.extend(node.named_children(&mut node.walk()));
        } else if node
            .child(0)
            .is_some_and(|keyword| matches!(keyword.kind(), "for" | "while"))
            && let Some(body) = node.child_by_field_name("body")
        {
            stack.push(body);
            if let Some(statement) = body.named_children(&mut body.walk()).last()
                && statement
                    .next_sibling()
                    .is_some_and(|sibling| sibling.kind() == ";")
                && !is_failure_expected(script, statement)
            {
                insertions.push((statement.end_byte(), " || exit".to_owned()));
            }
        }
    }
    insertions.sort();
    insertions
}

/// Whether `statement`, the last of a loop's body, ends in a conditional jump such as `test -f x && continue`.
fn is_failure_expected(script: &str, statement: Node<'_>) -> bool {
    let statement = statement
        .child_by_field_name("body")
        .filter(|_| statement.kind() == "redirected_statement")
        .unwrap_or(statement);
    statement.kind() != "subshell"
        && script[statement.byte_range()].contains("&&")
        && is_conditional_jump(script, statement)
}

/// `insertions` must be in ascending order of their offsets.
fn apply_insertions(script: &str, insertions: Vec<(usize, String)>) -> String {
    let mut result = String::new();
    let mut copied_length = 0;
    for (offset, text) in insertions {
        result.push_str(&script[copied_length..offset]);
        result.push_str(&text);
        copied_length = offset;
    }
    result + &script[copied_length..]
}

/// Lists the calls of [`STATUS_FUNCTION`] and their offsets, in ascending order.
fn list_insertions(script: &str) -> Vec<(usize, String)> {
    let Some(tree) = parse_script(script).filter(|tree| !tree.root_node().has_error()) else {
        return Vec::new();
    };
    let root = tree.root_node();
    let mut insertions: Vec<_> = list_line_statement_offsets(root)
        .into_iter()
        .map(|offset| (offset, format!("{STATUS_FUNCTION}; ")))
        .collect();
    let mut stack = vec![root];
    while let Some(node) = stack.pop() {
        if is_unchecked_body_line(script, node) {
            insertions.push((node.end_byte(), format!("; {STATUS_FUNCTION}")));
        }
        stack.extend(node.named_children(&mut node.walk()));
    }
    insertions.sort();
    insertions
}

/// Whether `node` ends a line in the body of a compound command, and `set -e` would ignore its failure.
fn is_unchecked_body_line(script: &str, node: Node<'_>) -> bool {
    let statement = node
        .child_by_field_name("body")
        .filter(|_| node.kind() == "redirected_statement");
    let statement = statement.unwrap_or(node);
    let is_in_body = node
        .parent()
        .is_some_and(|parent| BODY_KINDS.contains(&parent.kind()));
    if !is_in_body || !matches!(statement.kind(), "list" | "negated_command") {
        return false;
    }
    let mut siblings = std::iter::successors(node.next_sibling(), Node::next_sibling);
    let is_background = node
        .next_sibling()
        .is_some_and(|sibling| sibling.kind() == "&");
    let ends_line = siblings
        .find(|sibling| sibling.is_named() && sibling.kind() != "comment")
        .is_none_or(|sibling| sibling.start_position().row > node.end_position().row);
    // A here-document's terminator must be alone on its line.
    let has_heredoc = script[node.byte_range()].contains("<<");
    ends_line && !is_background && !has_heredoc && !is_conditional_jump(script, statement)
}

/// Whether `list` is like `test -f x && continue`, where a failure of the left side is the normal case.
fn is_conditional_jump(script: &str, list: Node<'_>) -> bool {
    let last_operand = list.named_children(&mut list.walk()).last().unwrap_or(list);
    script[last_operand.byte_range()]
        .split([' ', '\t', '\n', ';'])
        .any(|word| JUMP_COMMANDS.contains(&word))
}

/// The offsets of the top-level statements that start on a later line than the previous one ends.
fn list_line_statement_offsets(root: Node<'_>) -> Vec<usize> {
    let statements: Vec<_> = root
        .named_children(&mut root.walk())
        .filter(|node| node.kind() != "comment")
        .collect();
    statements
        .array_windows()
        .filter(|[previous, next]| previous.end_position().row < next.start_position().row)
        .map(|[_, next]| next.start_byte())
        .collect()
}
