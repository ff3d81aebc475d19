//! Checks the sandbox's schema, and documents meant for GitHub, against GitHub's published schema.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, ensure};
use apollo_compiler::ast::InputValueDefinition;
use apollo_compiler::schema::ExtendedType;
use apollo_compiler::validation::{DiagnosticList, Valid};
use apollo_compiler::{ExecutableDocument, Schema};

use super::SCHEMA_TEXT;

/// Returns how many operations the documents hold. They are read as one, so they can share fragments.
pub fn check(published: &Path, documents: &[PathBuf]) -> anyhow::Result<usize> {
    let ours = Schema::parse_and_validate(SCHEMA_TEXT, "the sandbox's schema")
        .map_err(|e| anyhow!("{}", e.errors))?;
    // GitHub's schema breaks a few rules of the specification, none of which matters here.
    let theirs = Valid::assume_valid(
        Schema::parse(read(published)?, published).unwrap_or_else(|e| e.partial),
    );
    let differences = differences(&ours, &theirs);
    ensure!(
        differences.is_empty(),
        "the sandbox's schema departs from GitHub's:\n{}",
        differences.join("\n")
    );
    validate(&theirs, documents).context("GitHub would refuse these documents")?;
    validate(&ours, documents).context("the sandbox does not serve these documents")
}

fn read(path: &Path) -> anyhow::Result<String> {
    fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))
}

fn validate(schema: &Valid<Schema>, documents: &[PathBuf]) -> anyhow::Result<usize> {
    let mut errors = DiagnosticList::new(Default::default());
    let mut builder = ExecutableDocument::builder(Some(schema), &mut errors);
    for path in documents {
        builder = builder.parse(read(path)?, path);
    }
    let document = builder.build();
    ensure!(errors.is_empty(), "{errors}");
    Ok(document
        .validate(schema)
        .map_err(|invalid| anyhow!("{}", invalid.errors))?
        .operations
        .len())
}

fn differences(ours: &Schema, theirs: &Schema) -> Vec<String> {
    let mut found = Vec::new();
    for (name, our_type) in ours.types.iter().filter(|(_, kind)| !kind.is_built_in()) {
        let our_facts = facts(our_type);
        let their_facts = theirs.types.get(name).map(facts).unwrap_or_default();
        let has = |facts: &[Fact], fact: &Fact| facts.iter().any(|other| other.text == fact.text);
        for fact in our_facts.iter().filter(|fact| !has(&their_facts, fact)) {
            found.push(format!("{name}: GitHub has no `{}`", fact.text));
        }
        for fact in their_facts.iter().filter(|fact| !has(&our_facts, fact)) {
            if fact
                .required_with
                .as_ref()
                .is_some_and(|owner| our_facts.iter().any(|ours| ours.text == *owner))
            {
                found.push(format!("{name}: GitHub requires `{}`", fact.text));
            }
        }
    }
    found
}

/// One statement about a type. A subset may leave it out, unless it keeps the one that this is required with.
struct Fact {
    text: String,
    required_with: Option<String>,
}

impl Fact {
    fn optional(text: impl ToString) -> Self {
        Self {
            text: text.to_string(),
            required_with: None,
        }
    }

    fn input(owner: &str, value: &InputValueDefinition) -> Self {
        let default = value
            .default_value
            .as_ref()
            .map(|default| format!(" = {}", default.serialize().no_indent()));
        let text = format!(
            "{owner} with {}: {}{}",
            value.name,
            value.ty,
            default.unwrap_or_default()
        );
        Self {
            text,
            required_with: value.is_required().then(|| owner.into()),
        }
    }
}

fn facts(kind: &ExtendedType) -> Vec<Fact> {
    let (keyword, mut facts): (_, Vec<_>) = match kind {
        ExtendedType::Scalar(_) => ("scalar", Vec::new()),
        ExtendedType::Enum(kind) => ("enum", kind.values.keys().map(Fact::optional).collect()),
        ExtendedType::Union(kind) => ("union", kind.members.iter().map(Fact::optional).collect()),
        ExtendedType::InputObject(kind) => (
            "input",
            kind.fields
                .values()
                .map(|f| Fact::input("input", f))
                .collect(),
        ),
        ExtendedType::Object(kind) => (
            "type",
            kind.implements_interfaces
                .iter()
                .map(Fact::optional)
                .collect(),
        ),
        ExtendedType::Interface(kind) => (
            "interface",
            kind.implements_interfaces
                .iter()
                .map(Fact::optional)
                .collect(),
        ),
    };
    facts.push(Fact::optional(keyword));
    let fields = match kind {
        ExtendedType::Object(kind) => &kind.fields,
        ExtendedType::Interface(kind) => &kind.fields,
        _ => return facts,
    };
    for field in fields.values() {
        let signature = format!("{}: {}", field.name, field.ty);
        facts.extend(
            field
                .arguments
                .iter()
                .map(|argument| Fact::input(&signature, argument)),
        );
        facts.push(Fact::optional(signature));
    }
    facts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_subset_may_drop_only_what_is_optional() {
        let parse = |text| Schema::parse(text, "schema").unwrap();
        let theirs = parse("type Query { a(x: Int!, y: Int): String, b: Int }");
        assert!(differences(&parse("type Query { a(x: Int!): String }"), &theirs).is_empty());
        assert_eq!(
            differences(&parse("type Query { a: String, b: Int! }"), &theirs),
            [
                "Query: GitHub has no `b: Int!`",
                "Query: GitHub requires `a: String with x: Int!`"
            ]
        );
    }
}
