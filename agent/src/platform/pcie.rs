//! The PCIe links between an adapter and the processor.

use std::fmt;
use std::path::Path;

use fabricwatch_core::model::Pcie;
use serde::Serialize;

use crate::platform::sysfs::text;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Mode {
    pub width: u32,
    /// The rate of one lane, in GT/s.
    pub gigatransfers: f64,
}

#[derive(Clone, Debug, Serialize)]
pub struct PcieLink {
    /// The PCI address of the link's lower end: the adapter, or a PCIe switch above it.
    pub address: String,
    pub current: Mode,
    pub maximum: Mode,
    /// The most that the upper end can do. A virtual machine may not show it.
    pub slot_maximum: Option<Mode>,
}

impl Mode {
    /// `kind` is `current` or `max`. Speeds read `16.0 GT/s PCIe`, `8 GT/s` or `Unknown`, and an unknown width is 0 or 255.
    fn read(function: &Path, kind: &str) -> Option<Mode> {
        let file = |name: &str| text(&function.join(format!("{kind}_link_{name}")));
        let width = file("width")?.parse().ok().filter(|width| (1..=32).contains(width))?;
        Some(Mode { width, gigatransfers: file("speed")?.split_once(" GT/s")?.0.parse().ok()? })
    }

    /// The bandwidth after line coding, and before the packets' own overhead.
    pub fn mbps(self) -> u32 {
        let efficiency = match self.gigatransfers {
            ..8.0 => 8.0 / 10.0,
            8.0..64.0 => 128.0 / 130.0,
            _ => 1.0,
        };
        (f64::from(self.width) * self.gigatransfers * efficiency * 1000.0) as u32
    }
}

impl From<Mode> for Pcie {
    fn from(mode: Mode) -> Pcie {
        Pcie { width: mode.width, megatransfers: (mode.gigatransfers * 1000.0) as u32 }
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Pcie::from(*self).fmt(f)
    }
}

impl PcieLink {
    /// Some adapters have a PCIe switch on the card. Their own link can be at full speed while the one to the slot is
    /// not.
    pub fn narrowest(function: &Path) -> Option<PcieLink> {
        let function = function.canonicalize().ok()?;
        let links = function.ancestors().step_by(2).map_while(PcieLink::above);
        links.min_by_key(|link| link.current.mbps())
    }

    fn above(function: &Path) -> Option<PcieLink> {
        Some(PcieLink {
            address: function.file_name()?.to_string_lossy().into_owned(),
            current: Mode::read(function, "current")?,
            maximum: Mode::read(function, "max")?,
            slot_maximum: Mode::read(function.parent()?, "max"),
        })
    }

    /// The best that both ends can do.
    fn possible(&self) -> Mode {
        let slot = self.slot_maximum.unwrap_or(self.maximum);
        Mode {
            width: slot.width.min(self.maximum.width),
            gigatransfers: slot.gigatransfers.min(self.maximum.gigatransfers),
        }
    }

    /// A description, if the link came up below what both ends can do, as with a badly seated card.
    pub fn shortfall(&self) -> Option<String> {
        let (current, possible) = (self.current, self.possible());
        (current.mbps() < possible.mbps()).then(|| format!("PCIe link {} runs {current}, not {possible}", self.address))
    }
}
