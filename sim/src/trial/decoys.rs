//! Trouble near a job that does not affect it.
//!
//! A fault that could have killed the job is never put on its path at the moment that it fails for a hidden reason.
//! Nothing could tell that from the real thing, and at a real site such a coincidence is rare.

use std::collections::BTreeSet;

use fabricwatch_core::model::{AsyncEvent, MINUTE, SECOND, Span, Time, Verdict};

use super::stage::Stage;
use super::{any_magnitude, chance, minutes};
use crate::cluster::{ErrorRates, Library, LinkIndex, PortIndex, link_of, ports_of};

/// The links that each run's packets cross, in the order of the runs.
type Paths = [BTreeSet<LinkIndex>];

impl Stage<'_> {
    /// At about the time that a job fails, or at any time in one that passes.
    pub fn add_decoys(&mut self, round: Span) {
        let paths: Vec<_> = (0..self.runs.len()).map(|run| self.path(run)).collect();
        for run in 0..self.runs.len() {
            let time = self.runs[run].broke.unwrap_or(round.from + minutes(&mut self.rng, 14, 40));
            self.clutter_log(run, time);
            let own: Vec<LinkIndex> = self.runs[run].ranks.iter().map(|rank| link_of(rank.port)).collect();
            let near = if self.site.monitoring.sweep.is_none() || self.rng.bool() {
                own
            } else {
                self.network.trunks().collect()
            };
            let during = Span::new(time - minutes(&mut self.rng, 0, 6), time + minutes(&mut self.rng, 1, 4));
            // Passing jobs get less, since the trouble of their neighbours is near them too.
            let draws = if self.runs[run].broke.is_some() { 20 } else { 60 };
            let Some(port) = self.pick(near.iter().copied().flat_map(ports_of)) else { continue };
            match self.rng.u8(..draws) {
                0..3 => self.crackle(during, port),
                3..6 => self.crowd(during, port),
                6..9 => self.batter(&paths, during, port),
                9..11 => {
                    let over = time - minutes(&mut self.rng, 2, 8);
                    let length = minutes(&mut self.rng, 1, 3);
                    self.batter(&paths, Span::new(over - length, over), port);
                }
                11..14 => {
                    let is_hung = self.runs[run].span.to - time > 4 * MINUTE && self.runs[run].broke.is_some();
                    let shift = if is_hung && self.rng.bool() {
                        minutes(&mut self.rng, 2, 4)
                    } else {
                        -minutes(&mut self.rng, 2, 10)
                    };
                    self.flap_briefly(&paths, time + shift, link_of(port));
                }
                14..17 => self.pull_after(&paths, run, link_of(port)),
                17 => self.flap_unused(&paths, time),
                18 => self.narrow_harmlessly(run),
                _ => {}
            }
        }
    }

    fn path(&self, run: usize) -> BTreeSet<LinkIndex> {
        let time = self.runs[run].broke.unwrap_or(self.runs[run].span.from);
        let own = self.runs[run].ranks.iter().map(|rank| link_of(rank.port));
        self.conversations(run, time).into_iter().flat_map(|(.., links)| links).chain(own).collect()
    }

    fn clutter_log(&mut self, run: usize, until: Time) {
        let run = &mut self.runs[run];
        let rank = run.ranks[self.rng.usize(..run.ranks.len())].clone();
        if until - run.span.from > 3 * MINUTE && chance(&mut self.rng, 0.12) {
            run.output.catch(run.span.from + self.rng.i64(0..(until - run.span.from) * 2 / 3), &rank);
            self.bystanders.push((run.span, format!("job {} catches an exception", run.id)));
        }
        if chance(&mut self.rng, 0.04) {
            run.output.old_kernel_line(&rank);
            self.bystanders.push((run.span, format!("job {} prints an old kernel line", run.id)));
        }
    }

    /// The runs that cross the link, and fail during this trouble or before their retries could have run out.
    fn failing_over(&self, paths: &Paths, link: LinkIndex, during: Span) -> Vec<usize> {
        let fails =
            |run: usize| self.runs[run].broke.is_some_and(|broke| during.widened(MINUTE, 90 * SECOND).contains(broke));
        (0..self.runs.len()).filter(|run| paths[*run].contains(&link) && fails(*run)).collect()
    }

    /// Whether the agents show that the run died of something other than this link, whatever happens to it.
    fn is_plainly_not_of(&self, run: usize, link: LinkIndex) -> bool {
        let (cause, pairs) = (&self.causes[&run], &self.runs[run].failed_pairs);
        let subnet = self.script.subnet_at(&self.network, cause.time);
        cause.left_a_trace
            && matches!(cause.verdict, Verdict::Application | Verdict::Node)
            && !pairs
                .iter()
                .any(|(sender, peer)| subnet.round_trip(sender.port, peer.port, self.is_adaptive()).contains(&link))
    }

    /// Symbol errors that spoil no packet. These can be on a failing path.
    fn crackle(&mut self, during: Span, port: PortIndex) {
        let rate = any_magnitude(&mut self.rng, 1.0, 30.0);
        self.script.link_errors(during, port, ErrorRates { first: rate, last: rate, spoils: 0.0 });
        self.note(during, port, &format!("{rate:.0} symbol errors a minute"));
    }

    /// Errors as heavy as those that kill other jobs, which retransmission happens to cover.
    fn batter(&mut self, paths: &Paths, during: Span, port: PortIndex) {
        const SPOILS: f64 = 0.03;
        let link = link_of(port);
        if !self.failing_over(paths, link, during).into_iter().all(|run| self.is_plainly_not_of(run, link)) {
            return;
        }
        let rate = any_magnitude(&mut self.rng, 100.0, 5000.0);
        self.script.link_errors(during, port, ErrorRates { first: rate, last: rate, spoils: SPOILS });
        self.note(during, port, &format!("{rate:.0} symbol errors a minute, with bad packets,"));
        let user =
            (0..self.runs.len()).find(|run| paths[*run].contains(&link) && self.runs[*run].is_working(during.from));
        let Some(run) = user else { return };
        let sending = Span::new(during.from, during.to.min(self.runs[run].broke.unwrap_or(self.runs[run].span.to)));
        if let Some((sender, peer, _)) =
            self.conversations(run, during.from).iter().find(|(.., way)| way.contains(&link))
        {
            self.script.lose_packets(sending, sender.port, peer.port, rate * SPOILS);
        }
    }

    /// The link is back before any library has used up its retries.
    fn flap_briefly(&mut self, paths: &Paths, from: Time, link: LinkIndex) {
        let during = Span::new(from, from + self.rng.i64(2 * SECOND..5 * SECOND));
        if !self.failing_over(paths, link, during).is_empty() || self.script.is_down(link, during) {
            return;
        }
        self.retry_over(paths, from, link);
        self.script.take_down(during, link);
        self.note(during, ports_of(link)[0], "a flap that jobs survive");
    }

    /// The jobs that are sending over a link that goes down retry, and get through.
    fn retry_over(&mut self, paths: &Paths, time: Time, link: LinkIndex) {
        for (run, path) in paths.iter().enumerate() {
            if !path.contains(&link) || !self.runs[run].is_working(time) {
                continue;
            }
            for (sender, ..) in self.conversations(run, time).iter().filter(|(.., way)| way.contains(&link)).take(2) {
                self.script.count(time + 2 * SECOND, sender.port, "local_ack_timeout_err", self.rng.u64(1..=3));
            }
            // MVAPICH2 words every event as fatal.
            if self.runs[run].program.library != Library::Mvapich {
                self.runs[run].tell_users(time, ports_of(link)[0], AsyncEvent::PORT_ERR);
            }
        }
    }

    /// A cable is pulled just after the job's end. Routes move off a link between switches, but a host's has no stand-in.
    fn pull_after(&mut self, paths: &Paths, run: usize, link: LinkIndex) {
        let from = self.runs[run].span.to + self.rng.i64(3 * SECOND..2 * MINUTE);
        let during = Span::new(from, from + minutes(&mut self.rng, 1, 8));
        let is_needed = self.runs.iter().any(|other| other.uses(ports_of(link)[0]) && other.span.overlaps(during));
        let is_in_doubt = self.failing_over(paths, link, Span::at(from)).into_iter().any(|other| other != run);
        if !is_needed && !is_in_doubt && !self.script.is_down(link, during) {
            self.retry_over(paths, from, link);
            self.script.take_down(during, link);
            self.note(during, ports_of(link)[0], &format!("a cable is pulled after job {}", self.runs[run].id));
        }
    }

    /// A link that no job uses goes down.
    fn flap_unused(&mut self, paths: &Paths, near: Time) {
        let from = near + self.rng.i64(-30 * SECOND..30 * SECOND);
        let during = Span::new(from, from + self.rng.i64(8 * SECOND..40 * SECOND));
        let running = || (0..self.runs.len()).filter(|run| self.runs[*run].span.overlaps(during));
        let unused: Vec<_> =
            self.network.links().filter(|link| running().all(|run| !paths[run].contains(link))).collect();
        if let Some(link) = self.pick(unused) {
            self.script.take_down(during, link);
            self.note(during, ports_of(link)[0], "a flap");
        }
    }

    /// A link runs at half width under a job that has time to spare.
    fn narrow_harmlessly(&mut self, run: usize) {
        let (port, during) = (self.runs[run].ranks[0].port, self.runs[run].span.widened(4 * MINUTE, 4 * MINUTE));
        if self.runs.iter().all(|run| !run.uses(port) || run.state != Some("timeout")) {
            self.script.narrow(during, link_of(port));
            self.note(during, port, "half width");
        }
    }
}
