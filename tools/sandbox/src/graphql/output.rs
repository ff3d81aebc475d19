//! What a field resolves to, and pages of it.

use apollo_compiler::response::JsonValue;

use super::args::Args;
use super::node::Node;
use crate::github::account::Account;
use crate::github::error::{Error, Result};
use crate::github::time::Time;

#[derive(Clone)]
pub enum Out {
    Leaf(JsonValue),
    List(Vec<Out>),
    /// An object whose fields are resolved on demand.
    Node(Node),
    /// A small object with all its fields at hand. It needs a type name only where the schema allows several.
    Record(Option<&'static str>, Vec<(&'static str, Out)>),
    /// One item of a list that failed by itself.
    Failed(Error),
}

pub const NULL: Out = Out::Leaf(JsonValue::Null);

macro_rules! record {
    ($($name:literal: $value:expr),* $(,)?) => {
        $crate::graphql::output::Out::Record(None, vec![$(($name, $crate::graphql::output::Out::from($value))),*])
    };
}
pub(super) use record;

impl Out {
    pub fn typed(self, name: &'static str) -> Self {
        match self {
            Self::Record(_, fields) => Self::Record(Some(name), fields),
            other => other,
        }
    }

    pub fn with(mut self, name: &'static str, value: impl Into<Self>) -> Self {
        if let Self::Record(_, fields) = &mut self {
            fields.push((name, value.into()));
        }
        self
    }
}

macro_rules! leaves {
    ($($kind:ty),*) => {
        $(impl From<$kind> for Out {
            fn from(value: $kind) -> Self {
                Self::Leaf(value.into())
            }
        })*
    };
}
leaves!(bool, u64, usize, &str, String);

impl From<&String> for Out {
    fn from(text: &String) -> Self {
        text.as_str().into()
    }
}

impl From<Time> for Out {
    fn from(time: Time) -> Self {
        time.iso().into()
    }
}

impl From<Node> for Out {
    fn from(node: Node) -> Self {
        Self::Node(node)
    }
}

impl From<Account> for Out {
    fn from(account: Account) -> Self {
        Self::Node(Node::Actor(account))
    }
}

impl<T: Into<Out>> From<Option<T>> for Out {
    fn from(value: Option<T>) -> Self {
        value.map_or(NULL, Into::into)
    }
}

impl<T: Into<Out>> From<Vec<T>> for Out {
    fn from(items: Vec<T>) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }
}

/// The page of a connection that `first`, `after`, `last` and `before` select.
pub fn page<T: Into<Out>>(args: Args, items: impl IntoIterator<Item = T>) -> Result<Out> {
    page_with_edges(args, items, |_| record! {})
}

/// `edge` gives the fields that an item's edge has besides `cursor` and `node`.
pub fn page_with_edges<T: Into<Out>>(
    args: Args,
    items: impl IntoIterator<Item = T>,
    edge: impl Fn(&T) -> Out,
) -> Result<Out> {
    let items: Vec<T> = items.into_iter().collect();
    let total = items.len();
    let mut end = position(args.text("before"))?.map_or(total, |before| before.min(total));
    let mut start =
        position(args.text("after"))?.map_or(0, |after| after.saturating_add(1).min(end));
    if let Some(first) = args.number("first") {
        end = end.min(start + first as usize);
    }
    if let Some(last) = args.number("last") {
        start = start.max(end.saturating_sub(last as usize));
    }
    let (mut nodes, mut edges) = (Vec::new(), Vec::new());
    for (index, item) in items.into_iter().enumerate().take(end).skip(start) {
        let (extra, node): (Out, Out) = (edge(&item), item.into());
        edges.push(
            extra
                .with("cursor", cursor(index))
                .with("node", node.clone()),
        );
        nodes.push(node);
    }
    let info = record! {
        "hasPreviousPage": start > 0,
        "hasNextPage": end < total,
        "startCursor": (start < end).then(|| cursor(start)),
        "endCursor": (start < end).then(|| cursor(end - 1)),
    };
    Ok(record! {"totalCount": total, "pageInfo": info, "nodes": nodes, "edges": edges})
}

pub fn cursor(index: usize) -> String {
    format!("cursor:{index}")
}

fn position(cursor: Option<&str>) -> Result<Option<usize>> {
    let parse = |cursor: &str| {
        let index = cursor
            .strip_prefix("cursor:")
            .and_then(|digits| digits.parse().ok());
        index.ok_or_else(|| {
            Error::invalid(format!("`{cursor}` does not appear to be a valid cursor."))
        })
    };
    cursor.map(parse).transpose()
}

/// The schema has a field that no resolver serves: a fault of the sandbox, not of its caller.
pub fn unserved<T>(field: &str) -> Result<T> {
    Err(Error::internal(format!(
        "the sandbox has no resolver for `{field}`"
    )))
}
