//! The GraphQL API: documents are validated against the schema and executed by apollo-compiler.

mod args;
mod branch_rules;
mod commit;
pub mod conformance;
mod discussion;
mod issue;
mod limits;
mod mutation;
mod node;
mod output;
mod pull;
mod repository;
mod resolver;

use std::sync::LazyLock;

use apollo_compiler::executable::Operation;
use apollo_compiler::request::coerce_variable_values;
use apollo_compiler::resolvers::Execution;
use apollo_compiler::response::{GraphQLError, JsonMap};
use apollo_compiler::validation::Valid;
use apollo_compiler::{ExecutableDocument, Node as Shared, Schema};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::api::usage::PointBudget;
use crate::github::Hub;
use limits::Cost;
pub use node::Node;
use resolver::{Context, Object};

const SCHEMA_TEXT: &str = concat!(
    include_str!("../../schema/objects.graphql"),
    include_str!("../../schema/connections.graphql"),
    include_str!("../../schema/mutations.graphql"),
    include_str!("../../schema/values.graphql"),
);

/// A test validates the schema, so that each request need not.
static SCHEMA: LazyLock<Valid<Schema>> = LazyLock::new(|| {
    // GitHub returns ids beyond 32 bits in these `Int` fields, which a strict executor would refuse to.
    let text = SCHEMA_TEXT.replace("databaseId: Int", "databaseId: BigInt");
    Valid::assume_valid(Schema::parse(text, "schema.graphql").expect("the sandbox's schema parses"))
});

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Body {
    query: Option<String>,
    operation_name: Option<String>,
    variables: Option<JsonMap>,
}

/// A request that passed every check made before execution.
pub struct Prepared {
    document: Valid<ExecutableDocument>,
    operation: Shared<Operation>,
    variables: Valid<JsonMap>,
    cost: Cost,
}

impl Prepared {
    /// A refusal is the whole body of the response.
    pub fn new(body: Body) -> Result<Self, Value> {
        let query = body
            .query
            .ok_or_else(|| refusal("A query attribute must be specified and must be a string."))?;
        let document = ExecutableDocument::parse_and_validate(&SCHEMA, query, "query")
            .map_err(|invalid| json!({"errors": invalid.errors.iter().map(|e| e.to_json()).collect::<Vec<_>>()}))?;
        let operation = document.operations.get(body.operation_name.as_deref());
        let operation = operation.map_err(|error| refusal(error.message()))?.clone();
        let variables =
            coerce_variable_values(&SCHEMA, &operation, &body.variables.unwrap_or_default())
                .map_err(|error| refusal(error.message()))?;
        let cost = limits::measure(&document, &operation, &variables).map_err(
            |excess| json!({"errors": [{"type": excess.kind, "message": excess.message}]}),
        )?;
        Ok(Self {
            document,
            operation,
            variables,
            cost,
        })
    }

    pub fn name(&self) -> Option<&str> {
        self.operation.name.as_deref()
    }

    pub fn writes(&self) -> bool {
        self.operation.is_mutation()
    }

    pub fn get_points(&self) -> u64 {
        self.cost.points()
    }

    pub fn creates_content(&self) -> bool {
        let mut fields = self.operation.root_fields(&self.document);
        self.writes()
            && fields.any(|field| field.name.starts_with("add") || field.name.starts_with("create"))
    }

    /// Every field with the name in `failing_field` resolves to its error.
    pub fn execute(
        &self,
        hub: &mut Hub,
        failing_field: Option<(&str, crate::github::error::Error)>,
        budget: PointBudget,
    ) -> Value {
        let context = Context::new(hub, failing_field);
        let root = if self.writes() {
            Node::Mutation
        } else {
            Node::Query(self.cost.with_budget(budget))
        };
        let response = Execution::new(&SCHEMA, &self.document)
            .operation(&self.operation)
            .coerced_variable_values(&self.variables)
            .enable_schema_introspection(true)
            .execute_sync(&Object::root(&context, root));
        let response = match response {
            Ok(response) => response,
            Err(error) => return refusal(error.message()),
        };
        let mut errors = context.take_item_errors();
        errors.extend(response.errors.iter().map(field_error));
        if errors.is_empty() {
            json!({"data": response.data})
        } else {
            json!({"data": response.data, "errors": errors})
        }
    }
}

fn refusal(message: impl ToString) -> Value {
    json!({"errors": [{"message": message.to_string()}]})
}

fn field_error(error: &GraphQLError) -> Value {
    let (kind, message) = resolver::decode_error(&error.message);
    json!({"type": kind, "path": error.path, "locations": error.locations, "message": message})
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_schema_is_valid() {
        if let Err(invalid) = Schema::parse_and_validate(SCHEMA_TEXT, "schema.graphql") {
            panic!("{}", invalid.errors);
        }
    }
}
