//! The ports of devices that have left the agent's view: removed, or moved into a container's network namespace.

use std::collections::BTreeMap;

use fabricwatch_core::model::{PortInfo, PortName};

use crate::platform::Devices;

/// A device that is being moved is nowhere for a moment, so one that has left is looked for in this many readings.
const READINGS_TO_REAPPEAR: u32 = 4;

#[derive(Default)]
pub struct Departed {
    /// Each as it was last reported, with how many more readings look for it.
    ports: BTreeMap<PortName, (PortInfo, u32)>,
    /// The devices that are in containers, once that has been read.
    pub in_containers: Option<Vec<String>>,
}

impl Departed {
    /// Takes the ports that have just left, and returns what to report of any departed port.
    pub fn update(&mut self, devices: &Devices, left: Vec<(PortName, PortInfo)>) -> Vec<(PortName, PortInfo)> {
        if self.in_containers.as_ref().is_none_or(|hidden| !hidden.is_empty())
            || !left.is_empty()
            || !self.ports.is_empty()
        {
            self.in_containers = Some(devices.in_containers());
        }
        let hidden = self.in_containers.as_deref().unwrap_or_default();
        let as_it_is = |name: &PortName, info: &PortInfo| {
            let device = super::rdma_device(name, info);
            let in_container = hidden.contains(device);
            // A device that an earlier run watched, and that is now excluded, has not left the host. A physical one in
            // a container still has its cable, which is then unobserved.
            let gone = devices.wants(device) && (!in_container || info.physical_device.is_some());
            PortInfo { gone, in_container, ..super::unseen(info.clone()) }
        };
        let mut news = Vec::new();
        self.ports.retain(|name, (info, readings)| {
            if devices.folder().join(super::rdma_device(name, info)).exists() {
                return false;
            }
            let now = as_it_is(name, info);
            // A device on its way back is nowhere for a moment too.
            *readings = if now.in_container { READINGS_TO_REAPPEAR } else { readings.saturating_sub(1) };
            if now != *info && (now.in_container || *readings == 0) {
                info.clone_from(&now);
                news.push((name.clone(), now));
            }
            *readings > 0
        });
        for (name, info) in left {
            let info = as_it_is(&name, &info);
            self.ports.insert(name.clone(), (info.clone(), READINGS_TO_REAPPEAR));
            news.push((name, info));
        }
        news
    }
}
