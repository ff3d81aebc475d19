//! The repository paths that a command line of the policy names.
//!
//! Any word may be the path of a script, as in `python3 scripts/deploy.py`, so a word is omitted only if it is known
//! not to be one.

use std::collections::BTreeSet;

use tree_sitter::Node;

use crate::rules::shell::{get_program_name, get_unquoted_text, parse_script};

/// Programs that never run their operands.
const DATA_PROGRAMS: [&str; 12] = [
    "test", "grep", "egrep", "fgrep", "ls", "wc", "cmp", "diff", "touch", "rm", "mkdir", "sleep",
];
/// Programs and subcommands whose first operand is run.
const SCRIPT_RUNNERS: [&str; 18] = [
    "sh", "bash", "zsh", "dash", ".", "source", "node", "tsx", "ruby", "perl", "php", "run",
    "exec", "env", "time", "timeout", "xargs", "pipefail",
];
const PACKAGE_MANAGERS: [&str; 4] = ["npm", "pnpm", "yarn", "bun"];
/// Programs whose operands name scripts that are defined in a file, and the names of that file.
const TASK_RUNNERS: [(&[&str], &[&str]); 8] = [
    (&["make", "gmake"], &["Makefile", "makefile", "GNUmakefile"]),
    (&["just"], &["justfile", "Justfile", ".justfile"]),
    (&["task"], &["Taskfile.yml", "Taskfile.yaml"]),
    (&["rake"], &["Rakefile"]),
    (&["tox"], &["tox.ini", "tox.toml"]),
    (&["nox"], &["noxfile.py"]),
    (&["pre-commit", "prek"], &[".pre-commit-config.yaml"]),
    (&PACKAGE_MANAGERS, &["package.json"]),
];
/// Subcommands of a task runner that run no named script.
const INSTALL_SUBCOMMANDS: [&str; 2] = ["ci", "install"];
/// Options whose value is the directory that other words are relative to.
const DIRECTORY_OPTIONS: [&str; 6] = ["-C", "--chdir", "--cwd", "--dir", "--directory", "--prefix"];
/// Arguments that make a package manager run the scripts of the packages in a workspace.
const WORKSPACE_ARGUMENTS: [&str; 9] = [
    "--filter",
    "-F",
    "--recursive",
    "-r",
    "--workspace",
    "--workspaces",
    "-w",
    "workspace",
    "workspaces",
];
/// Interpreters add these suffixes to a module's path.
const MODULE_SUFFIXES: [&str; 3] = [".py", "/__main__.py", ".js"];
const EXPANSION_KINDS: [&str; 3] = ["simple_expansion", "expansion", "command_substitution"];
const MAX_QUOTING_DEPTH: usize = 8;
const MAX_DIRECTORY_COUNT: usize = 64;

/// Normalized paths, relative to the repository's root.
#[derive(Default)]
pub struct NamedPaths {
    pub paths: BTreeSet<String>,
    /// Paths with a `*` in place of each part that is known only at run time.
    pub globs: BTreeSet<String>,
}

#[derive(Default)]
struct CommandWords {
    words: BTreeSet<String>,
    globs: BTreeSet<String>,
    /// In source order, since each may be relative to an earlier one.
    directories: Vec<String>,
    /// Only the words that are run count.
    is_limited_to_programs: bool,
}

pub fn list_named_paths(command: &str) -> NamedPaths {
    resolve_words(CommandWords::default(), command, "")
}

/// Lists what the shell script at `path` runs. Its other words are omitted, since they mostly name the files under test.
pub fn list_called_paths(path: &str, content: &str) -> NamedPaths {
    let command_words = CommandWords {
        is_limited_to_programs: true,
        ..CommandWords::default()
    };
    let directory = path.rsplit_once('/').map_or("", |(directory, _)| directory);
    let mut called_paths = resolve_words(command_words, content, directory);
    called_paths
        .globs
        .retain(|glob| glob.ends_with(".sh") || glob.ends_with("package.json"));
    called_paths
}

