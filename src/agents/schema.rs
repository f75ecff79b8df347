//! Pieces of the JSON schemas that replies must follow.

use clap::ValueEnum;
use serde_json::{Value, json};

pub fn object(properties: Value) -> Value {
    let required: Vec<&String> = properties.as_object().into_iter().flat_map(|properties| properties.keys()).collect();
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}

pub fn list(item: Value, most: usize) -> Value {
    json!({"type": "array", "items": item, "maxItems": most})
}

pub fn text(most: usize) -> Value {
    json!({"type": "string", "maxLength": most})
}

pub fn words<T: ValueEnum + ToString>() -> Vec<String> {
    T::value_variants().iter().map(T::to_string).collect()
}

pub fn one_of<T: ValueEnum + ToString>() -> Value {
    json!({"type": "string", "enum": words::<T>()})
}
