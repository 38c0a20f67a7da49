//! What a full spool drops, and how it records those losses.

use fabricwatch_core::model::Span;
use fabricwatch_core::wire::{Batch, Loss, Lost};

/// At most one entry of each kind.
#[derive(Default)]
pub struct Losses(pub Vec<Loss>);

impl Losses {
    pub fn add(&mut self, loss: Loss) {
        match self.0.iter_mut().find(|known| known.what == loss.what) {
            Some(known) => {
                known.count = known.count.saturating_add(loss.count);
                known.span = Span::new(known.span.from.min(loss.span.from), known.span.to.max(loss.span.to));
            }
            None => self.0.push(loss),
        }
    }

    /// Records the loss of a batch, and the losses that it would have reported.
    pub fn add_batch(&mut self, batch: Batch) {
        let span = span_of(&batch);
        self.add(Loss { what: Lost::Readings, count: 1, span });
        for event in batch.events {
            self.add(Loss { what: Lost::Events, count: event.count.into(), span: Span::at(event.time) });
        }
        for line in batch.kernel_lines {
            self.add(Loss { what: Lost::KernelLines, count: 1, span: Span::at(line.time) });
        }
        batch.losses.into_iter().for_each(|loss| self.add(loss));
    }
}

/// Takes out traffic, congestion and gauges, and joins each run of batches that then say only "nothing changed".
pub fn thin(batches: Vec<Batch>, losses: &mut Losses) -> Vec<Batch> {
    let mut kept: Vec<Batch> = Vec::new();
    for mut batch in batches {
        let mut had_traffic = !std::mem::take(&mut batch.gauges).is_empty();
        batch.ports.retain_mut(|port| {
            let before = port.changes.len();
            port.changes.retain(|counter, _| !counter.signal().is_flow());
            had_traffic |= port.changes.len() < before;
            port.snapshot.is_some() || !port.changes.is_empty()
        });
        if had_traffic {
            batch.thinned = true;
            losses.add(Loss { what: Lost::Traffic, count: 1, span: span_of(&batch) });
        }
        let continues = |last: &Batch| batch.since == Some(last.time) && batch.thinned == last.thinned;
        if let Some(last) = kept.pop_if(|last| is_heartbeat(last) && is_heartbeat(&batch) && continues(last)) {
            batch.since = last.since;
        }
        kept.push(batch);
    }
    kept
}

fn is_heartbeat(batch: &Batch) -> bool {
    let Batch { seq, time, since, thinned, .. } = *batch;
    since.is_some() && *batch == Batch { seq, time, since, thinned, ..Batch::default() }
}

fn span_of(batch: &Batch) -> Span {
    let starts = batch.ports.iter().filter_map(|port| port.since).chain(batch.since);
    Span::new(starts.min().unwrap_or(batch.time), batch.time)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_count_of_losses_never_wraps() {
        let mut losses = Losses::default();
        for count in [u64::MAX, 2] {
            losses.add(Loss { what: Lost::Events, count, span: Span::default() });
        }
        assert_eq!(losses.0[0].count, u64::MAX);
    }
}
