//! The latest values of a subscription. A switch may send each alone, or whole subtrees as JSON.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use fabricwatch_core::model::{PortState, Time};
use fabricwatch_core::physical::Module;
use fabricwatch_core::topology::is_front_port;
use serde_json::Value;

use super::messages::{Notification, Path, TypedValue};
use super::vendors::{FIELDS, Field};
use crate::switches::reading::{Neighbour, Port, Reading, mac, printable};

const MOST_LEAVES: usize = 200_000;
/// The members that can be the key of a list's entry in JSON.
const KEYS: [&str; 7] = ["name", "interface-id", "id", "index", "priority", "switch-priority", "severity"];

/// A path's elements: each one's name, and its key or nothing.
type Elements = Vec<(String, String)>;

#[derive(Default)]
pub struct Leaves(BTreeMap<Place, Leaf>);

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    /// A port or a component. Empty for the switch itself.
    subject: String,
    /// A position in [`FIELDS`].
    field: usize,
    /// A priority, queue, lane, neighbour or severity.
    part: String,
}

struct Leaf {
    path: String,
    value: String,
    time: Time,
}

impl Leaves {
    pub fn apply(&mut self, notification: &Notification, time: Time) {
        let prefix = elements(notification.prefix.as_ref());
        for deleted in notification.delete.iter().map(|path| [prefix.clone(), elements(Some(path))].concat()) {
            let path = spelled(&deleted);
            self.0.retain(|_, leaf| deleted.is_empty() || !leaf.path.starts_with(&path));
        }
        // Some switches leave the key out of the path, and send it as a value beside the others.
        let updates = notification
            .update
            .iter()
            .filter_map(|update| Some((elements(update.path.as_ref()), value(update.val.as_ref()?)?)));
        let updates = Vec::from_iter(updates);
        let stated = updates.iter().find(|(path, _)| matches!(&path[..], [(name, _)] if name == "name"));
        let stated = stated.and_then(|(_, value)| value.as_str()).unwrap_or_default().trim_matches(['"', '\\']);
        for (path, value) in &updates {
            let mut path = [&prefix[..], path].concat();
            path.iter_mut()
                .filter(|(name, key)| name == "interface" && key.is_empty())
                .for_each(|(_, key)| *key = stated.into());
            self.add(&mut path, value, time);
        }
    }

    fn add(&mut self, path: &mut Elements, value: &Value, time: Time) {
        match value {
            Value::Object(members) => {
                for (name, member) in members {
                    path.push((without_module(name).into(), String::new()));
                    self.add(path, member, time);
                    path.pop();
                }
            }
            Value::Array(entries) => {
                for entry in entries {
                    let key = KEYS.iter().find_map(|key| entry.get(key)).map(text).unwrap_or_default();
                    path.last_mut().into_iter().for_each(|last| last.1.clone_from(&key));
                    self.add(path, entry, time);
                }
            }
            scalar => {
                if let Some(place) =
                    place(path).filter(|place| self.0.len() < MOST_LEAVES || self.0.contains_key(place))
                {
                    self.0.insert(place, Leaf { path: spelled(path), value: text(scalar), time });
                }
            }
        }
    }

    /// Forgets the values that were not sent again since `oldest`.
    pub fn reading(&mut self, oldest: Time, time: Time) -> Reading {
        self.0.retain(|_, leaf| leaf.time >= oldest);
        let mut reading = Reading { time, ..Reading::default() };
        let (mut modules, mut neighbours) =
            (BTreeMap::<&str, Module>::new(), BTreeMap::<(&str, &str), Neighbour>::new());
        let mut components = BTreeMap::new();
        for (Place { subject, field, part }, Leaf { value, .. }) in &self.0 {
            let (subject, part) = (subject.as_str(), part.as_str());
            match FIELDS[*field].1 {
                Field::SwitchName => _ = reading.name.get_or_insert(value.clone()),
                Field::SwitchChassis => reading.chassis = Some(id(value)),
                Field::Transceiver => _ = components.insert(subject, value.as_str()),
                Field::NeighbourName => neighbours.entry((subject, part)).or_default().name = value.clone(),
                Field::NeighbourChassis => neighbours.entry((subject, part)).or_default().chassis = id(value),
                Field::NeighbourPort => neighbours.entry((subject, part)).or_default().port_id = id(value),
                Field::NeighbourPortDescription => {
                    neighbours.entry((subject, part)).or_default().port_description = value.clone()
                }
                Field::ModuleText(text) => *text(modules.entry(subject).or_default()) = value.clone(),
                Field::Lane(levels) => {
                    levels(modules.entry(subject).or_default()).values.push(number(value).map(|it| it as f32))
                }
                Field::Limit(levels) => {
                    let (levels, limit) =
                        (levels(modules.entry(subject).or_default()), number(value).map(|it| it as f32));
                    levels.low = levels.low.into_iter().chain(limit).reduce(f32::min);
                    levels.high = levels.high.into_iter().chain(limit).reduce(f32::max);
                }
                field if is_front_port(subject) => {
                    set(reading.ports.entry(subject.into()).or_default(), field, part, value)
                }
                _ => {}
            }
        }
        for ((port, _), neighbour) in neighbours.into_iter().filter(|(_, neighbour)| !neighbour.port_id.is_empty()) {
            reading.ports.get_mut(port).into_iter().for_each(|port| port.neighbours.push(neighbour.clone()));
        }
        for (name, port) in &mut reading.ports {
            let module =
                modules.get(components.get(name.as_str()).copied().unwrap_or(name)).map(|it| it.clone().checked());
            if let Some(module) = module.filter(|module| *module != Module::default()) {
                port.measurement.get_or_insert_default().module = Some(module);
            }
        }
        reading
    }
}

