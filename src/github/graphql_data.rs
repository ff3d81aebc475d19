//! The parts of a GraphQL response, and their conversion to typed values.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::error::GitHubError;
use crate::messages::Result;

/// Expands to the concatenated text of the named files in `graphql/`: an operation, then the
/// fragments that it uses.
macro_rules! include_document {
    ($($file_stem:literal),+) => {
        concat!($(include_str!(concat!("graphql/", $file_stem, ".graphql"))),+)
    };
}
pub(super) use include_document;

/// One entry of the `errors` of a GraphQL or REST response.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct ApiError {
    #[serde(rename = "type")]
    pub error_type: String,
    pub message: String,
    /// The field names and list indexes that lead to the missing value. Empty if the error applies
    /// to the whole response.
    pub path: Vec<Value>,
}

impl ApiError {
    /// Whether `path` contains `field`.
    pub fn is_under(&self, field: &str) -> bool {
        self.path.iter().any(|segment| segment == field)
    }

    /// Whether the error applies to `field`, either directly or as part of the whole response.
    pub fn affects_field(&self, field: &str) -> bool {
        self.path.is_empty() || self.is_under(field)
    }

    /// Whether the error applies to the element at `index` of the outermost list, under `field`.
    pub fn affects_element(&self, field: &str, index: usize) -> bool {
        let error_index = self.path.iter().find_map(Value::as_u64);
        self.path.is_empty() || (self.is_under(field) && error_index == Some(index as u64))
    }
}

/// The `data` of a GraphQL response, with the `errors` for its missing parts.
pub struct PartialData {
    pub data: Value,
    pub errors: Vec<ApiError>,
}

/// The pages of a paginated GraphQL connection that have been read so far.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Connection<T> {
    #[serde(default = "Vec::new")]
    pub nodes: Vec<T>,
    page_info: PageInfo,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PageInfo {
    has_next_page: bool,
    end_cursor: Option<String>,
}

impl<T> Connection<T> {
    pub fn has_next_page(&self) -> bool {
        self.page_info.has_next_page
    }

    /// Returns the `after` argument that requests the next page.
    pub fn get_end_cursor(&self) -> Option<&str> {
        self.page_info.end_cursor.as_deref()
    }

    pub fn append_page(&mut self, page: Self) {
        self.nodes.extend(page.nodes);
        self.page_info = page.page_info;
    }
}

pub fn has_next_page<T>(connection: &Option<Connection<T>>) -> bool {
    connection.as_ref().is_some_and(Connection::has_next_page)
}

pub fn format_cursor<T>(connection: &Option<Connection<T>>) -> Value {
    json!(connection.as_ref().and_then(Connection::get_end_cursor))
}

/// Appends `page` if `connection` has a next page. Returns false if `page` is needed but missing.
pub fn try_append_page<T>(
    connection: &mut Option<Connection<T>>,
    page: Option<Connection<T>>,
) -> bool {
    if let Some(connection) = connection
        && connection.has_next_page()
    {
        let Some(page) = page else {
            return false;
        };
        connection.append_page(page);
    }
    true
}

pub fn into_nodes<T>(connection: Option<Connection<T>>) -> Vec<T> {
    connection
        .map(|connection| connection.nodes)
        .unwrap_or_default()
}

/// Deserializes part of a response. Nulls are dropped, so that serde's defaults apply. A connection
/// with `pageInfo` is read as a [`Connection`], and one without as a `Vec` of its nodes.
pub fn parse_value<T: DeserializeOwned>(mut value: Value) -> Result<T> {
    simplify_value(&mut value);
    Ok(serde_json::from_value(value).map_err(GitHubError::from_invalid_response)?)
}

/// Deserializes the list, or connection without `pageInfo`, in `value`. Null gives an empty list.
pub fn parse_list<T: DeserializeOwned>(value: Value) -> Result<Vec<T>> {
    Ok(parse_value::<Option<_>>(value)?.unwrap_or_default())
}

/// Removes and returns the value at the JSON `pointer`, or null if there is none.
pub fn take_value(data: &mut Value, pointer: &str) -> Value {
    data.pointer_mut(pointer)
        .map(Value::take)
        .unwrap_or_default()
}

fn simplify_value(value: &mut Value) {
    if value.get("pageInfo").is_none()
        && let Some(nodes) = value.get_mut("nodes")
    {
        *value = nodes.take();
    }
    match value {
        Value::Array(elements) => {
            elements.iter_mut().for_each(simplify_value);
            elements.retain(|element| !element.is_null());
        }
        Value::Object(fields) => {
            fields.values_mut().for_each(simplify_value);
            fields.retain(|_, field| !field.is_null());
        }
        _ => {}
    }
}
