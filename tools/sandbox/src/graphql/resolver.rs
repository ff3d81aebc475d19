//! The bridge between apollo-compiler's executor and the resolvers of each type.

use std::cell::RefCell;

use apollo_compiler::resolvers::{FieldError, ObjectValue, ResolveInfo, ResolvedValue};
use serde_json::{Value, json};

use super::args::Args;
use super::node::Node;
use super::output::{NULL, Out, unserved};
use super::{commit, discussion, issue, mutation, pull, repository};
use crate::github::Hub;
use crate::github::error::{Error, Kind, Result};

pub struct Context<'hub> {
    hub: RefCell<&'hub mut Hub>,
    failing_field: Option<(&'hub str, Error)>,
    item_errors: RefCell<Vec<Value>>,
}

impl<'hub> Context<'hub> {
    pub fn new(hub: &'hub mut Hub, failing_field: Option<(&'hub str, Error)>) -> Self {
        Self {
            hub: RefCell::new(hub),
            failing_field,
            item_errors: RefCell::default(),
        }
    }

    pub fn take_item_errors(&self) -> Vec<Value> {
        self.item_errors.take()
    }

    /// The executor would give up a whole list for one failed item, where GitHub's `nodes` gives null for it.
    fn nullify_failed_items(&self, root_key: &str, items: &mut [Out]) {
        for (index, item) in items.iter_mut().enumerate() {
            if let Out::Failed(Error { kind, message }) = item {
                let error = json!({"type": kind.graphql_type(), "path": [root_key, index], "message": message});
                self.item_errors.borrow_mut().push(error);
                *item = NULL;
            }
        }
    }

    fn resolve(&self, node: &Node, field: &str, args: Args) -> Result<Out> {
        let hub = &mut **self.hub.borrow_mut();
        match node {
            _ if field == "id" => Ok(node.id(hub).into()),
            Node::Query(cost) => repository::query(hub, *cost, field, args),
            Node::Mutation => mutation::run(hub, field, args),
            Node::Repository => repository::repository(hub, field, args),
            Node::MergeQueue => repository::merge_queue(hub, field, args),
            Node::Actor(account) => repository::account(*account, account.name(), field),
            Node::User(account) => repository::account(*account, &account.login(), field),
            Node::Ref(name) => repository::branch(hub, name, field, args),
            Node::Commit(oid) => commit::commit(hub, oid, field, args),
            Node::Rollup(oid) => commit::rollup(hub, oid, field, args),
            Node::Check(id) => commit::check(hub, *id, field, args),
            Node::Deployment(id) => commit::deployment(hub, *id, field, args),
            Node::Pull(number) => pull::pull(hub, *number, field, args),
            Node::Issue(number) => issue::issue(hub, *number, field, args),
            Node::Label(id) => issue::label(hub, *id, field),
            Node::Comment(id) => discussion::comment(hub, *id, field),
            Node::Review(id) => discussion::review(hub, *id, field, args),
            Node::Thread(id) => discussion::thread(hub, *id, field, args),
        }
    }

    fn complete<'a>(
        &'a self,
        out: Out,
        declared: &'a str,
    ) -> std::result::Result<ResolvedValue<'a>, FieldError> {
        let type_name = match out {
            Out::Leaf(value) => return Ok(ResolvedValue::Leaf(value)),
            Out::Failed(error) => return Err(encode_error(&error)),
            Out::List(items) => return Ok(self.complete_list(items, declared)),
            Out::Node(ref node) => node.type_name(&self.hub.borrow()),
            Out::Record(name, _) => name.unwrap_or(declared),
        };
        Ok(ResolvedValue::object(Object {
            context: self,
            type_name,
            value: out,
        }))
    }

    fn complete_list<'a>(&'a self, items: Vec<Out>, declared: &'a str) -> ResolvedValue<'a> {
        ResolvedValue::List(Box::new(
            items
                .into_iter()
                .map(move |item| self.complete(item, declared)),
        ))
    }
}

pub struct Object<'a, 'hub> {
    context: &'a Context<'hub>,
    type_name: &'a str,
    value: Out,
}

impl<'a, 'hub> Object<'a, 'hub> {
    pub fn root(context: &'a Context<'hub>, node: Node) -> Self {
        Self {
            context,
            type_name: node.type_name(&context.hub.borrow()),
            value: node.into(),
        }
    }
}

impl ObjectValue for Object<'_, '_> {
    fn type_name(&self) -> &str {
        self.type_name
    }

    fn resolve_field<'a>(
        &'a self,
        info: &'a ResolveInfo<'a>,
    ) -> std::result::Result<ResolvedValue<'a>, FieldError> {
        let field = info.field_name();
        let mut out = match &self.value {
            _ if let Some((name, error)) = &self.context.failing_field
                && *name == field =>
            {
                Err(error.clone())
            }
            Out::Node(node) => self.context.resolve(node, field, Args(info.arguments())),
            Out::Record(_, fields) => {
                let found = fields.iter().find(|(name, _)| *name == field);
                found.map_or_else(|| unserved(field), |(_, value)| Ok(value.clone()))
            }
            _ => unserved(field),
        };
        if let (Out::Node(Node::Query(_)), Ok(Out::List(items))) = (&self.value, &mut out) {
            self.context
                .nullify_failed_items(info.field_selections()[0].response_key(), items);
        }
        self.context.complete(
            out.unwrap_or_else(Out::Failed),
            info.field_definition().ty.inner_named_type(),
        )
    }
}

/// The executor's errors have only a message, so GitHub's `type` travels at the front of it.
fn encode_error(error: &Error) -> FieldError {
    FieldError {
        message: format!("{}\t{}", error.kind.graphql_type(), error.message),
    }
}

pub fn decode_error(message: &str) -> (&str, &str) {
    let encoded = message
        .strip_prefix("resolver error: ")
        .and_then(|rest| rest.split_once('\t'));
    encoded.unwrap_or((Kind::Internal.graphql_type(), message))
}
