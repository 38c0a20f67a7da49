//! A port of a switch or of an mlx5 adapter: its attributes and its counters.

use std::sync::LazyLock;

use fabricwatch_core::model::counters::Width;
use fabricwatch_core::model::{Counter, CounterMap, LinkLayer, MINUTE, PortInfo, PortState, Rate, Time};
use fastrand::Rng;

use super::network::{Network, Owner, PortIndex};
use super::{FatTree, Technology};

/// What management datagrams read of any port.
pub(super) static MANAGED: LazyLock<CounterMap<u64>> = LazyLock::new(|| {
    zeroes(
        "symbol_error link_error_recovery link_downed port_rcv_errors port_rcv_remote_physical_errors
        port_rcv_switch_relay_errors port_xmit_discards port_xmit_constraint_errors port_rcv_constraint_errors
        local_link_integrity_errors excessive_buffer_overrun_errors VL15_dropped port_xmit_wait port_xmit_data
        port_rcv_data port_xmit_packets port_rcv_packets",
    )
});
/// What an adapter has besides, in `counters/` and `hw_counters/`.
static OF_ADAPTERS: LazyLock<CounterMap<u64>> = LazyLock::new(|| {
    zeroes(
        "unicast_xmit_packets unicast_rcv_packets multicast_xmit_packets multicast_rcv_packets req_cqe_error
        req_cqe_flush_error resp_cqe_error resp_cqe_flush_error req_remote_access_errors req_remote_invalid_request
        resp_remote_access_errors resp_local_length_error local_ack_timeout_err packet_seq_err out_of_sequence
        implied_nak_seq_err duplicate_request out_of_buffer rnr_nak_retry_err rx_write_requests rx_read_requests
        rx_atomic_requests rx_dct_connect",
    )
});
/// What a RoCE adapter and its network device have besides.
static OF_ETHERNET: LazyLock<CounterMap<u64>> = LazyLock::new(|| {
    zeroes(
        "rx_crc_errors_phy rx_symbol_err_phy rx_pcs_symbol_err_phy link_down_events_phy rx_discards_phy tx_discards_phy
        rx_pause_ctrl_phy tx_pause_ctrl_phy rx_prio3_pause_duration tx_prio3_pause_duration tx_pause_storm_error_events
        np_cnp_sent rp_cnp_handled np_ecn_marked_roce_packets roce_adp_retrans",
    )
});
/// Scripts name InfiniBand's counters. On Ethernet these count the same trouble.
static ON_ETHERNET: LazyLock<CounterMap<Option<Counter>>> = LazyLock::new(|| {
    [
        ("symbol_error", Some("rx_pcs_symbol_err_phy")),
        ("port_rcv_errors", Some("rx_crc_errors_phy")),
        ("port_rcv_remote_physical_errors", None),
        ("link_downed", Some("link_down_events_phy")),
        ("link_error_recovery", None),
        ("port_xmit_discards", Some("tx_discards_phy")),
        ("port_xmit_wait", None),
    ]
    .into_iter()
    .map(|(name, other)| (counter(name), other.map(counter)))
    .collect()
});
/// What 64 packets of 4 KiB add to each counter. A switch has only the first five.
static TRAFFIC: LazyLock<[(Counter, u64); 8]> = LazyLock::new(|| {
    [
        ("port_xmit_data", 64 * 1024),
        ("port_rcv_data", 64 * 1024),
        ("port_xmit_packets", 64),
        ("port_rcv_packets", 64),
        ("port_xmit_wait", 1),
        ("unicast_xmit_packets", 64),
        ("unicast_rcv_packets", 64),
        ("rx_write_requests", 4),
    ]
    .map(|(name, amount)| (counter(name), amount))
});

/// 1 Mb/s, in lots of 64 packets.
const LOTS_PER_MILLISECOND: f64 = 125.0 / (64.0 * 4096.0);
/// Shares of a link's rate.
const IDLE: f64 = 0.001;
pub(super) const BUSY: f64 = 0.4;
/// Limited membership of the default partition, and full membership of the one that jobs use.
pub const PKEYS: &[u16] = &[0x7fff, 0x8001];

pub(crate) struct Port {
    pub info: PortInfo,
    pub counters: CounterMap<u64>,
    pub share: f64,
    /// Counters that are rising, each by so much a minute.
    pub drifts: Vec<(Counter, f64)>,
    /// How many causes hold its link down.
    outages: i32,
    lived_to: Option<Time>,
}

pub(crate) fn counter(name: &str) -> Counter {
    Counter::named(name).unwrap_or_else(|| panic!("{name} is not in the counter table"))
}

fn zeroes(names: &str) -> CounterMap<u64> {
    names.split_whitespace().map(|name| (counter(name), 0)).collect()
}

