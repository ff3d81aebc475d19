//! Static analysis of a shell script: the programs that it runs and the files that it changes.

use tree_sitter::{Node, Parser, Tree};

#[derive(Debug, PartialEq)]
pub enum ShellEffect {
    /// The program's file name, without its directory, followed by its arguments.
    Run(Vec<String>),
    Write(String),
    Remove(String),
    /// `None` if the target directory is not a literal.
    ChangeDirectory(Option<String>),
    /// A subshell or `pushd` saves the current directory.
    PushDirectory,
    /// The end of a subshell or `popd` restores the saved directory.
    PopDirectory,
}

/// Programs that run the command given in their arguments.
const WRAPPER_PROGRAMS: [&str; 11] = [
    "env", "sudo", "command", "exec", "time", "nice", "nohup", "timeout", "xargs", "stdbuf",
    "setsid",
];
/// Options of `WRAPPER_PROGRAMS` that take the next argument as their value.
const WRAPPER_VALUE_OPTIONS: [&str; 9] = ["-u", "-g", "-n", "-I", "-P", "-L", "-d", "-s", "-k"];
const SHELL_PROGRAMS: [&str; 4] = ["sh", "bash", "zsh", "dash"];
/// Programs that write to each of their operands.
const FILE_WRITING_PROGRAMS: [&str; 3] = ["tee", "touch", "truncate"];
const OUTPUT_REDIRECT_OPERATORS: [&str; 5] = [">", ">>", "&>", "&>>", ">|"];

/// An entry of the traversal stack. The traversal is iterative, so that deep nesting in the
/// script cannot overflow the call stack.
enum TraversalStep<'tree> {
    Visit(Node<'tree>),
    ExitSubshell,
}

/// Lists the effects of `script` in source order. Quoted text and here-documents count as
/// commands only if they are passed to a shell.
pub fn list_effects(script: &str) -> Vec<ShellEffect> {
    let Some(tree) = parse_script(script) else {
        return Vec::new();
    };
    let mut effects = Vec::new();
    let mut stack = vec![TraversalStep::Visit(tree.root_node())];
    while let Some(step) = stack.pop() {
        let TraversalStep::Visit(node) = step else {
            effects.push(ShellEffect::PopDirectory);
            continue;
        };
        if matches!(node.kind(), "subshell" | "command_substitution") {
            effects.push(ShellEffect::PushDirectory);
            stack.push(TraversalStep::ExitSubshell);
        }
        effects.extend(list_node_effects(script, node));
        let children: Vec<_> = node.children(&mut node.walk()).collect();
        stack.extend(children.into_iter().rev().map(TraversalStep::Visit));
    }
    effects
}

pub(super) fn parse_script(script: &str) -> Option<Tree> {
    let mut parser = Parser::new();
    parser
        .set_language(&tree_sitter_bash::LANGUAGE.into())
        .ok()?;
    parser.parse(script, None)
}

fn list_node_effects(script: &str, node: Node<'_>) -> Vec<ShellEffect> {
    match node.kind() {
        "command" => list_command_effects(&list_command_words(script, node)),
        "file_redirect" if let Some(path) = find_output_path(script, node) => list_writes([&path]),
        "heredoc_body"
            if find_heredoc_command(script, node).is_some_and(|command| is_shell(&command)) =>
        {
            list_subshell_effects(&script[node.byte_range()])
        }
        _ => Vec::new(),
    }
}

pub(super) fn get_unquoted_text(script: &str, node: Node<'_>) -> String {
    let text = &script[node.byte_range()];
    match shlex::split(text) {
        Some(words) => words.join(" "),
        None => text.to_owned(),
    }
}

fn list_command_words(script: &str, command: Node<'_>) -> Vec<String> {
    let mut words = Vec::new();
    if let Some(name) = command.child_by_field_name("name") {
        words.push(get_unquoted_text(script, name));
    }
    for argument in command.children_by_field_name("argument", &mut command.walk()) {
        words.push(get_unquoted_text(script, argument));
    }
    words
}

/// Returns the destination of `redirect` if it redirects output.
fn find_output_path(script: &str, redirect: Node<'_>) -> Option<String> {
    let is_output = redirect
        .children(&mut redirect.walk())
        .any(|child| OUTPUT_REDIRECT_OPERATORS.contains(&child.kind()));
    if !is_output {
        return None;
    }
    let destination = redirect.child_by_field_name("destination")?;
    Some(get_unquoted_text(script, destination))
}

/// Returns the name of the command that reads `heredoc_body`.
fn find_heredoc_command(script: &str, heredoc_body: Node<'_>) -> Option<String> {
    let statement = heredoc_body.parent()?.parent()?;
    let name = statement
        .child_by_field_name("body")?
        .child_by_field_name("name")?;
    Some(get_unquoted_text(script, name))
}

