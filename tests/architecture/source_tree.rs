//! Parses a crate into its modules, the paths that they name and their string literals. Test code is omitted.

use std::collections::{BTreeMap, BTreeSet};

use proc_macro2::{TokenStream, TokenTree};
use syn::visit::{self, Visit};
use syn::{Attribute, UseTree, Visibility};

/// The segments of a path. A module's path is relative to the crate root.
pub type Segments = Vec<String>;

#[derive(Clone, Copy, PartialEq)]
pub enum ReferenceKind {
    Import,
    Reexport,
    /// A path in an expression, type, pattern or macro invocation.
    Inline,
}

#[derive(Default)]
pub struct Module {
    /// The module of the containing file, which differs from this module's path if this is an inline module.
    pub file_module: Segments,
    pub file_name: String,
    /// The path behind each name that a `use` declaration binds.
    pub bindings: BTreeMap<String, Segments>,
    pub glob_imports: Vec<Segments>,
    pub defined_names: BTreeSet<String>,
    pub references: Vec<(ReferenceKind, Segments)>,
    pub string_literals: Vec<String>,
    /// The `en` texts in `define_messages!`.
    pub english_texts: Vec<String>,
    /// Whether the module defines a public `run_*` function.
    pub has_command_function: bool,
}

#[derive(Default)]
pub struct SourceTree {
    pub modules: BTreeMap<Segments, Module>,
}

impl SourceTree {
    pub fn read_directory(source_directory: &str) -> Self {
        let mut files = Vec::new();
        for entry in walkdir::WalkDir::new(source_directory) {
            let path = entry.unwrap().into_path();
            if path.extension().is_some_and(|extension| extension == "rs") {
                let file_name = path.strip_prefix(source_directory).unwrap();
                let source = std::fs::read_to_string(&path).unwrap();
                files.push((file_name.display().to_string(), source));
            }
        }
        assert!(!files.is_empty(), "{source_directory} has no Rust files");
        Self::parse_files(&files)
    }

    /// Each of `files` is a name relative to the source directory, and that file's source code.
    pub fn parse_files(files: &[(impl AsRef<str>, impl AsRef<str>)]) -> Self {
        let mut collector = Collector::default();
        for (file_name, source) in files {
            let file_name = file_name.as_ref();
            let syntax = syn::parse_file(source.as_ref())
                .unwrap_or_else(|error| panic!("cannot parse {file_name}: {error}"));
            collector.file_name = file_name.to_owned();
            collector.file_module = get_module_path(file_name);
            collector.current_module = collector.file_module.clone();
            collector.get_module();
            collector.visit_file(&syntax);
        }
        let mut tree = collector.tree;
        for test_module in &collector.test_modules {
            tree.modules
                .retain(|path, _| !path.starts_with(test_module));
        }
        tree
    }
}

fn get_module_path(file_name: &str) -> Segments {
    match file_name.trim_suffix(".rs").trim_suffix("/mod") {
        "lib" => Vec::new(),
        stem => stem.split('/').map(String::from).collect(),
    }
}

pub fn append_segment(path: &[String], segment: impl ToString) -> Segments {
    [path, &[segment.to_string()]].concat()
}

fn is_test_only(attributes: &[Attribute]) -> bool {
    attributes
        .iter()
        .filter_map(|attribute| attribute.meta.require_list().ok())
        .any(|list| list.path.is_ident("cfg") && list.tokens.to_string() == "test")
}

fn parse_string_literal(token: &TokenTree) -> Option<String> {
    let literal: syn::LitStr = syn::parse2(token.clone().into()).ok()?;
    Some(literal.value())
}

fn is_punctuation(token: &TokenTree, character: char) -> bool {
    matches!(token, TokenTree::Punct(punctuation) if punctuation.as_char() == character)
}

fn list_english_texts(stream: &TokenStream) -> Vec<String> {
    let tokens = Vec::from_iter(stream.clone());
    let mut texts = Vec::new();
    for (index, token) in tokens.iter().enumerate() {
        match token {
            TokenTree::Group(group) => texts.extend(list_english_texts(&group.stream())),
            TokenTree::Ident(name) if name == "en" => {
                texts.extend(tokens.get(index + 2).and_then(parse_string_literal));
            }
            _ => {}
        }
    }
    texts
}

#[derive(Default)]
struct Collector {
    tree: SourceTree,
    test_modules: Vec<Segments>,
    file_name: String,
    file_module: Segments,
    current_module: Segments,
}

impl Collector {
    fn get_module(&mut self) -> &mut Module {
        let entry = self.tree.modules.entry(self.current_module.clone());
        entry.or_insert_with(|| Module {
            file_module: self.file_module.clone(),
            file_name: self.file_name.clone(),
            ..Module::default()
        })
    }

