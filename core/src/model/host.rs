//! Hosts: their names, their addresses, and the state of each source that an agent reads.

use std::collections::HashMap;
use std::net::IpAddr;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Millis;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct HostInfo {
    /// Changes when the host restarts.
    pub boot_id: Option<String>,
    /// Changes when the agent starts with a new spool, so that what it had not delivered is lost.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spool_id: Option<String>,
    /// All but loopback: logs often name a peer by its management address.
    #[schema(value_type = Vec<String>)]
    pub addresses: Vec<IpAddr>,
    pub kernel: Option<String>,
    pub agent_version: String,
    /// How often the agent reports.
    #[schema(value_type = i64)]
    pub interval_ms: Millis,
    pub sources: Vec<SourceStatus>,
    /// It is no host. It is a subnet's sweeper, whose ports have their node's GUID as their device, or a poller of
    /// Ethernet switches, whose ports have a switch's name and an interface.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub sweeps: bool,
    /// It is no running program but one node's history from `fabricwatch backfill`. As it is no host, `sweeps` is set too.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub backfilled: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct SourceStatus {
    /// `counters`, `verbs` and so on.
    pub name: String,
    pub state: SourceState,
    /// Why it is not working, or what it leaves out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum SourceState {
    Working,
    /// It read some of what it should.
    Partial,
    Off,
    Unsupported,
    #[serde(other)]
    Failing,
}

impl SourceState {
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

/// A name in lower case and without its domain. An address stays whole.
pub fn short_name(name: &str) -> String {
    let is_address = name.parse::<IpAddr>().is_ok();
    let label = if is_address { name } else { name.split('.').next().unwrap_or(name) };
    label.to_ascii_lowercase()
}

/// Finds the one known host that another spelling means: `c4-5.local`, `C4-5` and `c4-5-ib0` are all `c4-5`.
#[derive(Clone, Debug, Default)]
pub struct HostNames {
    by_short_name: HashMap<String, Vec<String>>,
}

impl HostNames {
    pub fn insert(&mut self, name: &str) {
        let namesakes = self.by_short_name.entry(short_name(name)).or_default();
        if !namesakes.iter().any(|known| known == name) {
            namesakes.push(name.to_owned());
        }
    }

    /// `None` for a name that is unknown, or that could mean several hosts.
    pub fn resolve(&self, spelling: &str) -> Option<&str> {
        let short = short_name(spelling);
        let namesakes =
            self.by_short_name.get(&short).or_else(|| self.by_short_name.get(without_interface(&short)?))?;
        let only = |matches: &dyn Fn(&str) -> bool| {
            let mut matching = namesakes.iter().filter(|known| matches(known));
            matching.next().filter(|_| matching.next().is_none())
        };
        only(&|known| known == spelling)
            .or_else(|| only(&|known| known.eq_ignore_ascii_case(spelling)))
            .or_else(|| only(&|_| true))
            .map(String::as_str)
    }
}

impl<'a> FromIterator<&'a str> for HostNames {
    fn from_iter<I: IntoIterator<Item = &'a str>>(names: I) -> Self {
        let mut known = HostNames::default();
        names.into_iter().for_each(|name| known.insert(name));
        known
    }
}

/// Sites name a host's fabric address `n01-ib` or `n01-ib0`.
fn without_interface(name: &str) -> Option<&str> {
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
    ["-ib", "-ipoib", "-opa", "-roce", "-hsn", "-eth"].iter().find_map(|suffix| stem.strip_suffix(suffix))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_host_meet_unless_they_are_ambiguous() {
        let names: HostNames = ["c4-5.local", "n1.east", "n1.west", "10.0.0.1", "10.0.0.2"].into_iter().collect();
        for spelling in ["c4-5", "C4-5", "c4-5.cluster.example.org", "c4-5-ib0", "c4-5.ib0"] {
            assert_eq!(names.resolve(spelling), Some("c4-5.local"), "{spelling}");
        }
        assert_eq!(names.resolve("N1.West"), Some("n1.west"));
        assert_eq!(names.resolve("10.0.0.2"), Some("10.0.0.2"));
        for spelling in ["n1", "n1.north", "c4-50", "10"] {
            assert_eq!(names.resolve(spelling), None, "{spelling}");
        }
    }
}
