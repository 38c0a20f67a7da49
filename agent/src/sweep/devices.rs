//! Chooses the devices to send from.
//!
//! A ConnectX-8 with several planes shows one port as two devices with the same port GUID. Only the SMI device, such as
//! `smi0`, sends subnet management datagrams. The other says that it cannot, and asks for counters.

use fabricwatch_core::model::Guid;

#[derive(Clone, Debug, PartialEq)]
pub struct LocalPort {
    pub adapter: String,
    pub number: u8,
    pub guid: Guid,
    pub has_link: bool,
    pub sends_smps: bool,
}

/// The ports for subnet management and for counters, of which `chosen` is one or both.
pub fn pair<'a>(chosen: &'a LocalPort, all: &'a [LocalPort]) -> [&'a LocalPort; 2] {
    let is_partner = |port: &&LocalPort| {
        port.guid == chosen.guid
            && port.guid.0 != 0
            && port.adapter != chosen.adapter
            && port.sends_smps != chosen.sends_smps
    };
    let partner = all.iter().filter(is_partner).min_by_key(|port| !port.has_link).unwrap_or(chosen);
    if chosen.sends_smps { [chosen, partner] } else { [partner, chosen] }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn either_device_of_a_split_port_finds_the_other_and_any_other_port_does_both_jobs() {
        let port = |adapter: &str, number, guid, has_link, sends_smps| LocalPort {
            adapter: adapter.into(),
            number,
            guid: Guid(guid),
            has_link,
            sends_smps,
        };
        let all = [
            port("mlx5_0", 1, 0xa, true, false),
            port("mlx5_1", 1, 0xb, true, true),
            port("mlx5_2", 1, 0xc, true, false),
            port("smi0", 1, 0xa, false, true),
            port("smi0", 2, 0xa, true, true),
        ];
        for (chosen, [smi, gsi]) in [(0, [4, 0]), (3, [3, 0]), (1, [1, 1]), (2, [2, 2])] {
            assert_eq!(pair(&all[chosen], &all), [&all[smi], &all[gsi]]);
        }
    }
}