/// Words may be relative to the repository's root or to `script_directory`.
fn resolve_words(
    mut command_words: CommandWords,
    script: &str,
    script_directory: &str,
) -> NamedPaths {
    command_words.add_script(script, 0);
    let mut directories = BTreeSet::from([String::new(), script_directory.to_owned()]);
    for directory in &command_words.directories {
        let joined_directories = join_each(&directories, [directory]);
        if directories.len() < MAX_DIRECTORY_COUNT {
            directories.extend(joined_directories);
        }
    }
    NamedPaths {
        paths: join_each(&directories, &command_words.words),
        globs: join_each(&directories, &command_words.globs),
    }
}

fn join_each<'a>(
    directories: &BTreeSet<String>,
    paths: impl IntoIterator<Item = &'a String>,
) -> BTreeSet<String> {
    let mut joined_paths = BTreeSet::new();
    for path in paths {
        joined_paths.extend(
            directories
                .iter()
                .filter_map(|directory| join_path(directory, path)),
        );
    }
    joined_paths
}

/// Resolves `.` and `..` in `path`. Returns `None` for the repository's root and for a path outside it.
pub fn join_path(directory: &str, path: &str) -> Option<String> {
    if path.starts_with('/') {
        return None;
    }
    let mut components = Vec::new();
    for component in directory.split('/').chain(path.split('/')) {
        match component {
            "" | "." => {}
            ".." => {
                components.pop()?;
            }
            name => components.push(name),
        }
    }
    (!components.is_empty()).then(|| components.join("/"))
}

impl CommandWords {
    fn add_script(&mut self, script: &str, depth: usize) {
        let Some(tree) = parse_script(script) else {
            return;
        };
        let mut stack = vec![tree.root_node()];
        while let Some(node) = stack.pop() {
            self.add_node(script, node, depth);
            let children: Vec<_> = node.named_children(&mut node.walk()).collect();
            stack.extend(children.into_iter().rev());
        }
    }

    fn add_node(&mut self, script: &str, node: Node<'_>, depth: usize) {
        let mut cursor = node.walk();
        match node.kind() {
            "command" => {
                let name = node.child_by_field_name("name");
                let arguments = node.children_by_field_name("argument", &mut cursor);
                let word_nodes: Vec<_> = name.into_iter().chain(arguments).collect();
                self.add_command(script, &word_nodes, depth);
            }
            "for_statement" => {
                for value in node.children_by_field_name("value", &mut cursor) {
                    let text = get_static_text(script, value);
                    self.add_glob(&text);
                    if !self.is_limited_to_programs || text.ends_with(".sh") {
                        self.add_word(script, value, depth);
                    }
                }
            }
            "variable_assignment" if let Some(value) = node.child_by_field_name("value") => {
                let text = get_static_text(script, value);
                self.add_directory(&text);
                if !self.is_limited_to_programs || text.ends_with(".sh") {
                    self.add_word(script, value, depth);
                }
            }
            "heredoc_body" if depth < MAX_QUOTING_DEPTH => {
                self.add_script(&script[node.byte_range()], depth + 1);
            }
            // The grammar attaches the words after a redirect to the redirect.
            "file_redirect" | "herestring_redirect" | "ERROR" if !self.is_limited_to_programs => {
                let is_output = script[node.byte_range()].contains('>') && !node.is_error();
                let words = node
                    .named_children(&mut cursor)
                    .filter(|child| child.kind() != "file_descriptor");
                for word in words.skip(usize::from(is_output)) {
                    self.add_word(script, word, depth);
                }
            }
            _ => {}
        }
    }

