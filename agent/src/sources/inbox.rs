//! Holds events until the main loop takes them, in bounded space.

use fabricwatch_core::model::Event;

/// Past this many events, a new one is merged into the latest similar one.
const KEPT_APART: usize = 64;
/// Past this many, an event with no similar one has its owner removed, so that it can merge with other such events.
const KEPT_WITH_OWNER: usize = 256;

pub struct Inbox {
    events: Vec<Event>,
    kept_apart: usize,
}

impl Default for Inbox {
    fn default() -> Inbox {
        Inbox { events: Vec::new(), kept_apart: KEPT_APART }
    }
}

impl Inbox {
    /// For events whose number matters, and not their order.
    pub fn folding_all() -> Inbox {
        Inbox { events: Vec::new(), kept_apart: 0 }
    }

    pub fn push(&mut self, event: Event) {
        let length = self.events.len();
        let is_alike = |held: &Event| {
            (held.pid, held.kind, held.port, &held.device) == (event.pid, event.kind, event.port, &event.device)
        };
        match self.events.iter_mut().rev().find(|held| length >= self.kept_apart && is_alike(held)) {
            Some(held) => {
                held.count = held.count.saturating_add(event.count);
                held.qp = held.qp.filter(|_| held.qp == event.qp);
            }
            None if length >= KEPT_WITH_OWNER && event.pid.is_some() => {
                self.push(Event { qp: None, pid: None, job: None, rank: None, ..event });
            }
            None => self.events.push(event),
        }
    }

    pub fn take(&mut self) -> Vec<Event> {
        std::mem::take(&mut self.events)
    }
}

#[cfg(test)]
mod tests {
    use fabricwatch_core::model::{AsyncEvent, Time};

    use super::*;

    fn of_queue(pid: u32, qp: u32) -> Event {
        Event { pid: Some(pid), qp: Some(qp), ..Event::new(Time(0), "mlx5_0", AsyncEvent::QP_FATAL) }
    }

    #[test]
    fn a_storm_is_counted_and_hides_no_other_event() {
        let mut inbox = Inbox::default();
        (0..10_000).for_each(|time| inbox.push(Event::new(Time(time), "mlx5_0", AsyncEvent::GID_CHANGE)));
        inbox.push(Event::new(Time(10_000), "mlx5_0", AsyncEvent::PORT_ERR));
        let events = inbox.take();
        assert_eq!(events.len(), KEPT_APART + 1);
        assert_eq!(events.iter().map(|event| event.count).sum::<u32>(), 10_001);
        assert_eq!(events[KEPT_APART].kind, AsyncEvent::PORT_ERR);
    }

    #[test]
    fn a_storm_is_never_charged_to_another_process_or_queue() {
        let mut inbox = Inbox::default();
        (0..1_000).for_each(|qp| inbox.push(of_queue(1, qp)));
        (0..3).for_each(|_| inbox.push(of_queue(2, 7)));
        (3..10_003).for_each(|pid| inbox.push(of_queue(pid, 7)));
        let events = inbox.take();
        let brief = |index: usize| (events[index].pid, events[index].qp, events[index].count as usize);
        assert_eq!(events.len(), KEPT_WITH_OWNER + 1);
        assert_eq!(brief(KEPT_APART - 1), (Some(1), None, 1_000 - (KEPT_APART - 1)));
        assert_eq!(brief(KEPT_APART), (Some(2), Some(7), 3));
        assert_eq!(brief(KEPT_WITH_OWNER), (None, None, 10_000 - (KEPT_WITH_OWNER - KEPT_APART - 1)));
    }
}
