//! A job's traffic over its run, with the quiet and light phases that it has of its own accord.

use std::collections::BTreeSet;

use fabricwatch_core::model::{MINUTE, SECOND, Span, Time};

use crate::cluster::{PortEffect, PortIndex, facing, link_of};
use crate::trial::stage::Stage;
use crate::trial::{any_magnitude, minutes};

pub struct Traffic {
    pub habit: &'static str,
    /// The share of its links' full rate that it takes.
    pub load: f64,
    /// Its own phases, each with a factor on the load.
    phases: Vec<(Span, f64)>,
    /// A fault holds the load to this.
    pub limit: Option<(Span, f64)>,
    /// This port runs at half width during `limit`, so the same traffic takes twice the share of it.
    pub narrowed: Option<PortIndex>,
    pub unused_rail: Option<usize>,
}

impl Traffic {
    pub fn draw(stage: &mut Stage, run: usize) -> Traffic {
        let (span, rails) = (stage.runs[run].span, stage.runs[run].placement.rails.clone());
        let load = std::mem::take(&mut stage.runs[run].load);
        let (rng, mut unused_rail) = (&mut stage.rng, None);
        let from = |from: Time, length| Span::new(from, from + length);
        let first = span.from + minutes(rng, 5, 12);
        let (habit, phases) = match rng.u8(..10) {
            0 => ("a quiet phase", vec![(from(first + minutes(rng, 0, 12), minutes(rng, 3, 9)), 0.0)]),
            1 => {
                let length = minutes(rng, 4, 7);
                let next = from(first + length + minutes(rng, 4, 7), length + rng.i64(0..length));
                ("long checkpoints", vec![(from(first, length), 0.0), (next, 0.0)])
            }
            2 => ("quiet after its input is read", vec![(Span::new(span.from + minutes(rng, 1, 3), span.to), 0.0)]),
            3..5 => {
                let (light, heavy, factor) = (minutes(rng, 3, 7), minutes(rng, 4, 9), any_magnitude(rng, 0.1, 0.6));
                ("lighter phases", (0..4).map(|at| (from(first + at * (light + heavy), light), factor)).collect())
            }
            5 if rails.len() > 1 => {
                // The rail's link narrows just as the job's traffic falls for its own reasons.
                let (rail, rest) = (rails.end - 1, Span::new(first, span.to + MINUTE));
                let port = stage.network.adapter(stage.runs[run].placement.hosts[0], rail);
                stage.script.narrow(rest, link_of(port));
                unused_rail = Some(rail);
                ("an unused slow rail", vec![(rest, any_magnitude(rng, 0.2, 0.6))])
            }
            _ => ("steady", Vec::new()),
        };
        Traffic { habit, load, phases, limit: None, narrowed: None, unused_rail }
    }

    /// How long the job sends at its full load in the span.
    pub fn busy_in(&self, span: Span) -> i64 {
        span.length()
            - self.phases.iter().filter_map(|(phase, _)| phase.intersection(span)).map(Span::length).sum::<i64>()
    }

    pub fn write(&self, stage: &mut Stage, run: usize) {
        let run = &stage.runs[run];
        let busy = Span::new(run.span.from + 3 * SECOND, run.broke.unwrap_or(run.span.to));
        let edges = self.phases.iter().chain(&self.limit).flat_map(|(span, _)| [span.from, span.to]);
        let edges = BTreeSet::from_iter(edges.filter(|time| busy.contains(*time)).chain([busy.from, busy.to]));
        let ranks = run.ranks.iter().filter(|rank| Some(rank.rail) != self.unused_rail);
        let ports = BTreeSet::from_iter(ranks.map(|rank| rank.port));
        for (from, to) in edges.iter().zip(edges.iter().skip(1)) {
            let value = |(span, value): &(Span, f64)| (span.from <= *from && *from < span.to).then_some(*value);
            let limit = self.limit.as_ref().and_then(value);
            let load = (self.load * self.phases.iter().find_map(value).unwrap_or(1.0)).min(limit.unwrap_or(1.0));
            for port in &ports {
                let share = if limit.is_some() && self.narrowed == Some(*port) { 2.0 * load } else { load };
                for end in [*port, facing(*port)] {
                    stage.script.at_port(*from, end, PortEffect::Load(share));
                    stage.script.at_port(*to, end, PortEffect::Load(-share));
                }
            }
        }
    }
}
