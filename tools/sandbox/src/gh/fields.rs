//! The `-f` and `-F` fields of `gh api`.

use anyhow::{Context, bail};
use serde_json::{Map, Value, json};

use super::read_input;

pub fn parse(raw: &[String], typed: &[String]) -> anyhow::Result<Map<String, Value>> {
    let mut fields = Map::new();
    for (field, is_typed) in raw
        .iter()
        .map(|field| (field, false))
        .chain(typed.iter().map(|field| (field, true)))
    {
        let (key, value) = match field.split_once('=') {
            Some((key, text)) if is_typed => (key, Some(typed_value(text)?)),
            Some((key, text)) => (key, Some(json!(text))),
            None if field.ends_with("[]") => (field.as_str(), None),
            None => bail!("field {field:?} requires a value separated by an '=' sign"),
        };
        let path: Vec<_> = key
            .split('[')
            .map(|part| part.trim_end_matches(']'))
            .collect();
        insert(&mut fields, &path, value)
            .with_context(|| format!("field {key:?} clashes with an earlier one"))?;
    }
    Ok(fields)
}

/// Every field but `query` and `operationName` is a variable.
pub fn graphql_body(fields: &Map<String, Value>) -> Value {
    let (mut body, variables): (Map<_, _>, Map<_, _>) = fields
        .clone()
        .into_iter()
        .partition(|(name, _)| name == "query" || name == "operationName");
    body.insert("variables".into(), variables.into());
    body.into()
}

pub fn append_query(target: &mut String, fields: &Map<String, Value>) {
    if fields.is_empty() {
        return;
    }
    let pairs = fields.iter().map(|(name, value)| {
        (
            name,
            value
                .as_str()
                .map_or_else(|| value.to_string(), String::from),
        )
    });
    target.push(if target.contains('?') { '&' } else { '?' });
    target.push_str(
        &form_urlencoded::Serializer::new(String::new())
            .extend_pairs(pairs)
            .finish(),
    );
}

fn typed_value(text: &str) -> anyhow::Result<Value> {
    Ok(match (text, text.strip_prefix('@')) {
        (_, Some(file)) => json!(String::from_utf8_lossy(&read_input(file)?)),
        ("true", _) => json!(true),
        ("false", _) => json!(false),
        ("null", _) => Value::Null,
        _ => text
            .parse::<i64>()
            .map_or_else(|_| json!(text), Value::from),
    })
}

/// An empty part of the path stands for `[]`. Fails if the path crosses a value of another shape.
fn insert(map: &mut Map<String, Value>, path: &[&str], value: Option<Value>) -> Option<()> {
    match path {
        [] => return None,
        [key] => {
            map.insert((*key).into(), value?);
        }
        [key, ""] => map
            .entry(*key)
            .or_insert(json!([]))
            .as_array_mut()?
            .extend(value),
        [key, "", rest @ ..] => {
            let items = map.entry(*key).or_insert(json!([])).as_array_mut()?;
            // A key that the last object already has starts the next object.
            if items.last().is_none_or(|last| last.get(rest[0]).is_some()) {
                items.push(json!({}));
            }
            insert(items.last_mut()?.as_object_mut()?, rest, value)?;
        }
        [key, rest @ ..] => insert(
            map.entry(*key).or_insert(json!({})).as_object_mut()?,
            rest,
            value,
        )?,
    }
    Some(())
}
