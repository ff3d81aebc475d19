//! The rules. Each function returns one message for each violation.

use std::collections::{BTreeMap, BTreeSet};

use crate::imports::{Import, list_imports};
use crate::source_tree::SourceTree;

/// Lowest first. Each layer imports only earlier ones.
const LAYERS: &str = "model messages rules runner git github store providers context query worktree services commands cli";
/// Lowest first. Each service imports only earlier ones.
const SERVICES: &str = "init restack check delivery tracker merge_queue status sync start discard review gate advance audit identity doctor";
const LAYERS_HIDDEN_FROM_COMMANDS: [&str; 5] = ["store", "git", "github", "runner", "providers"];

/// For each module, the modules that it imports, each with one import as an example.
type Graph<'a> = BTreeMap<&'a [String], BTreeMap<&'a [String], &'a Import>>;

pub fn find_violations(tree: &SourceTree) -> Vec<String> {
    let imports = list_imports(tree);
    let mut violations = find_unordered_modules(tree);
    for import in &imports {
        if is_upward(import) {
            violations.push(format!("upward import: {}", format_import(tree, import)));
        }
        if is_forbidden_in_command(tree, import) {
            violations.push(format!("command import: {}", format_import(tree, import)));
        }
    }
    violations.extend(find_cycles(tree, &imports));
    violations.extend(find_hangul_literals(tree));
    violations.extend(find_duplicate_messages(tree));
    violations
}

fn format_import(tree: &SourceTree, import: &Import) -> String {
    let source_file = &tree.modules[&import.source].file_name;
    let target_file = &tree.modules[&import.target].file_name;
    let item_name = import.item_name.as_deref().unwrap_or("self");
    format!("{source_file} -> {target_file} ({item_name})")
}

fn get_layer(module: &[String]) -> &str {
    module.first().map_or("", String::as_str)
}

fn find_rank(order: &str, name: &str) -> Option<usize> {
    order.split(' ').position(|entry| entry == name)
}

fn find_unordered_modules(tree: &SourceTree) -> Vec<String> {
    let mut violations = BTreeSet::new();
    for module in tree.modules.keys() {
        match module.as_slice() {
            [layer, ..] if layer != "main" && find_rank(LAYERS, layer).is_none() => {
                violations.insert(format!("unordered module: {layer} is not in LAYERS"));
            }
            [layer, name, ..] if layer == "services" && find_rank(SERVICES, name).is_none() => {
                violations.insert(format!("unordered module: {name} is not in SERVICES"));
            }
            _ => {}
        }
    }
    Vec::from_iter(violations)
}

fn is_upward(import: &Import) -> bool {
    let both_are_services =
        [&import.source, &import.target].map(|module| get_layer(module)) == ["services"; 2];
    let (order, depth) = if both_are_services {
        (SERVICES, 1)
    } else {
        (LAYERS, 0)
    };
    let find_module_rank = |module: &[String]| find_rank(order, module.get(depth)?);
    find_module_rank(&import.source)
        .zip(find_module_rank(&import.target))
        .is_some_and(|(source_rank, target_rank)| source_rank < target_rank)
}

fn is_forbidden_in_command(tree: &SourceTree, import: &Import) -> bool {
    let Import { source, target, .. } = import;
    if get_layer(source) != "commands" {
        return false;
    }
    if get_layer(target) != "commands" {
        let is_ref_snapshot = import.item_name.as_deref() == Some("RefSnapshot");
        return LAYERS_HIDDEN_FROM_COMMANDS.contains(&get_layer(target)) && !is_ref_snapshot;
    }
    let is_output = target.get(1).is_some_and(|name| name == "output");
    let is_parent_or_child = source.starts_with(target) || target.starts_with(source);
    let target_group = &target[..target.len() - 1];
    let is_shared_in_group = target_group != ["commands"]
        && source.starts_with(target_group)
        && !tree.modules[target].has_command_function;
    !(is_output || is_parent_or_child || is_shared_in_group)
}

/// Each import becomes an edge between the two modules at the depth where its paths diverge. A directory is thus one
/// node among its siblings, and every cycle among files is a cycle among those nodes.
fn find_cycles(tree: &SourceTree, imports: &BTreeSet<Import>) -> Vec<String> {
    let mut graphs_by_parent: BTreeMap<&[String], Graph> = BTreeMap::new();
    for import in imports.iter().filter(|import| import.uses_definition) {
        let Import { source, target, .. } = import;
        let segment_pairs = source.iter().zip(target);
        let depth = segment_pairs
            .take_while(|(left, right)| left == right)
            .count();
        let source_node = source.get(..=depth).unwrap_or(source);
        let target_node = target.get(..=depth).unwrap_or(target);
        let graph = graphs_by_parent.entry(&source[..depth]).or_default();
        let edges = graph.entry(source_node).or_default();
        edges.entry(target_node).or_insert(import);
    }
    let mut violations = Vec::new();
    for graph in graphs_by_parent.values() {
        let mut reported_nodes = BTreeSet::new();
        for &node in graph.keys() {
            let paths = find_shortest_paths(graph, node);
            if reported_nodes.contains(node) || !paths.contains_key(node) {
                continue;
            }
            let mut members = Vec::from_iter(paths.keys().copied());
            members.retain(|member| find_shortest_paths(graph, member).contains_key(node));
            let names = Vec::from_iter(members.iter().map(|member| member.join("::")));
            let mut message = format!("cycle among {}; for example:", names.join(", "));
            for import in &paths[node] {
                message += &format!("\n    {}", format_import(tree, import));
            }
            violations.push(message);
            reported_nodes.extend(members);
        }
    }
    violations
}

/// Returns the imports that lead from `start` to each reachable node, which includes `start` only if it is in a cycle.
fn find_shortest_paths<'a>(
    graph: &Graph<'a>,
    start: &'a [String],
) -> BTreeMap<&'a [String], Vec<&'a Import>> {
    let mut paths = BTreeMap::new();
    let mut queue = std::collections::VecDeque::from([(start, Vec::new())]);
    while let Some((node, path)) = queue.pop_front() {
        for (&next_node, &import) in graph.get(node).into_iter().flatten() {
            if !paths.contains_key(next_node) {
                let next_path = [path.as_slice(), &[import]].concat();
                paths.insert(next_node, next_path.clone());
                queue.push_back((next_node, next_path));
            }
        }
    }
    paths
}

/// Matches the Unicode blocks of Hangul syllables and jamo.
fn is_hangul(character: char) -> bool {
    matches!(character, '\u{1100}'..='\u{11ff}' | '\u{3130}'..='\u{318f}' | '\u{a960}'..='\u{a97f}' | '\u{ac00}'..='\u{d7ff}')
}

fn find_hangul_literals(tree: &SourceTree) -> Vec<String> {
    let mut violations = Vec::new();
    for (module_path, module) in &tree.modules {
        for literal in &module.string_literals {
            if get_layer(module_path) != "messages" && literal.contains(is_hangul) {
                violations.push(format!("Hangul literal: {}: {literal:?}", module.file_name));
            }
        }
    }
    violations
}

fn find_duplicate_messages(tree: &SourceTree) -> Vec<String> {
    let mut file_names_by_text = BTreeMap::new();
    let mut violations = Vec::new();
    for module in tree.modules.values() {
        let file_name = &module.file_name;
        for text in &module.english_texts {
            if let Some(previous_file_name) = file_names_by_text.insert(text, file_name) {
                violations.push(format!(
                    "duplicate message: {previous_file_name} and {file_name}: {text:?}"
                ));
            }
        }
    }
    violations
}
