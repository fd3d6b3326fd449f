//! Reading a tool's arguments as leniently as models write them, and describing them in few words.

use std::borrow::Cow;

use rmcp::model::JsonObject;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::hub::{Error, Request, Result};
use crate::model::text::{Words, list};

pub trait Arguments: DeserializeOwned + JsonSchema {
    fn into_request(self) -> Result<Request>;
}

pub fn parse<A: Arguments>(mut arguments: JsonObject) -> Result<Request> {
    // Models often fill in an optional argument with null.
    arguments.retain(|_, value| !value.is_null());
    let invalid = |err| Error::invalid(format!("the arguments are not valid: {err}"), "see the tool's schema");
    serde_json::from_value::<A>(arguments.into()).map_err(invalid)?.into_request()
}

pub fn schema<A: JsonSchema>() -> JsonObject {
    let trim = RecursiveTransform(|schema: &mut Schema| {
        for noise in ["$schema", "title", "default", "format", "minimum", "maximum", "additionalProperties"] {
            schema.remove(noise);
        }
        if let Some(Value::Array(types)) = schema.get("type") {
            schema.insert("type".into(), types[0].clone());
        }
        if let Some(Value::Array(words)) = schema.get_mut("enum") {
            words.retain(|word| !word.is_null());
        }
    });
    let settings = SchemaSettings::draft2020_12().with(|it| it.inline_subschemas = true).with_transform(trim);
    let mut schema = settings.into_generator().into_root_schema_for::<A>();
    schema.ensure_object().entry("properties").or_insert_with(|| JsonObject::new().into());
    std::mem::take(schema.ensure_object())
}

/// One of an enum's words.
pub struct Word<W>(pub W);

impl<'de, W: Words> Deserialize<'de> for Word<W> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        W::from_word(&text)
            .map(Self)
            .ok_or_else(|| serde::de::Error::custom(format!("{text:?} is not one of {}", list(W::words()))))
    }
}

impl<W: Words> JsonSchema for Word<W> {
    fn schema_name() -> Cow<'static, str> {
        std::any::type_name::<W>().into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "enum": W::words().collect::<Vec<_>>()})
    }
}

/// A list, for which a model may well give a single item.
pub fn one_or_many<'de, D: Deserializer<'de>, T: DeserializeOwned>(deserializer: D) -> Result<Vec<T>, D::Error> {
    let items = match Value::deserialize(deserializer)? {
        Value::Array(items) => items,
        Value::Null => Vec::new(),
        item => vec![item],
    };
    serde_json::from_value(items.into()).map_err(serde::de::Error::custom)
}

/// A list of `NAME=VALUE`, for which a model may well give an object.
pub fn named_values<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    let pair = |(name, value): (String, Value)| {
        format!("{name}={}", value.as_str().map_or_else(|| value.to_string(), Into::into))
    };
    match Value::deserialize(deserializer)? {
        Value::Object(fields) => Ok(fields.into_iter().map(pair).collect()),
        other => one_or_many(other).map_err(serde::de::Error::custom),
    }
}
