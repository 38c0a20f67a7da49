//! A cable's ends and its health, as users see them.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct End {
    /// A host's name or a switch's description.
    pub node: String,
    /// Absent on a switch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub device: Option<String>,
    pub port: u32,
    /// What an Ethernet switch calls the port, such as `Ethernet1/7`. On a host, the member of the bond under `device`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub port_name: Option<String>,
    /// What is printed beside an InfiniBand switch's port, such as `1/2/1`, unless that is its number.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub port_label: Option<String>,
}

impl End {
    /// Names a link: `n04 mlx5_0:1 ↔ leaf2 port 1`.
    pub fn join(ends: &[End]) -> String {
        ends.iter().map(End::to_string).collect::<Vec<_>>().join(" ↔ ")
    }

    fn identity(&self) -> (&str, &Option<String>, u32, &Option<String>) {
        (&self.node, &self.device, self.port, &self.port_name)
    }

    /// The end as it was named before its label was known.
    pub fn unlabelled(&self) -> End {
        End { port_label: None, ..self.clone() }
    }

    /// ` (1/2/1)`, to follow the port's number, or nothing.
    pub fn label_in_brackets(&self) -> String {
        self.port_label.as_ref().map(|label| format!(" ({label})")).unwrap_or_default()
    }

    /// What a switch calls the port, unless that is only a number.
    pub fn switch_port_name(&self) -> Option<&str> {
        self.port_name.as_deref().filter(|name| name.parse::<u32>().is_err())
    }
}

/// A label is left out of comparisons: an end that was stored before its label was known is still the same end.
impl Ord for End {
    fn cmp(&self, other: &End) -> Ordering {
        self.identity().cmp(&other.identity())
    }
}

impl PartialOrd for End {
    fn partial_cmp(&self, other: &End) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for End {
    fn eq(&self, other: &End) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for End {}

impl Hash for End {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

impl fmt::Display for End {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.device, self.switch_port_name()) {
            (Some(device), _) => {
                let member = self.port_name.as_ref().map(|member| format!(" ({member})")).unwrap_or_default();
                write!(f, "{} {device}:{}{member}", self.node, self.port)
            }
            (None, Some(name)) => write!(f, "{} {name}", self.node),
            _ => write!(f, "{} port {}{}", self.node, self.port, self.label_in_brackets()),
        }
    }
}

/// Ordered from the worst.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema, strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Health {
    Down,
    Degraded,
    Unobserved,
    Ok,
}

impl Health {
    pub const ALL: [Health; 4] = [Health::Down, Health::Degraded, Health::Unobserved, Health::Ok];

    pub fn as_str(self) -> &'static str {
        self.into()
    }
}
