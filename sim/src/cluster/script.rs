//! All that will happen to the hardware and the hosts, written down beforehand.

use std::collections::BTreeSet;
use std::sync::Arc;

use fabricwatch_core::model::{AsyncEvent, Counter, ExitKind, MINUTE, Millis, Process, SECOND, Span, Time};

use super::network::{LinkIndex, Network, PortIndex, facing, link_of, ports_of};
use super::port::counter;
use super::{EndedJob, FatTree, Subnet};

#[derive(Clone, Debug)]
pub enum Effect {
    Port(PortIndex, PortEffect),
    Host(usize, HostEffect),
}

#[derive(Clone, Debug)]
pub enum PortEffect {
    Count(Counter, u64),
    /// The counter starts to rise by so much a minute.
    Drift(Counter, f64),
    EndDrift(Counter, f64),
    /// Traffic takes this share of the link's rate.
    Carry(f64),
    /// A job adds this share to the traffic, or takes it away again.
    Load(f64),
    /// The link runs on so many of its four lanes.
    Lanes(u8),
    /// The adapter's PCIe link runs on so many lanes.
    PcieLanes(u32),
    Mtu(u32),
    LinkDown,
    LinkUp,
    /// As `ibclearerrors` does.
    ClearErrors,
    /// As a loss of power does.
    ClearAll,
    Partitions(&'static [u16]),
    Event(AsyncEvent),
}

#[derive(Clone, Debug)]
pub enum HostEffect {
    Start(Box<Process>),
    Exit {
        pid: u32,
        manner: ExitKind,
    },
    Kernel(String),
    StopAgent,
    StartAgent,
    /// Its processes are gone, and its next boot has a new id.
    Halt,
    /// Nothing happens, but a simulation that skips quiet stretches takes a reading here.
    Look,
}

/// The rates of one direction of a link that is losing bits, at the end that receives.
#[derive(Clone, Copy, Debug)]
pub struct ErrorRates {
    /// Symbol errors a minute. They go from the one rate to the other by a steady factor.
    pub first: f64,
    pub last: f64,
    /// Bad packets for each symbol error.
    pub spoils: f64,
}

pub struct Script {
    pub network: Arc<Network>,
    pub(super) effects: Vec<(Time, Effect)>,
    pub(super) jobs: Vec<EndedJob>,
    outages: Vec<(LinkIndex, Span)>,
    silences: Vec<(usize, Span)>,
}

const RETRAINS_PER_BAD_PACKET: f64 = 0.015;
/// A ramp is a staircase.
const STAIRS: i64 = 6;

impl Script {
    pub fn new(tree: FatTree) -> Script {
        let network = Arc::new(Network::new(tree));
        Script { network, effects: Vec::new(), jobs: Vec::new(), outages: Vec::new(), silences: Vec::new() }
    }

    pub fn at_port(&mut self, time: Time, port: PortIndex, effect: PortEffect) {
        self.effects.push((time, Effect::Port(port, effect)));
    }

    pub fn at_host(&mut self, time: Time, host: usize, effect: HostEffect) {
        self.effects.push((time, Effect::Host(host, effect)));
    }

    pub fn count(&mut self, time: Time, port: PortIndex, name: &str, amount: u64) {
        self.at_port(time, port, PortEffect::Count(counter(name), amount));
    }

    pub fn drift(&mut self, during: Span, port: PortIndex, name: &str, per_minute: f64) {
        self.at_port(during.from, port, PortEffect::Drift(counter(name), per_minute));
        self.at_port(during.to, port, PortEffect::EndDrift(counter(name), per_minute));
    }

    pub fn link_errors(&mut self, during: Span, port: PortIndex, ErrorRates { first, last, spoils }: ErrorRates) {
        let stairs = if first == last { 1 } else { STAIRS };
        let edge = |stair| during.from + during.length() * stair / stairs;
        for stair in 0..stairs {
            let rate = first * (last / first).powf((stair + 1) as f64 / stairs as f64);
            let shares = [
                ("symbol_error", 1.0),
                ("port_rcv_errors", spoils),
                ("link_error_recovery", spoils * RETRAINS_PER_BAD_PACKET),
            ];
            for (name, share) in shares.into_iter().filter(|(_, share)| *share > 0.0) {
                self.drift(Span::new(edge(stair), edge(stair + 1)), port, name, rate * share);
            }
        }
    }

