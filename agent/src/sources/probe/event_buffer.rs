//! Turns the kernel's records and totals into events, and holds them in bounded space until the main loop takes them.

use std::collections::HashMap;

use fabricwatch_core::model::{Event, Span, Time};
use fabricwatch_core::wire::{Loss, Lost};

use super::record::{decode_record, decode_topic};
use crate::platform::Devices;
use crate::sources::inbox::Inbox;

/// COMM_EST, SQ_DRAINED, SRQ_LIMIT_REACHED and QP_LAST_WQE_REACHED, which healthy jobs raise too.
const ROUTINE: [u32; 4] = [4, 5, 15, 16];

pub struct EventBuffer {
    devices: Devices,
    pub faults: Inbox,
    pub routine: Inbox,
    /// Events of which not even the device is known.
    pub loss: Option<Loss>,
}

/// The kernel's totals of events that found no room in the ring, as last read.
#[derive(Default)]
pub struct Totals(HashMap<Vec<u8>, u64>);

impl EventBuffer {
    pub fn new(devices: Devices) -> EventBuffer {
        EventBuffer { devices, faults: Inbox::default(), routine: Inbox::folding_all(), loss: None }
    }

    /// `identify` adds the owner's job and rank.
    pub fn add_record(&mut self, bytes: &[u8], booted: Time, now: Time, identify: impl FnOnce(&mut Event)) {
        match decode_record(bytes, booted) {
            Some(event) => self.add(event, identify),
            None => self.lose(1, now),
        }
    }

    /// Returns whether the total has risen.
    pub fn add_total(&mut self, totals: &mut Totals, topic: Vec<u8>, total: u64, now: Time) -> bool {
        let event = decode_topic(&topic, now);
        let rise = total.saturating_sub(totals.0.insert(topic, total).unwrap_or(0));
        match event {
            _ if rise == 0 => {}
            Some(event) => self.add(Event { count: rise.try_into().unwrap_or(u32::MAX), ..event }, |_| {}),
            None => self.lose(rise, now),
        }
        rise > 0
    }

    fn add(&mut self, mut event: Event, identify: impl FnOnce(&mut Event)) {
        if self.devices.wants(&event.device) {
            identify(&mut event);
            if ROUTINE.contains(&event.kind.0) { &mut self.routine } else { &mut self.faults }.push(event);
        }
    }

    fn lose(&mut self, count: u64, now: Time) {
        let loss = self.loss.get_or_insert(Loss { what: Lost::Events, count: 0, span: Span::at(now) });
        loss.count += count;
        loss.span.to = now;
    }
}

#[cfg(test)]
mod tests {
    use fabricwatch_core::model::AsyncEvent;
    use glob::Pattern;

    use super::super::record::tests::{record, topic};
    use super::*;

    fn buffer() -> EventBuffer {
        let glob = |text| vec![Pattern::new(text).unwrap()];
        EventBuffer::new(Devices { sysfs: "".into(), include: glob("mlx5_*"), exclude: glob("*_1") })
    }

    fn add(buffer: &mut EventBuffer, device: &str, kind: AsyncEvent, qp: u32) {
        let bytes = record(device.as_bytes(), kind, Some(qp), 40);
        buffer.add_record(&bytes, Time(0), Time(9), |event| event.job = Some("7".into()));
    }

    #[test]
    fn only_wanted_devices_are_reported() {
        let mut buffer = buffer();
        for device in ["mlx5_0", "mlx5_1", "rxe0"] {
            add(&mut buffer, device, AsyncEvent::QP_FATAL, 1);
            buffer.add_total(&mut Totals::default(), topic(device.as_bytes(), AsyncEvent::CQ_ERR), 5, Time(9));
        }
        let events = buffer.faults.take();
        let seen: Vec<_> = events.iter().map(|event| (&*event.device, event.job.as_deref(), event.count)).collect();
        assert_eq!(seen, [("mlx5_0", Some("7"), 1), ("mlx5_0", None, 5)]);
        assert_eq!(buffer.loss, None);
    }

    #[test]
    fn a_teardown_is_one_event_that_can_wait() {
        let mut buffer = buffer();
        (0..5_000).for_each(|qp| add(&mut buffer, "mlx5_0", AsyncEvent(16), qp));
        assert_eq!(buffer.faults.take(), []);
        let folded: Vec<_> = buffer.routine.take().iter().map(|event| (event.pid, event.qp, event.count)).collect();
        assert_eq!(folded, [(Some(40), None, 5_000)]);
    }

    #[test]
    fn overflow_counts_once_and_what_has_no_device_is_a_loss() {
        let (mut buffer, mut totals) = (buffer(), Totals::default());
        for (time, total, has_risen) in [(1, 0, false), (2, 300, true), (3, 300, false), (4, 450, true)] {
            for device in [&b"mlx5_0"[..], b""] {
                let topic = topic(device, AsyncEvent::CQ_ERR);
                assert_eq!(buffer.add_total(&mut totals, topic, total, Time(time)), has_risen);
            }
        }
        buffer.add_record(b"short", Time(0), Time(5), |_| {});
        assert_eq!(buffer.faults.take().iter().map(|event| event.count).collect::<Vec<_>>(), [300, 150]);
        assert_eq!(buffer.loss, Some(Loss { what: Lost::Events, count: 451, span: Span::new(Time(2), Time(5)) }));
    }
}
