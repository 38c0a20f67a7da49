//! Holds answers against the OpenAPI document. Stricter than JSON Schema: a key that no schema names is a fault.

use std::sync::LazyLock;

use axum::http::{Method, StatusCode, Uri};
use fabricwatch_core::model::Time;
use serde_json::Value;

pub static DOCUMENT: LazyLock<Value> = LazyLock::new(|| {
    let output = std::process::Command::new(env!("CARGO_BIN_EXE_fabricwatch")).arg("openapi").output().unwrap();
    serde_json::from_slice(&output.stdout).unwrap()
});

pub fn entries(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

pub fn elements(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}

pub fn operation(method: &str, path: &str) -> Option<&'static Value> {
    let fits = |template: &str| {
        template.split('/').count() == path.split('/').count()
            && template.split('/').zip(path.split('/')).all(|(wanted, it)| wanted == it || wanted.starts_with('{'))
    };
    entries(&DOCUMENT["paths"]).filter(|(template, _)| fits(template)).find_map(|(_, it)| it.get(method.to_lowercase()))
}

/// Panics unless the document foresees this exchange. Pages have no operation.
pub fn check_exchange(method: &Method, uri: &Uri, status: StatusCode, answer: &Value) {
    let Some(operation) = operation(method.as_str(), uri.path()) else { return };
    let content = &operation["responses"][status.as_str()]["content"];
    let (_, content) = entries(content).next().unwrap_or_else(|| panic!("{method} {uri}: {status} is undocumented"));
    if let Err(fault) = check(&content["schema"], answer) {
        panic!("{method} {uri} differs from the OpenAPI document: {fault}");
    }
    for (key, _) in url::form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()) {
        let is_named = elements(&operation["parameters"]).any(|it| it["in"] == "query" && it["name"] == *key);
        assert!(is_named || !status.is_success(), "{method} {uri}: the parameter {key} is undocumented");
    }
}

pub fn check(schema: &Value, value: &Value) -> Result<(), String> {
    let named = apply(schema, value)?;
    entries(value)
        .find(|(key, _)| !named.contains(key))
        .map_or(Ok(()), |(key, _)| Err(format!("{key} is undocumented")))
}

/// Gives the keys of `value` that the schema accounts for.
fn apply<'a>(schema: &Value, value: &'a Value) -> Result<Vec<&'a String>, String> {
    let is_opaque = ["properties", "allOf", "oneOf", "$ref"].iter().all(|keyword| schema.get(keyword).is_none());
    let mut named: Vec<_> = entries(value).map(|(key, _)| key).filter(|_| is_opaque).collect();
    for (keyword, rule) in entries(schema) {
        let mut holds = true;
        match keyword.as_str() {
            "$ref" => named.extend(apply(resolve(rule), value)?),
            "allOf" => {
                for part in elements(rule) {
                    named.extend(apply(part, value)?);
                }
            }
            "oneOf" => {
                let (fits, faults): (Vec<_>, Vec<_>) =
                    elements(rule).map(|it| apply(it, value)).partition(Result::is_ok);
                if fits.len() != 1 {
                    return Err(format!("{} choices fit: {faults:?}", fits.len()));
                }
                named.extend(fits.into_iter().flatten().flatten());
            }
            "properties" | "additionalProperties" => {
                for (key, field) in entries(value) {
                    let wanted = if keyword == "properties" { &rule[key] } else { rule };
                    if wanted.is_object() {
                        check(wanted, field).map_err(|fault| format!("{key}: {fault}"))?;
                        named.push(key);
                    }
                }
            }
            "propertyNames" => entries(value).try_for_each(|(key, _)| check(rule, &key.as_str().into()))?,
            "items" => elements(value).try_for_each(|item| check(rule, item))?,
            "type" => holds = elements(rule).chain([rule]).any(|name| has_type(value, name)),
            "enum" => holds = elements(rule).any(|choice| choice == value),
            "required" => holds = elements(rule).all(|key| value.get(key.as_str().unwrap()).is_some()),
            "minimum" => holds = value.is_null() || value.as_f64() >= rule.as_f64(),
            "format" => holds = rule != "date-time" || serde_json::from_value::<Time>(value.clone()).is_ok(),
            "description" | "default" | "uniqueItems" | "readOnly" => {}
            _ => panic!("this checker does not know the keyword {keyword}"),
        }
        if !holds {
            return Err(format!("{value} breaks {keyword}: {rule}"));
        }
    }
    Ok(named)
}

pub fn resolve(reference: &Value) -> &'static Value {
    DOCUMENT.pointer(&reference.as_str().unwrap()[1..]).unwrap_or_else(|| panic!("{reference} leads nowhere"))
}

fn has_type(value: &Value, name: &Value) -> bool {
    match value {
        Value::Null => name == "null",
        Value::Bool(_) => name == "boolean",
        Value::Number(number) => name == "number" || name == "integer" && !number.is_f64(),
        Value::String(_) => name == "string",
        Value::Array(_) => name == "array",
        Value::Object(_) => name == "object",
    }
}
