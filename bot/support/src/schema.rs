//! What the config's JSON Schema says of values that are written as text. Use them in `#[schemars(with = "…")]`.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

/// A length of time, such as `"90m"`.
pub struct DurationText;

impl JsonSchema for DurationText {
    fn schema_name() -> Cow<'static, str> {
        "duration".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "title": "duration", "type": "string" })
    }
}

/// A size, such as `"8GiB"`, or a number of bytes.
pub struct SizeText;

impl JsonSchema for SizeText {
    fn schema_name() -> Cow<'static, str> {
        "size".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "title": "size", "type": ["string", "integer"] })
    }
}

/// For `#[schemars(transform = …)]`, where a default is a placeholder or differs from machine to machine.
pub fn without_default(schema: &mut Schema) {
    schema.remove("default");
}
