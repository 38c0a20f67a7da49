//! Each device and port: whether it is watched, and what keeps it from being seen or from working well.

use fabricwatch_core::model::{Counter, LinkLayer, PortInfo};
use fabricwatch_core::verdict::shell;
use serde::Serialize;

use super::{Problem, milliseconds};
use crate::commands::node::device::{Device, ReadOutcome, Reading};
use crate::platform::Devices;
use crate::platform::pcie::PcieLink;
use crate::sources::{DEVICE_DEADLINE, Sample};

#[derive(Serialize)]
pub struct Adapter {
    pub name: String,
    pub watched: bool,
    /// Why it is not watched.
    pub reason: Option<&'static str>,
    pub read_ms: Option<f64>,
    pub driver: Option<String>,
    pub pcie: Option<PcieLink>,
    pub ports: Vec<Port>,
}

#[derive(Serialize)]
pub struct Port {
    pub port: u32,
    #[serde(flatten)]
    pub info: PortInfo,
    pub readable_counters: usize,
    pub unreadable_counters: usize,
    pub saturated: Vec<Counter>,
    /// The members of the bond under it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub members: Vec<Port>,
}

impl Port {
    fn of(sample: &Sample) -> Port {
        Port {
            port: sample.name.port,
            info: PortInfo::clone(&sample.info),
            readable_counters: sample.counters.len(),
            unreadable_counters: sample.unreadable,
            saturated: saturated(sample).map(|(counter, _)| counter).collect(),
            members: sample.members.iter().map(Port::of).collect(),
        }
    }
}

impl Adapter {
    pub fn of(device: &Device, filter: &Devices) -> Adapter {
        let reason = match &device.look {
            ReadOutcome::Excluded if filter.exclude.iter().any(|glob| glob.matches(&device.name)) => {
                Some("it matches --exclude")
            }
            ReadOutcome::Excluded => Some("it does not match --include"),
            ReadOutcome::Unanswered => Some("reading it did not return in time"),
            ReadOutcome::Read(reading) if reading.ports.is_empty() => Some("it shows no port"),
            ReadOutcome::Read(reading) if reading.ports.iter().all(is_unreadable) => {
                Some("none of its files can be read")
            }
            ReadOutcome::Read(_) => None,
        };
        let reading = device.reading();
        Adapter {
            name: device.name.clone(),
            watched: reason.is_none(),
            reason,
            read_ms: reading.map(|reading| milliseconds(reading.took)),
            driver: reading.and_then(|reading| reading.driver.clone()),
            pcie: reading.and_then(|reading| reading.pcie.clone()),
            ports: reading.iter().flat_map(|reading| &reading.ports).map(Port::of).collect(),
        }
    }
}

pub fn problems(device: &Device) -> Vec<Problem> {
    let name = &device.name;
    let hard_to_read = |how: String| {
        let advice = format!("Look for {name} in the kernel's log. If it is restricted or unused, --exclude it.");
        Problem::new(format!("{name} {how}")).advise(advice)
    };
    let reading = match &device.look {
        ReadOutcome::Excluded => return Vec::new(),
        ReadOutcome::Unanswered => return vec![hard_to_read("does not answer".into())],
        ReadOutcome::Read(reading) => reading,
    };
    let mut problems = Vec::new();
    if reading.ports.iter().all(is_unreadable) {
        problems.push(hard_to_read("shows no port that can be read".into()));
    } else if reading.took > DEVICE_DEADLINE {
        problems.push(hard_to_read(format!("took {:.1?} to read, so its readings will be late", reading.took)));
    }
    problems.extend(reading.ports.iter().filter_map(saturated_counters));
    problems.extend(reading.ports.iter().flat_map(Sample::with_members).filter_map(uncounted_errors));
    problems.extend(narrow_pcie(name, reading));
    problems
}

fn is_unreadable(port: &Sample) -> bool {
    port.counters.is_empty() && !port.info.state.is_up() && !port.info.state.is_down()
}

fn saturated(port: &Sample) -> impl Iterator<Item = (Counter, u64)> {
    port.counters
        .iter()
        .map(|(counter, value)| (counter, *value))
        .filter(|(counter, value)| counter.is_saturated(*value))
}

fn saturated_counters(port: &Sample) -> Option<Problem> {
    let full: Vec<_> = saturated(port).map(|(counter, value)| format!("{counter} is at {value}")).collect();
    if full.is_empty() {
        return None;
    }
    let problem = Problem::new(format!("{} {} and cannot count", port.name, full.join(", ")));
    let mask = Counter::reset_mask(saturated(port).map(|(counter, _)| counter));
    if port.info.link_layer == LinkLayer::Ethernet || mask == 0 {
        return Some(
            problem.advise("perfquery cannot clear that. Reload the driver or restart the node when it is idle."),
        );
    }
    let (device, number) = (shell::word(&port.name.device), port.name.port);
    // perfquery takes a mask only after an address.
    let (what, target) = match port.info.lid {
        Some(lid) => ("only the saturated counters", format!(" {lid} {number} {mask:#x}")),
        None => ("all the port's counters", String::new()),
    };
    let problem = problem.advise(format!("As root, this clears {what}. Other monitors will see the reset."));
    Some(Problem { command: Some(format!("perfquery -R -C {device} -P {number}{target}")), ..problem })
}

/// A virtual function or a bond has no wire of its own, and a port that is down may be unused.
fn uncounted_errors(port: &Sample) -> Option<Problem> {
    let (name, info) = (&port.name, &port.info);
    let is_counted = port.counters.iter().any(|(counter, _)| counter.counts_link_errors_on(info.link_layer));
    if is_counted || !port.members.is_empty() || !info.state.is_up() || info.physical_device.is_some() {
        return None;
    }
    Some(if info.link_layer == LinkLayer::Ethernet {
        Problem::new(format!("{name} is unobserved: the error counters of its network device cannot be read"))
            .advise("Run the agent in the host's network namespace, with the host's /sys/class/net.")
    } else {
        Problem::new(format!("{name} is unobserved: its driver has no physical error counters"))
            .advise("On InfiniBand, `fabricwatch-agent sweep` reads them at the switch.")
    })
}

fn narrow_pcie(name: &str, reading: &Reading) -> Option<Problem> {
    let link = reading.pcie.as_ref()?;
    if let Some(shortfall) = link.shortfall() {
        let advice = "Reseat the card and its riser, and check the slot's settings in the firmware.";
        return Some(Problem::new(format!("{name}: {shortfall}")).advise(advice));
    }
    let (supply, demand) = (link.current.mbps(), reading.demand_mbps());
    (supply < link.maximum.mbps() && supply < demand).then(|| {
        let (supply, demand) = (supply / 1000, demand / 1000);
        let text = format!("{name}: its slot allows {}, or {supply} Gb/s, for ports of {demand} Gb/s", link.current);
        Problem::new(text).advise(format!("Move the card to a slot that can do {}.", link.maximum))
    })
}