fn list_subshell_effects(script: &str) -> Vec<ShellEffect> {
    let mut effects = vec![ShellEffect::PushDirectory];
    effects.extend(list_effects(script));
    effects.push(ShellEffect::PopDirectory);
    effects
}

fn list_command_effects(words: &[String]) -> Vec<ShellEffect> {
    let Some((command, arguments)) = words.split_first() else {
        return Vec::new();
    };
    let operands: Vec<&String> = arguments
        .iter()
        .filter(|argument| !argument.starts_with('-'))
        .collect();
    match get_program_name(command) {
        "cd" => vec![build_directory_change(&operands)],
        "pushd" => vec![
            ShellEffect::PushDirectory,
            build_directory_change(&operands),
        ],
        "popd" => vec![ShellEffect::PopDirectory],
        "eval" => list_effects(&arguments.join(" ")),
        "command"
            if arguments
                .first()
                .is_some_and(|flag| flag.eq_ignore_ascii_case("-v")) =>
        {
            Vec::new()
        }
        "cp" => list_writes(operands.last().copied()),
        "rm" => list_removals(operands),
        "mv" => list_move_effects(&operands),
        "sed" if arguments.iter().any(|flag| is_in_place_flag(flag)) => {
            let script_count = arguments.iter().filter(|flag| *flag == "-e").count().max(1);
            // BSD sed takes an empty backup suffix after `-i`.
            let nonempty_operands = operands.into_iter().filter(|operand| !operand.is_empty());
            list_writes(nonempty_operands.skip(script_count))
        }
        "find" => match arguments
            .iter()
            .position(|argument| argument.starts_with("-exec"))
        {
            Some(exec_index) => list_command_effects(&arguments[exec_index + 1..]),
            None => Vec::new(),
        },
        program if FILE_WRITING_PROGRAMS.contains(&program) => list_writes(operands),
        program if is_shell(program) => match find_inline_script(arguments) {
            Some(script) => list_subshell_effects(script),
            None => Vec::new(),
        },
        program if WRAPPER_PROGRAMS.contains(&program) => {
            list_command_effects(skip_wrapper_arguments(arguments))
        }
        program => {
            let mut command_line = vec![program.to_owned()];
            command_line.extend_from_slice(arguments);
            vec![ShellEffect::Run(command_line)]
        }
    }
}

fn build_directory_change(operands: &[&String]) -> ShellEffect {
    let directory = operands.first().copied().filter(|path| is_literal(path));
    ShellEffect::ChangeDirectory(directory.cloned())
}

fn list_move_effects(operands: &[&String]) -> Vec<ShellEffect> {
    let Some((destination, sources)) = operands.split_last() else {
        return Vec::new();
    };
    let mut effects = list_removals(sources.iter().rev().copied());
    effects.extend(list_writes([*destination]));
    effects
}

fn list_writes<'a>(paths: impl IntoIterator<Item = &'a String>) -> Vec<ShellEffect> {
    let literal_paths = paths.into_iter().filter(|path| is_literal(path));
    literal_paths.cloned().map(ShellEffect::Write).collect()
}

fn list_removals<'a>(paths: impl IntoIterator<Item = &'a String>) -> Vec<ShellEffect> {
    let literal_paths = paths.into_iter().filter(|path| is_literal(path));
    literal_paths.cloned().map(ShellEffect::Remove).collect()
}

/// Whether `word` is a path whose value is known without running the script.
fn is_literal(word: &str) -> bool {
    !word.contains(['$', '`']) && !word.starts_with(['~', '-']) && word != "{}"
}

fn is_shell(command: &str) -> bool {
    SHELL_PROGRAMS.contains(&get_program_name(command))
}

fn is_in_place_flag(flag: &str) -> bool {
    let is_short_flag = flag.starts_with('-') && !flag.starts_with("--");
    flag.starts_with("--in-place") || (is_short_flag && flag.contains('i'))
}

pub(super) fn get_program_name(command: &str) -> &str {
    command.rsplit('/').next().unwrap_or(command)
}

/// Returns the argument after a shell's `-c` flag, which may end a group such as `-lc`.
fn find_inline_script(arguments: &[String]) -> Option<&String> {
    let flag_index = arguments
        .iter()
        .position(|flag| flag.starts_with('-') && flag.ends_with('c'))?;
    arguments.get(flag_index + 1)
}

/// Skips a wrapper's options, variable assignments and numbers, and returns the wrapped command.
fn skip_wrapper_arguments(mut arguments: &[String]) -> &[String] {
    let is_wrapper_argument = |argument: &str| {
        argument.starts_with(|first: char| first == '-' || first.is_ascii_digit())
            || argument.contains('=')
    };
    loop {
        arguments = match arguments {
            [option, _, rest @ ..] if WRAPPER_VALUE_OPTIONS.contains(&option.as_str()) => rest,
            [argument, rest @ ..] if is_wrapper_argument(argument) => rest,
            command => return command,
        };
    }
}