    fn add_command(&mut self, script: &str, word_nodes: &[Node<'_>], depth: usize) {
        let words: Vec<_> = word_nodes
            .iter()
            .map(|&node| get_static_text(script, node))
            .collect();
        if words
            .first()
            .is_some_and(|program| DATA_PROGRAMS.contains(&program.as_str()))
        {
            return;
        }
        if runs_workspace_scripts(&words) {
            self.globs.insert("**/package.json".to_owned());
        }
        for (index, word) in words.iter().enumerate() {
            if !self.is_limited_to_programs || is_program(&words[..index]) {
                self.add_word(script, word_nodes[index], depth);
            }
            self.add_implied_paths(word, words.get(index + 1).map_or("", String::as_str));
        }
    }

    /// Adds what `word` implies as a program or an option that is followed by `next_word`.
    fn add_implied_paths(&mut self, word: &str, next_word: &str) {
        let (name, value) = word.split_once('=').unwrap_or((word, next_word));
        if matches!(name, "cd" | "pushd") || DIRECTORY_OPTIONS.contains(&name) {
            self.add_directory(value);
        }
        if name == "-m" {
            self.add_path(&value.replace('.', "/"));
        }
        if name == "run-parts" {
            self.add_glob(&format!("{value}/*"));
        }
        for (programs, file_names) in TASK_RUNNERS {
            let is_package_install =
                file_names == ["package.json"] && INSTALL_SUBCOMMANDS.contains(&value);
            if programs.contains(&get_program_name(name)) && !is_package_install {
                self.words
                    .extend(file_names.iter().copied().map(String::from));
            }
        }
    }

    fn add_word(&mut self, script: &str, node: Node<'_>, depth: usize) {
        let word = get_static_text(script, node);
        self.add_path(&word);
        if let Some((_, value)) = word.split_once('=') {
            self.add_path(value);
        }
        let unquoted_text = get_unquoted_text(script, node);
        if unquoted_text.contains('$') {
            self.add_glob(&word);
        }
        // A quoted word may be a script for another shell, as in `sh -c "scripts/deploy prod"`.
        if unquoted_text != script[node.byte_range()] && depth < MAX_QUOTING_DEPTH {
            self.add_script(&unquoted_text, depth + 1);
        }
    }

    fn add_path(&mut self, word: &str) {
        let path = strip_unknown_prefix(word);
        if path.is_empty() || path.starts_with('-') || path.contains('*') {
            return;
        }
        self.words.insert(path.to_owned());
        if path.contains('/') && !get_program_name(path).contains('.') {
            self.words
                .extend(MODULE_SUFFIXES.map(|suffix| format!("{path}{suffix}")));
        }
    }

    /// A glob without a literal directory, such as `*.py`, selects the files under test.
    fn add_glob(&mut self, word: &str) {
        let glob = strip_unknown_prefix(word).trim_start_matches("./");
        if glob
            .split_once('*')
            .is_some_and(|(prefix, _)| prefix.contains('/'))
        {
            self.globs.insert(glob.to_owned());
        }
    }

    fn add_directory(&mut self, word: &str) {
        self.directories.push(strip_unknown_prefix(word).to_owned());
    }
}

/// Whether the word after `preceding_words` is a command's program, or the script of an interpreter or a wrapper.
fn is_program(preceding_words: &[String]) -> bool {
    let is_option = |word: &&String| {
        word.starts_with(|first: char| first == '-' || first.is_ascii_digit()) || word.contains('=')
    };
    preceding_words
        .iter()
        .rfind(|word| !is_option(word))
        .is_none_or(|word| {
            let name = get_program_name(word);
            name.starts_with("python") || SCRIPT_RUNNERS.contains(&name)
        })
}

fn runs_workspace_scripts(words: &[String]) -> bool {
    let mut arguments = words
        .iter()
        .skip_while(|word| !PACKAGE_MANAGERS.contains(&get_program_name(word)));
    arguments.any(|argument| {
        let name = argument
            .split_once('=')
            .map_or(argument.as_str(), |(name, _)| name);
        WORKSPACE_ARGUMENTS.contains(&name)
    })
}

/// A leading expansion, as in `$PWD/scripts/deploy`, may be the repository's root.
fn strip_unknown_prefix(word: &str) -> &str {
    word.trim_start_matches("*/")
}

/// Returns the text of `word` without quotes, and with a `*` for each expansion.
fn get_static_text(script: &str, word: Node<'_>) -> String {
    let mut text = String::new();
    let mut offset = word.start_byte();
    let mut stack = vec![word];
    while let Some(node) = stack.pop() {
        if EXPANSION_KINDS.contains(&node.kind()) {
            text.push_str(&script[offset..node.start_byte()]);
            text.push('*');
            offset = node.end_byte();
            continue;
        }
        let children: Vec<_> = node.named_children(&mut node.walk()).collect();
        stack.extend(children.into_iter().rev());
    }
    text.push_str(&script[offset..word.end_byte()]);
    shlex::split(&text).map_or(text, |words| words.join(" "))
}