fn set(port: &mut Port, field: Field, part: &str, value: &str) {
    match field {
        Field::Counter(count) => {
            // Queues are named like `3`, `UC3` or `Ethernet1-3`. Multicast has queues of its own.
            let priority = part.rsplit(|c: char| !c.is_ascii_digit()).next().and_then(|digits| digits.parse().ok());
            let counter = count.counter(priority.filter(|_| !part.to_lowercase().starts_with("mc")));
            counter.zip(value.parse().ok()).into_iter().for_each(|(counter, value)| port.add(count, counter, value));
        }
        Field::State => {
            port.state = match &*without_module(value).to_uppercase() {
                "UP" => PortState::Active,
                "DORMANT" => PortState::Init,
                "DOWN" | "TESTING" | "NOT_PRESENT" | "LOWER_LAYER_DOWN" => PortState::Down,
                _ => PortState::Unknown,
            }
        }
        Field::AdminState => port.is_disabled = value.eq_ignore_ascii_case("down"),
        Field::LastChange => port.last_change = value.parse::<i64>().ok().map(|nanoseconds| nanoseconds / 1_000_000),
        Field::Speed => {
            let speed = without_module(value).trim_start_matches("SPEED_");
            let in_unit = |unit, mbps: u32| speed.strip_suffix(unit)?.parse::<u32>().ok()?.checked_mul(mbps);
            port.mbps = port.mbps.or(in_unit("GB", 1000)).or(in_unit("MB", 1));
        }
        Field::RawBer => port.measurement.get_or_insert_default().ber.raw = number(value),
        _ => {}
    }
}

/// `None` for a leaf that is of no interest.
fn place(path: &Elements) -> Option<Place> {
    let leaf = &path.last()?.0;
    // SONiC has the port in a name, as `Ethernet8`, or with its queue as `Ethernet8:3`.
    if path[0].0 == "COUNTERS" {
        let priority = leaf.strip_prefix("SAI_PORT_STAT_PFC_").and_then(|rest| rest.get(..1));
        let general = priority.map_or(leaf.clone(), |priority| leaf.replacen(priority, "#", 1));
        let field = FIELDS.iter().position(|(name, _)| *name == general)?;
        let (owner, _) =
            path[1..].iter().rev().skip(1).find(|(name, _)| name.contains(|c: char| c.is_ascii_digit()))?;
        let (port, queue) = owner.split_once(':').unwrap_or((owner, priority.unwrap_or_default()));
        return Some(Place { subject: printable(port.as_bytes()), field, part: printable(queue.as_bytes()) });
    }
    let names = || path.iter().rev().map(|(name, _)| name.as_str());
    let fits = |end: &str| end.ends_with(leaf.as_str()) && end.rsplit('/').eq(names().take(end.split('/').count()));
    let field = FIELDS.iter().position(|(end, _)| fits(end))?;
    let mut keys = path.iter().map(|(_, key)| printable(key.as_bytes())).filter(|key| !key.is_empty());
    Some(Place { subject: keys.next().unwrap_or_default(), field, part: keys.next().unwrap_or_default() })
}

fn elements(path: Option<&Path>) -> Elements {
    let all = path.into_iter().flat_map(|path| &path.elem);
    all.map(|it| (without_module(&it.name).into(), it.key.first().map(|key| key.value.clone()).unwrap_or_default()))
        .collect()
}

fn spelled(path: &Elements) -> String {
    path.iter().flat_map(|(name, key)| [name, "[", key, "]/"]).collect()
}

/// `state` of `openconfig-interfaces:state`. SONiC's `Ethernet8:3` has no module.
fn without_module(name: &str) -> &str {
    name.split_once(':').filter(|(_, own)| own.starts_with(char::is_alphabetic)).map_or(name, |(_, own)| own)
}

fn value(typed: &TypedValue) -> Option<Value> {
    let of_decimal = || typed.decimal.as_ref().map(|it| it.digits as f64 / 10_f64.powf(it.precision.into()));
    let of_bytes = || Some(f32::from_be_bytes(typed.bytes.as_deref()?.try_into().ok()?));
    let float = typed.double.or_else(of_decimal).or(typed.float.or_else(of_bytes).map(f64::from));
    let json = || serde_json::from_slice(typed.json.as_ref().or(typed.json_ietf.as_ref())?).ok();
    let whole = typed.uint.map(Value::from).or(typed.int.map(Value::from));
    whole.or(float.map(Value::from)).or(typed.string.clone().map(Value::from)).or_else(json)
}

fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), |text| printable(text.as_bytes()))
}

/// In JSON, an `ieeefloat32` is its four bytes in base64.
fn number(text: &str) -> Option<f64> {
    text.parse().ok().or_else(|| Some(f32::from_be_bytes(STANDARD.decode(text).ok()?.try_into().ok()?).into()))
}

fn id(text: &str) -> String {
    mac(text).unwrap_or_else(|| text.to_owned())
}
