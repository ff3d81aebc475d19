//! Detects commands that modify git or GitHub state without going through `workflow`, and names
//! the command to use instead. Read-only commands are always allowed.

use crate::messages::{self, Message};

const READ_ONLY_GIT_SUBCOMMANDS: [&str; 29] = [
    "status",
    "diff",
    "log",
    "show",
    "blame",
    "annotate",
    "grep",
    "ls-files",
    "ls-tree",
    "ls-remote",
    "cat-file",
    "rev-parse",
    "rev-list",
    "merge-base",
    "describe",
    "shortlog",
    "name-rev",
    "for-each-ref",
    "show-ref",
    "diff-tree",
    "diff-files",
    "diff-index",
    "range-diff",
    "check-ignore",
    "check-attr",
    "count-objects",
    "var",
    "help",
    "version",
];
/// These create another repository and do not modify the current one.
const REPOSITORY_CREATING_GIT_SUBCOMMANDS: [&str; 2] = ["clone", "init"];
const READ_ONLY_GH_SUBCOMMANDS: [&str; 7] = [
    "view", "list", "status", "diff", "checks", "watch", "download",
];

/// The launcher path that the denial messages tell an agent to run.
const LAUNCHER: &str = "./tools/workflow";

/// What an agent should do instead of a denied command.
#[derive(Clone, Copy)]
enum SuggestedCommand {
    Publish,
    Start,
    Sync,
    Review,
    WaitForHuman,
    EditFiles,
    RerunCi,
    Status,
}

impl SuggestedCommand {
    fn get_message(self) -> Message {
        match self {
            Self::Publish => messages::rules::format_publish_alternative(LAUNCHER),
            Self::Start => messages::rules::format_start_alternative(LAUNCHER),
            Self::Sync => messages::rules::format_sync_alternative(LAUNCHER),
            Self::Review => messages::rules::format_review_alternative(LAUNCHER),
            Self::WaitForHuman => messages::rules::format_wait_alternative(LAUNCHER),
            Self::EditFiles => messages::rules::format_edit_alternative(LAUNCHER),
            Self::RerunCi => messages::rules::format_ci_rerun_alternative(LAUNCHER),
            Self::Status => messages::rules::format_status_alternative(LAUNCHER),
        }
    }
}

/// Returns why an agent must not run `command_line` (a program name and its arguments), or
/// `None` if the command is allowed.
pub fn find_denial_reason(command_line: &[String]) -> Option<Message> {
    let words: Vec<&str> = command_line
        .iter()
        .map(String::as_str)
        .filter(|word| *word != "--json")
        .collect();
    if words.contains(&"--help") {
        return None;
    }
    let alternative = match words.as_slice() {
        ["git", arguments @ ..] => find_git_alternative(arguments)?,
        ["gh", arguments @ ..] => find_gh_alternative(arguments)?,
        ["curl", arguments @ ..] if is_github_api_write(arguments) => SuggestedCommand::Review,
        ["workflow", "gate", ..] => {
            let alternative = SuggestedCommand::WaitForHuman.get_message();
            return Some(messages::rules::format_gate_denied(alternative));
        }
        _ => return None,
    };
    Some(messages::rules::format_direct_write_denied(
        alternative.get_message(),
    ))
}

fn find_git_alternative(arguments: &[&str]) -> Option<SuggestedCommand> {
    let (subcommand, arguments) = skip_global_git_options(arguments).split_first()?;
    if is_allowed_git_command(subcommand, arguments) {
        return None;
    }
    Some(match *subcommand {
        "add" | "commit" | "push" => SuggestedCommand::Publish,
        "checkout" | "switch" | "branch" | "worktree" => SuggestedCommand::Start,
        "fetch" | "pull" | "merge" | "rebase" => SuggestedCommand::Sync,
        "rm" | "mv" | "apply" | "restore" | "reset" | "stash" | "clean" | "revert"
        | "cherry-pick" => SuggestedCommand::EditFiles,
        _ => SuggestedCommand::Status,
    })
}

