//! GitHub's limits on the size of a query, which it applies before executing anything.

use apollo_compiler::ExecutableDocument;
use apollo_compiler::ast::Value;
use apollo_compiler::executable::{Field, Operation, Selection, SelectionSet};
use apollo_compiler::response::{JsonMap, JsonValue};

use crate::api::usage::PointBudget;

const MAX_PAGE: i64 = 100;
const MAX_NODES: u64 = 500_000;

#[derive(Clone, Copy, Default)]
pub struct Cost {
    pub nodes: u64,
    fetches: u64,
    /// The caller's budget after this request.
    pub budget: PointBudget,
}

impl Cost {
    pub fn with_budget(self, budget: PointBudget) -> Self {
        Self { budget, ..self }
    }

    pub fn points(self) -> u64 {
        ((self.fetches + 50) / 100).max(1)
    }
}

pub struct Excess {
    pub kind: &'static str,
    pub message: String,
}

pub fn measure(
    document: &ExecutableDocument,
    operation: &Operation,
    variables: &JsonMap,
) -> Result<Cost, Excess> {
    let mut meter = Meter {
        document,
        variables,
        cost: Cost::default(),
    };
    meter.visit(&operation.selection_set, 1)?;
    let nodes = meter.cost.nodes;
    if nodes > MAX_NODES {
        let message = format!(
            "This query requests up to {nodes} possible nodes which exceeds the maximum limit of 500,000."
        );
        return Err(Excess {
            kind: "MAX_NODE_LIMIT_EXCEEDED",
            message,
        });
    }
    Ok(meter.cost)
}

struct Meter<'a> {
    document: &'a ExecutableDocument,
    variables: &'a JsonMap,
    cost: Cost,
}

impl<'a> Meter<'a> {
    fn visit(&mut self, selections: &'a SelectionSet, parents: u64) -> Result<(), Excess> {
        for field in self.fields(selections) {
            let count = match self.size(field)? {
                Some(size) => {
                    let count = parents.saturating_mul(size);
                    self.cost.fetches = self.cost.fetches.saturating_add(parents);
                    self.cost.nodes = self.cost.nodes.saturating_add(count);
                    count
                }
                None => parents,
            };
            self.visit(&field.selection_set, count)?;
        }
        Ok(())
    }

    /// How many items a connection, or `nodes(ids:)`, asks for; nothing for any other field.
    fn size(&self, field: &'a Field) -> Result<Option<u64>, Excess> {
        let name = &field.name;
        let excess = |kind, message| Err(Excess { kind, message });
        if let Some(ids) = field.specified_argument_by_name("ids") {
            let given = self
                .variable(ids)
                .and_then(JsonValue::as_array)
                .map(Vec::len);
            return match given.or(ids.as_list().map(<[_]>::len)).unwrap_or(1) {
                count if count as i64 > MAX_PAGE => excess(
                    "ARGUMENT_LIMIT",
                    format!("You may not provide more than 100 node ids; you provided {count}."),
                ),
                count => Ok(Some(count as u64)),
            };
        }
        if field.definition.argument_by_name("first").is_none() {
            return Ok(None);
        }
        let lists_items = || {
            self.fields(&field.selection_set)
                .iter()
                .any(|f| f.name == "nodes" || f.name == "edges")
        };
        match (self.bound(field, "first"), self.bound(field, "last")) {
            (Some(_), Some(_)) => excess(
                "INVALID_PAGINATION",
                format!(
                    "Passing both `first` and `last` to paginate the `{name}` connection is not supported."
                ),
            ),
            (Some(size @ 1..=MAX_PAGE), None) | (None, Some(size @ 1..=MAX_PAGE)) => {
                Ok(Some(size.unsigned_abs()))
            }
            (Some(size), None) | (None, Some(size)) => excess(
                "EXCESSIVE_PAGINATION",
                format!(
                    "Requesting {size} records on the `{name}` connection is outside the limit of 1 to 100 records."
                ),
            ),
            (None, None) if lists_items() => excess(
                "MISSING_PAGINATION_BOUNDARIES",
                format!(
                    "You must provide a `first` or `last` value to properly paginate the `{name}` connection."
                ),
            ),
            (None, None) => Ok(None),
        }
    }

    fn bound(&self, field: &Field, name: &str) -> Option<i64> {
        let value = field.specified_argument_by_name(name)?;
        value
            .to_i32()
            .map(i64::from)
            .or_else(|| self.variable(value)?.as_i64())
    }

    fn variable(&self, value: &Value) -> Option<&'a JsonValue> {
        self.variables.get(value.as_variable()?.as_str())
    }

    /// The fields of a selection set, fragments included, that no directive leaves out.
    fn fields(&self, selections: &'a SelectionSet) -> Vec<&'a Field> {
        let expand = |selection: &'a Selection| match selection {
            Selection::Field(field) => vec![&**field],
            Selection::InlineFragment(inline) => self.fields(&inline.selection_set),
            Selection::FragmentSpread(spread) => spread
                .fragment_def(self.document)
                .map(|named| self.fields(&named.selection_set))
                .unwrap_or_default(),
        };
        selections
            .selections
            .iter()
            .filter(|selection| self.is_included(selection))
            .flat_map(expand)
            .collect()
    }

    fn is_included(&self, selection: &Selection) -> bool {
        let condition = |directive: &str| {
            let value = selection
                .directives()
                .get(directive)?
                .specified_argument_by_name("if")?;
            value.to_bool().or_else(|| self.variable(value)?.as_bool())
        };
        condition("skip") != Some(true) && condition("include") != Some(false)
    }
}