    fn add_use_tree(&mut self, kind: ReferenceKind, prefix: &[String], tree: &UseTree) {
        let (name, alias) = match tree {
            UseTree::Name(leaf) => (&leaf.ident, None),
            UseTree::Rename(leaf) => (&leaf.ident, Some(leaf.rename.to_string())),
            UseTree::Path(path) => {
                return self.add_use_tree(kind, &append_segment(prefix, &path.ident), &path.tree);
            }
            UseTree::Group(group) => {
                for item in &group.items {
                    self.add_use_tree(kind, prefix, item);
                }
                return;
            }
            UseTree::Glob(_) => {
                let module = self.get_module();
                module.glob_imports.push(prefix.to_vec());
                module.references.push((kind, append_segment(prefix, "*")));
                return;
            }
        };
        let mut path = append_segment(prefix, name);
        path.pop_if(|segment| segment == "self");
        let bound_name = alias.or_else(|| path.last().cloned()).unwrap();
        let module = self.get_module();
        module.references.push((kind, path.clone()));
        // `use name;` exports a macro that this module defines.
        if path == [bound_name.as_str()] {
            module.defined_names.insert(bound_name);
        } else {
            module.bindings.insert(bound_name, path);
        }
    }

    fn add_inline_path(&mut self, path: Segments) {
        let reference = (ReferenceKind::Inline, path);
        self.get_module().references.push(reference);
    }
}

impl Visit<'_> for Collector {
    fn visit_item(&mut self, item: &syn::Item) {
        let (attributes, name) = match item {
            syn::Item::Const(item) => (&item.attrs, Some(&item.ident)),
            syn::Item::Enum(item) => (&item.attrs, Some(&item.ident)),
            syn::Item::Fn(item) => (&item.attrs, Some(&item.sig.ident)),
            syn::Item::Static(item) => (&item.attrs, Some(&item.ident)),
            syn::Item::Struct(item) => (&item.attrs, Some(&item.ident)),
            syn::Item::Trait(item) => (&item.attrs, Some(&item.ident)),
            syn::Item::Type(item) => (&item.attrs, Some(&item.ident)),
            syn::Item::Impl(item) => (&item.attrs, None),
            syn::Item::Use(item) => (&item.attrs, None),
            _ => return visit::visit_item(self, item),
        };
        if !is_test_only(attributes) {
            let module = self.get_module();
            module.defined_names.extend(name.map(ToString::to_string));
            visit::visit_item(self, item);
        }
    }

    fn visit_item_mod(&mut self, item: &syn::ItemMod) {
        self.current_module.push(item.ident.to_string());
        if is_test_only(&item.attrs) {
            self.test_modules.push(self.current_module.clone());
        } else if item.content.is_some() {
            self.get_module();
            visit::visit_item_mod(self, item);
        }
        self.current_module.pop();
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        let kind = match item.vis {
            Visibility::Inherited => ReferenceKind::Import,
            _ => ReferenceKind::Reexport,
        };
        self.add_use_tree(kind, &[], &item.tree);
    }

    fn visit_item_fn(&mut self, item: &syn::ItemFn) {
        let is_public = !matches!(item.vis, Visibility::Inherited);
        if is_public && item.sig.ident.to_string().starts_with("run_") {
            self.get_module().has_command_function = true;
        }
        visit::visit_item_fn(self, item);
    }

    fn visit_attribute(&mut self, attribute: &Attribute) {
        if !attribute.path().is_ident("doc") {
            visit::visit_attribute(self, attribute);
        }
    }

    /// The path in `pub(in path)` is not an import.
    fn visit_visibility(&mut self, _: &Visibility) {}

    fn visit_path(&mut self, path: &syn::Path) {
        let segments = path.segments.iter();
        self.add_inline_path(segments.map(|segment| segment.ident.to_string()).collect());
        visit::visit_path(self, path);
    }

    fn visit_lit_str(&mut self, literal: &syn::LitStr) {
        self.get_module().string_literals.push(literal.value());
    }

    fn visit_macro(&mut self, invocation: &syn::Macro) {
        if invocation.path.segments.last().unwrap().ident == "define_messages" {
            let texts = list_english_texts(&invocation.tokens);
            self.get_module().english_texts.extend(texts);
        }
        visit::visit_macro(self, invocation);
    }

    /// Scans the unparsed arguments of a macro or an attribute for paths and string literals.
    fn visit_token_stream(&mut self, stream: &TokenStream) {
        let tokens = Vec::from_iter(stream.clone());
        let mut remaining = tokens.as_slice();
        while let [token, rest @ ..] = remaining {
            remaining = rest;
            match token {
                TokenTree::Group(group) => self.visit_token_stream(&group.stream()),
                TokenTree::Ident(name) => {
                    let mut path = vec![name.to_string()];
                    while let [first, second, TokenTree::Ident(name), rest @ ..] = remaining
                        && is_punctuation(first, ':')
                        && is_punctuation(second, ':')
                    {
                        path.push(name.to_string());
                        remaining = rest;
                    }
                    self.add_inline_path(path);
                }
                _ => {
                    let literal = parse_string_literal(token);
                    self.get_module().string_literals.extend(literal);
                }
            }
        }
    }
}
