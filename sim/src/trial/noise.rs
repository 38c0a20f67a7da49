//! What goes on in any cluster and kills no job.

use fabricwatch_core::model::{AsyncEvent, End, MINUTE, Millis, SECOND, Span, Time};

use super::stage::Stage;
use super::{START, any_magnitude, chance, minutes};
use crate::cluster::{PortEffect, PortIndex, facing, link_of};

/// Symbol errors a minute on a link that is always noisy.
pub(super) const LOUDEST_CHRONIC: f64 = 10.0;
const CHRONIC_PORTS: f64 = 0.03;
/// The share of its rate that the link of a host with no job carries.
const IDLE: f64 = 1e-6;
const SATURATED_PORTS: f64 = 0.01;
const ERROR_COUNTERS: [&str; 4] = ["symbol_error", "port_rcv_errors", "link_error_recovery", "link_downed"];

impl Stage<'_> {
    pub fn note(&mut self, during: Span, port: PortIndex, what: &str) {
        let ends = [port, facing(port)].map(|port| self.network.end(port));
        self.bystanders.push((during, format!("{what} at {}", End::join(&ends))));
    }

    /// Old totals, counters at their ceilings, and links that are never quite clean.
    pub fn age(&mut self, life: Span, loudest: f64) {
        for port in self.network.ports() {
            if !self.network.trunks().contains(&link_of(port)) {
                self.script.at_port(START - 1, port, PortEffect::Carry(IDLE));
            }
            // Ethernet's counters are too wide to reach their ceilings.
            if !self.site.tree.is_ethernet() && chance(&mut self.rng, SATURATED_PORTS) {
                self.saturated.insert(port);
                ERROR_COUNTERS.iter().for_each(|name| self.script.count(START - 1, port, name, u64::MAX));
                self.note(life, port, "saturated counters");
            } else if chance(&mut self.rng, 0.15) {
                for (name, most) in ERROR_COUNTERS.into_iter().zip([20_000.0, 900.0, 40.0, 30.0]) {
                    self.script.count(START - 1, port, name, any_magnitude(&mut self.rng, 1.0, most) as u64);
                }
            }
            if chance(&mut self.rng, CHRONIC_PORTS) {
                let rate = any_magnitude(&mut self.rng, 0.02, loudest);
                self.script.drift(life, port, "symbol_error", rate);
                self.note(life, port, &format!("{rate:.2} symbol errors a minute"));
            }
        }
    }

    pub fn silence_agents(&mut self, round: Span) {
        for host in 0..self.site.tree.hosts {
            if chance(&mut self.rng, 0.04) {
                let from = round.from + minutes(&mut self.rng, 1, 30);
                let during = Span::new(from, from + minutes(&mut self.rng, 10, 50));
                self.script.silence(during, host);
                self.bystanders.push((during, format!("the agent of {} is stopped", self.site.tree.host_name(host))));
            }
        }
    }

    /// Back pressure that drops nothing.
    pub fn crowd(&mut self, during: Span, port: PortIndex) {
        self.script.congest(during, port, any_magnitude(&mut self.rng, 0.02, 0.7));
        self.note(during, port, "congestion");
    }

    /// What admins do: reboot hosts as their jobs end, clear counters, and restart the subnet manager.
    pub fn do_chores(&mut self, round: Span) {
        for host in 0..self.site.tree.hosts {
            if chance(&mut self.rng, 0.02) && !self.dead.contains(&host) {
                let jobs = self.runs.iter().filter(|run| run.placement.hosts.contains(&host));
                let free = jobs.map(|run| run.span.to).max().unwrap_or(round.from + minutes(&mut self.rng, 10, 45));
                let time = free + self.rng.i64(20 * SECOND..3 * MINUTE);
                self.reboot(time, host);
            }
        }
        let time = round.from + minutes(&mut self.rng, 1, 59);
        if self.site.tree.is_ethernet() {
            return;
        }
        if chance(&mut self.rng, 0.15) {
            for port in self.network.ports().filter(|port| !self.saturated.contains(port)) {
                self.script.at_port(time, port, PortEffect::ClearErrors);
            }
            self.bystanders.push((Span::at(time), "error counters are cleared".into()));
        } else if chance(&mut self.rng, 0.05) {
            for port in self.network.ports() {
                self.script.at_port(time, port, PortEffect::Event(AsyncEvent::CLIENT_REREGISTER));
            }
            self.bystanders.push((Span::at(time), "the subnet manager restarts".into()));
        }
    }

    fn reboot(&mut self, time: Time, host: usize) {
        let during = Span::new(time, time + minutes(&mut self.rng, 2, 6));
        self.restart(during, host, 8 * SECOND);
        self.bystanders.push((during, format!("{} reboots", self.site.tree.host_name(host))));
    }

    /// A host that starts afresh has counters that count again.
    pub fn restart(&mut self, during: Span, host: usize, linger: Millis) {
        self.script.restart(during, host, linger);
        self.saturated.retain(|port| self.network.host_of(*port) != Some(host));
    }
}
