//! `lldpctl -f json`, which has a list only where there are several, and `-f json0`, which always has one.

use serde_json::Value;

use super::Neighbour;
use crate::topology::formats::{ImportError, Unknown};

pub(super) fn read(lines: &[(usize, &str)], unknown: &mut Unknown) -> Result<Vec<Neighbour>, ImportError> {
    let text = lines.iter().map(|(_, line)| *line).collect::<Vec<_>>().join("\n");
    let mut documents = serde_json::Deserializer::from_str(&text).into_iter::<Value>();
    let document = documents.next().transpose().map_err(|error| {
        let (line, _) = lines[error.line().clamp(1, lines.len()) - 1];
        ImportError::BrokenJson(line, if error.is_eof() { "it is cut short" } else { "it is not valid JSON" })
    })?;
    let used = text[..documents.byte_offset()].matches('\n').count() + 1;
    lines.iter().skip(used).for_each(|(number, line)| unknown.add(*number, line));
    let document = document.unwrap_or_default();
    let interfaces = each(&document["lldp"]).iter().flat_map(|lldp| each(&lldp["interface"]));
    let named = interfaces.flat_map(|entry| match entry["name"].as_str() {
        Some(name) => vec![(name, entry)],
        None => entry.as_object().into_iter().flatten().map(|(name, entry)| (name.as_str(), entry)).collect(),
    });
    Ok(named.map(|(interface, entry)| neighbour(lines[0].0, interface, entry)).collect())
}

fn neighbour(line: usize, interface: &str, entry: &Value) -> Neighbour {
    let (chassis, port) = (first(&entry["chassis"]), first(&entry["port"]));
    // `json` nests a chassis under its name, if it has one.
    let filed = chassis.as_object().and_then(|fields| fields.iter().next()).filter(|_| chassis["id"].is_null());
    let (name, chassis) = filed.map_or((text(&chassis["name"]), chassis), |(name, it)| (Some(name.clone()), it));
    Neighbour {
        line,
        interface: interface.into(),
        name,
        chassis_id: text(&chassis["id"]),
        port_id: text(&first(&port["id"])["type"]).zip(text(&port["id"])),
        port_description: text(&port["descr"]),
    }
}

fn each(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

fn first(value: &Value) -> &Value {
    each(value).first().unwrap_or(&Value::Null)
}

fn text(value: &Value) -> Option<String> {
    first(value).as_str().or(first(value)["value"].as_str()).map(String::from)
}