    /// The port has data waiting for this share of the time.
    pub fn congest(&mut self, during: Span, port: PortIndex, share: f64) {
        const TICKS_PER_MINUTE: f64 = 60.0 / 4e-9;
        if self.network.tree.is_ethernet() {
            self.pause(during, port, share);
            self.drift(during, port, "rp_cnp_handled", share * 2e6);
        } else {
            self.drift(during, port, "port_xmit_wait", share * TICKS_PER_MINUTE);
        }
    }

    /// The far end of an Ethernet link pauses this port for this share of the time.
    pub fn pause(&mut self, during: Span, port: PortIndex, share: f64) {
        for (port, way) in [(port, "rx"), (facing(port), "tx")] {
            self.drift(during, port, &format!("{way}_prio3_pause_duration"), share * 60e6);
            self.drift(during, port, &format!("{way}_pause_ctrl_phy"), share * 1e6);
        }
    }

    /// The link runs on two of its four lanes.
    pub fn narrow(&mut self, during: Span, link: LinkIndex) {
        for port in ports_of(link) {
            self.at_port(during.from, port, PortEffect::Lanes(2));
            self.at_port(during.to, port, PortEffect::Lanes(4));
        }
    }

    /// The sender's packets arrive with gaps, and it sends them again.
    pub fn lose_packets(&mut self, during: Span, sender: PortIndex, receiver: PortIndex, per_minute: f64) {
        self.drift(during, sender, "packet_seq_err", per_minute);
        self.drift(during, receiver, "out_of_sequence", per_minute);
        if self.network.tree.is_ethernet() {
            self.drift(during, sender, "roce_adp_retrans", per_minute / 5.0);
        }
    }

    pub fn take_down(&mut self, during: Span, link: LinkIndex) {
        self.outages.push((link, during));
        for port in ports_of(link) {
            self.at_port(during.from, port, PortEffect::LinkDown);
            self.at_port(during.to, port, PortEffect::LinkUp);
        }
    }

    pub fn silence(&mut self, during: Span, host: usize) {
        self.silences.push((host, during));
        self.at_host(during.from, host, HostEffect::StopAgent);
        self.at_host(during.to, host, HostEffect::StartAgent);
    }

    /// The host stops at the span's start, its adapters lose power `linger` later, and its agent is back at the end.
    pub fn restart(&mut self, during: Span, host: usize, linger: Millis) {
        self.silence(during, host);
        self.at_host(during.from, host, HostEffect::Halt);
        let dark = Span::new(during.from + linger, during.to - 20 * SECOND);
        for port in self.network.adapters(host) {
            self.take_down(dark, link_of(port));
            self.at_port(dark.to, port, PortEffect::ClearAll);
        }
    }

    /// The routes as they are at this time. A subnet manager takes a moment to route around a link that went down.
    pub fn subnet_at<'a>(&self, network: &'a Network, time: Time) -> Subnet<'a> {
        let is_known = |during: &Span| during.widened(-SECOND, 0).contains(time);
        let down = self.outages.iter().filter(|(_, during)| is_known(during)).map(|(link, _)| *link);
        Subnet::new(network, down.collect::<BTreeSet<_>>())
    }

    /// Whether the link is down at any time in the span.
    pub fn is_down(&self, link: LinkIndex, span: Span) -> bool {
        self.outages.iter().any(|(down, during)| *down == link && during.overlaps(span))
    }

    /// Whether the host's agent ran throughout the minute before this time.
    pub fn is_watched(&self, host: usize, time: Time) -> bool {
        let minute = Span::new(time - MINUTE, time - 1);
        !self.silences.iter().any(|(silent, during)| *silent == host && during.overlaps(minute))
    }
}