fn skip_global_git_options<'a>(mut arguments: &'a [&'a str]) -> &'a [&'a str] {
    loop {
        arguments = match arguments {
            [
                "-C" | "-c" | "--git-dir" | "--work-tree" | "--namespace",
                _,
                rest @ ..,
            ] => rest,
            [flag, rest @ ..] if flag.starts_with('-') => rest,
            _ => return arguments,
        };
    }
}

fn is_allowed_git_command(subcommand: &str, arguments: &[&str]) -> bool {
    let has_any = |words: &[&str]| arguments.iter().any(|argument| words.contains(argument));
    let operands: Vec<_> = arguments
        .iter()
        .filter(|argument| !argument.starts_with('-'))
        .collect();
    match subcommand {
        "branch" | "tag" => {
            let has_list_flag = has_any(&[
                "-l",
                "--list",
                "--contains",
                "--merged",
                "--no-merged",
                "--points-at",
            ]);
            let has_delete_flag = has_any(&["-d", "-D", "--delete", "--unset-upstream"]);
            (operands.is_empty() || has_list_flag) && !has_delete_flag
        }
        "stash" | "worktree" | "notes" => matches!(arguments.first(), Some(&("list" | "show"))),
        "remote" | "submodule" => operands
            .first()
            .is_none_or(|operand| ["show", "get-url", "status"].contains(operand)),
        "symbolic-ref" => operands.len() == 1 && !has_any(&["-d", "--delete"]),
        "reflog" => !has_any(&["expire", "delete"]),
        "config" => {
            let has_read_flag = has_any(&[
                "--get",
                "--get-all",
                "--get-regexp",
                "get",
                "-l",
                "--list",
                "list",
            ]);
            let has_write_flag = arguments
                .iter()
                .any(|flag| flag.starts_with("--unset") || flag.contains("-section"));
            has_read_flag || (operands.len() == 1 && !has_write_flag)
        }
        _ => {
            READ_ONLY_GIT_SUBCOMMANDS.contains(&subcommand)
                || REPOSITORY_CREATING_GIT_SUBCOMMANDS.contains(&subcommand)
        }
    }
}

fn find_gh_alternative(arguments: &[&str]) -> Option<SuggestedCommand> {
    let is_approval = arguments.contains(&"--approve") || arguments.contains(&"-a");
    match list_gh_operands(arguments)[..] {
        ["api", ..] if arguments.contains(&"graphql") => {
            may_be_graphql_mutation(arguments).then_some(SuggestedCommand::Review)
        }
        ["api", ..] => is_write_request(arguments).then_some(SuggestedCommand::Review),
        [] | ["search" | "status" | "help" | "version", ..] | ["repo", "clone", ..] => None,
        [_, subcommand, ..] if READ_ONLY_GH_SUBCOMMANDS.contains(&subcommand) => None,
        ["pr", "create" | "edit", ..] => Some(SuggestedCommand::Publish),
        ["pr", "checkout", ..] => Some(SuggestedCommand::Start),
        ["pr", "update-branch", ..] => Some(SuggestedCommand::Sync),
        ["pr", "review", ..] if is_approval => Some(SuggestedCommand::WaitForHuman),
        ["pr", "comment" | "review", ..] => Some(SuggestedCommand::Review),
        ["pr", "merge" | "ready" | "close", ..] => Some(SuggestedCommand::WaitForHuman),
        ["run", "rerun", ..] => Some(SuggestedCommand::RerunCi),
        _ => Some(SuggestedCommand::Status),
    }
}

/// Lists the arguments that are neither flags nor the value of `--repo`.
fn list_gh_operands<'a>(arguments: &[&'a str]) -> Vec<&'a str> {
    let mut operands = Vec::new();
    for (index, argument) in arguments.iter().enumerate() {
        let is_repository = index > 0 && ["-R", "--repo"].contains(&arguments[index - 1]);
        if !argument.starts_with('-') && !is_repository {
            operands.push(*argument);
        }
    }
    operands
}

/// A document that is read from a file or a variable cannot be inspected, so it counts as a
/// mutation.
fn may_be_graphql_mutation(arguments: &[&str]) -> bool {
    arguments.iter().any(|argument| {
        argument.starts_with("--input")
            || ["mutation", "=@", "query=$"]
                .iter()
                .any(|pattern| argument.contains(pattern))
    })
}

fn is_github_api_write(curl_arguments: &[&str]) -> bool {
    curl_arguments
        .iter()
        .any(|argument| argument.contains("api.github.com"))
        && is_write_request(curl_arguments)
}

/// Whether the `arguments` of `gh api` or curl select a method other than GET. Without an
/// explicit method, a request body implies POST.
fn is_write_request(arguments: &[&str]) -> bool {
    if let Some(method) = find_http_method(arguments) {
        return !method.eq_ignore_ascii_case("GET");
    }
    // `-f` is `--raw-field` for gh but `--fail` for curl, so it counts only with a `key=value`.
    let has_field = arguments
        .iter()
        .any(|argument| argument.contains('=') && !argument.contains('?'));
    let body_flags = ["--field", "--raw-field", "--input", "--data", "-d", "-F"];
    arguments.iter().any(|argument| {
        body_flags.iter().any(|flag| argument.starts_with(flag))
            || (argument.starts_with("-f") && has_field)
    })
}

fn find_http_method<'a>(arguments: &[&'a str]) -> Option<&'a str> {
    for (index, argument) in arguments.iter().enumerate() {
        let Some(suffix) = ["-X", "--method", "--request"]
            .iter()
            .find_map(|flag| argument.strip_prefix(flag))
        else {
            continue;
        };
        let attached_value = suffix.trim_start_matches('=');
        if attached_value.is_empty() {
            return arguments.get(index + 1).copied();
        }
        return Some(attached_value);
    }
    None
}
