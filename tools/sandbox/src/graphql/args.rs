//! The arguments of a field, or the fields of an input object. The schema has already checked their types.

use apollo_compiler::response::{JsonMap, JsonValue};

#[derive(Clone, Copy)]
pub struct Args<'a>(pub &'a JsonMap);

impl<'a> Args<'a> {
    pub fn text(self, name: &str) -> Option<&'a str> {
        self.0.get(name)?.as_str()
    }

    pub fn text_or_empty(self, name: &str) -> &'a str {
        self.text(name).unwrap_or_default()
    }

    /// A negative number names nothing, as zero does.
    pub fn number(self, name: &str) -> Option<u64> {
        Some(self.0.get(name)?.as_i64()?.try_into().unwrap_or(0))
    }

    pub fn flag(self, name: &str) -> bool {
        self.0
            .get(name)
            .and_then(JsonValue::as_bool)
            .unwrap_or(false)
    }

    pub fn object(self, name: &str) -> Option<Self> {
        self.0.get(name)?.as_object().map(Args)
    }

    pub fn texts(self, name: &str) -> Vec<&'a str> {
        self.list(name)
            .iter()
            .filter_map(JsonValue::as_str)
            .collect()
    }

    pub fn objects(self, name: &str) -> Vec<Self> {
        self.list(name)
            .iter()
            .filter_map(JsonValue::as_object)
            .map(Args)
            .collect()
    }

    /// Whether a filter, of one value or a list of them, is absent or lets `value` through.
    pub fn admits(self, name: &str, value: &str) -> bool {
        let list = self.list(name);
        list.is_empty() || list.iter().any(|item| item.as_str() == Some(value))
    }

    /// Applies the direction of `orderBy` to items in ascending order.
    pub fn ordered<T>(self, mut items: Vec<T>) -> Vec<T> {
        if self
            .object("orderBy")
            .and_then(|order| order.text("direction"))
            == Some("DESC")
        {
            items.reverse();
        }
        items
    }

    fn list(self, name: &str) -> &'a [JsonValue] {
        match self.0.get(name) {
            None | Some(JsonValue::Null) => &[],
            Some(JsonValue::Array(items)) => items,
            Some(single) => std::slice::from_ref(single),
        }
    }
}
