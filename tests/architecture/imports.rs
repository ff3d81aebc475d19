//! Resolves each path in a module to the file that defines its item, through `use` aliases and re-exports.

use std::collections::BTreeSet;

use crate::source_tree::{ReferenceKind, Segments, SourceTree, append_segment};

/// Ends the resolution of a binding that names itself, such as `use toml::toml`.
const MAX_RESOLUTION_DEPTH: usize = 12;

/// A dependency of one file on another. `source` and `target` are the files' module paths.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Import {
    pub source: Segments,
    pub target: Segments,
    /// `None` for an import of the module `target` itself.
    pub item_name: Option<String>,
    /// False where `source` only re-exports the item, where `target` only re-exports it, and for a module.
    pub uses_definition: bool,
}

#[derive(Clone)]
struct Target {
    module: Segments,
    item_name: Option<String>,
}

pub fn list_imports(tree: &SourceTree) -> BTreeSet<Import> {
    let mut imports = BTreeSet::new();
    for (module_path, module) in &tree.modules {
        for (kind, path) in &module.references {
            let mut targets = resolve_path(tree, module_path, path, 0);
            // A single identifier that matches a module's name is a local variable.
            if *kind == ReferenceKind::Inline && path.len() == 1 {
                targets.retain(|target| target.item_name.is_some());
            }
            for (index, target) in targets.iter().enumerate() {
                let is_definition = index + 1 == targets.len() && target.item_name.is_some();
                imports.insert(Import {
                    source: module.file_module.clone(),
                    target: tree.modules[&target.module].file_module.clone(),
                    item_name: target.item_name.clone(),
                    uses_definition: is_definition && *kind != ReferenceKind::Reexport,
                });
            }
        }
    }
    imports.retain(|import| import.source != import.target);
    imports
}

/// Returns each re-export that `path` passes through from the module `scope`, then the definition. The result is empty
/// for a path into another crate.
fn resolve_path(tree: &SourceTree, scope: &[String], path: &[String], depth: usize) -> Vec<Target> {
    if depth > MAX_RESOLUTION_DEPTH {
        return Vec::new();
    }
    let mut module = scope.to_vec();
    for (index, segment) in path.iter().enumerate() {
        let child_module = append_segment(&module, segment);
        let is_last = index + 1 == path.len();
        match segment.as_str() {
            "crate" => module.clear(),
            "self" => {}
            "super" => drop(module.pop()),
            // A function may have the same name as a module, as in `mod sync; pub use sync::sync;`.
            _ if !is_last && tree.modules.contains_key(&child_module) => module = child_module,
            _ => {
                let mut targets = resolve_binding(tree, &module, segment, depth + 1);
                match targets.last() {
                    Some(target) if target.item_name.is_none() => module = target.module.clone(),
                    None if tree.modules.contains_key(&child_module) => module = child_module,
                    None if index == 0 && !defines_name(tree, &module, segment) => return targets,
                    None if is_external_binding(tree, &module, segment) => return targets,
                    _ => {
                        let item_name = Some(segment.clone());
                        targets.insert(0, Target { module, item_name });
                        targets.retain(|target| tree.modules.contains_key(&target.module));
                        return targets;
                    }
                }
            }
        }
    }
    if !tree.modules.contains_key(&module) {
        return Vec::new();
    }
    let item_name = None;
    vec![Target { module, item_name }]
}

/// Follows the `use` declaration or the glob import that brings `name` into the module `scope`.
fn resolve_binding(tree: &SourceTree, scope: &[String], name: &str, depth: usize) -> Vec<Target> {
    let Some(module) = tree.modules.get(scope) else {
        return Vec::new();
    };
    if module.defined_names.contains(name) {
        return Vec::new();
    }
    if let Some(path) = module.bindings.get(name) {
        return resolve_path(tree, scope, path, depth);
    }
    for glob_path in &module.glob_imports {
        if glob_path.first().is_some_and(|segment| segment == name) {
            continue;
        }
        let targets = resolve_path(tree, scope, &append_segment(glob_path, name), depth);
        if let Some(Target { module, item_name }) = targets.last()
            && item_name
                .as_ref()
                .is_none_or(|item_name| defines_name(tree, module, item_name))
        {
            return targets;
        }
    }
    Vec::new()
}

fn defines_name(tree: &SourceTree, scope: &[String], name: &str) -> bool {
    let module = tree.modules.get(scope);
    module.is_some_and(|module| module.defined_names.contains(name))
}

/// Applies to a `name` that `resolve_binding` did not resolve within the crate.
fn is_external_binding(tree: &SourceTree, scope: &[String], name: &str) -> bool {
    let module = tree.modules.get(scope);
    module.is_some_and(|module| module.bindings.contains_key(name))
}