impl Port {
    pub fn new(network: &Network, index: PortIndex) -> Port {
        let (guid, technology) = (network.guid(index), network.tree.technology);
        let mut info = PortInfo {
            link_layer: LinkLayer::InfiniBand,
            rate: Rate::from_lanes(4, technology.generation()),
            node_guid: Some(guid),
            ..PortInfo::default()
        };
        let mut counters = MANAGED.clone();
        if let Owner::Host { host, rail } = network.owner(index) {
            let (firmware, model) =
                if technology == Technology::Hdr { ("20.39.1002", "MT4123") } else { ("28.39.1002", "MT4129") };
            counters = MANAGED.iter().chain(OF_ADAPTERS.iter()).map(|(counter, _)| (counter, 0)).collect();
            info = PortInfo {
                guid: Some(guid),
                lid: Some(network.lid(index)),
                sm_lid: Some(1),
                gids: vec![(0xfe80 << 112 | u128::from(guid.0)).into()],
                pkeys: PKEYS.to_vec(),
                firmware: Some(firmware.into()),
                model: Some(model.into()),
                pci_address: Some(FatTree::pci_address(rail)),
                ..info
            };
            if network.tree.is_ethernet() {
                counters = counters.iter().chain(OF_ETHERNET.iter()).map(|(counter, _)| (counter, 0)).collect();
                info.gids.push(network.tree.rail_address(host, rail).to_ipv6_mapped());
                (info.link_layer, info.lid, info.sm_lid, info.pkeys) = (LinkLayer::Ethernet, None, None, vec![0xffff]);
                info.netdev = Some(format!("eth{rail}"));
            }
        }
        let share = if network.trunks().contains(&super::link_of(index)) { BUSY } else { IDLE };
        let mut port = Port { info, counters, share, drifts: Vec::new(), outages: 0, lived_to: None };
        port.add_outages(0);
        port
    }

    pub fn set_lanes(&mut self, lanes: u8, technology: Technology) {
        self.info.rate = Rate::from_lanes(lanes, technology.generation());
    }

    /// Returns whether the link went down or came back.
    pub fn add_outages(&mut self, count: i32) -> bool {
        let was_up = self.outages == 0;
        self.outages += count;
        let is_up = self.outages == 0;
        let (state, physical) = if is_up { (PortState::Active, "LinkUp") } else { (PortState::Down, "Polling") };
        (self.info.state, self.info.physical_state) = (state, Some(physical.into()));
        was_up != is_up
    }

    /// Error counters stop or wrap as the hardware's do. Traffic counters are the extended, 64-bit ones.
    pub fn count(&mut self, counter: Counter, amount: u64) {
        let stand_in = ON_ETHERNET.get(counter).filter(|_| self.info.link_layer == LinkLayer::Ethernet);
        let Some(counter) = stand_in.copied().unwrap_or(Some(counter)) else { return };
        let Some(&value) = self.counters.get(counter) else { return };
        let ceiling = |bits: u8| u64::MAX >> (64 - bits);
        let value = match counter.spec().width {
            Width::Stops(_) if counter.signal().is_flow() => value.saturating_add(amount),
            Width::Stops(bits) => value.saturating_add(amount).min(ceiling(bits)),
            Width::Wraps(bits) => value.wrapping_add(amount) & ceiling(bits),
        };
        self.counters.insert(counter, value);
    }

    pub fn clear(&mut self, is_cleared: impl Fn(Counter) -> bool) {
        let cleared = |(counter, value): (Counter, &u64)| (counter, if is_cleared(counter) { 0 } else { *value });
        self.counters = self.counters.iter().map(cleared).collect();
    }

    /// Brings the counters up to date.
    pub fn live_until(&mut self, time: Time, rng: &mut Rng) {
        let length = self.lived_to.replace(time).map_or(0, |from| time - from) as f64;
        if length <= 0.0 || self.outages > 0 {
            return;
        }
        let mbps = self.info.rate.as_ref().map_or(0.0, |rate| f64::from(rate.mbps));
        let share = (self.share * (0.5 + rng.f64())).min(1.0);
        let lots = (share * mbps * LOTS_PER_MILLISECOND * length) as u64 + 1;
        TRAFFIC.iter().for_each(|(counter, amount)| self.count(*counter, lots * amount));
        for (counter, per_minute) in self.drifts.clone() {
            // A time spent waiting is steady, so that it never exceeds the time that passed.
            let spread = if counter.signal().is_flow() { 1.0 } else { 0.5 + rng.f64() };
            // Rounding at random keeps the mean right for rates of under one a reading.
            self.count(counter, (per_minute * length / MINUTE as f64 * spread + rng.f64()) as u64);
        }
    }
}
