//! Merges the events of a storm, so that they do not fill memory. Counts and owners are kept; queue numbers are not.

use crate::model::{Event, MINUTE, Millis, SECOND};

/// A host with this many rows in a minute is in a storm.
const ROWS_PER_MINUTE: usize = 256;
/// An event is merged only into one that is less than this much older.
const REACH: Millis = 10 * SECOND;
const MOST_SEARCHED: usize = 1024;

/// Merges `event` into one of `earlier` (oldest first) during a storm, and returns whether it did. Port events are
/// never merged, since their times matter.
pub(crate) fn fold(event: &Event, earlier: &mut [Event]) -> bool {
    let is_storm = earlier.iter().nth_back(ROWS_PER_MINUTE - 1).is_some_and(|held| event.time - held.time < MINUTE);
    if !is_storm || event.port.is_some() {
        return false;
    }
    let mut near = earlier.iter_mut().rev().take(MOST_SEARCHED).take_while(|held| event.time - held.time < REACH);
    let alike = near.find(|held| {
        (held.pid, held.kind, held.port, held.rank) == (event.pid, event.kind, event.port, event.rank)
            && (&held.device, &held.job) == (&event.device, &event.job)
    });
    let Some(held) = alike.filter(|held| held.count.checked_add(event.count).is_some()) else { return false };
    held.count += event.count;
    held.qp = held.qp.filter(|_| held.qp == event.qp);
    true
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{AsyncEvent, Time};
    use crate::telemetry::Reporter;

    fn of_queue(time: i64, pid: u32, qp: u32) -> Event {
        Event { pid: Some(pid), qp: Some(qp), ..Event::new(Time(time), "mlx5_0", AsyncEvent::QP_FATAL) }
    }

    #[test]
    fn a_storm_keeps_each_process_its_count_and_hides_nothing_else() {
        let mut host = Reporter::default();
        (0..100_000).for_each(|number| host.add_event(of_queue(number.into(), number % 8, number)));
        let down_event = Event { port: Some(1), ..Event::new(Time(99_999), "mlx5_0", AsyncEvent::PORT_ERR) };
        let others = [of_queue(99_999, 77, 5), down_event.clone(), down_event];
        others.iter().for_each(|event| host.add_event(event.clone()));
        assert!(host.events.len() < 1000 && host.events.ends_with(&others), "{}", host.events.len());
        assert_eq!(host.events[0], of_queue(0, 0, 0));
        for pid in 0..8 {
            assert_eq!(host.events.iter().filter(|it| it.pid == Some(pid)).map(|it| it.count).sum::<u32>(), 12_500);
        }
        assert!(host.events.iter().all(|event| event.count == 1 || event.qp.is_none()));
    }

    #[test]
    fn a_steady_trickle_is_kept_as_it_came() {
        let (mut host, events) = (Reporter::default(), Vec::from_iter((0..1000).map(|it| of_queue(it * SECOND, 1, 1))));
        events.iter().for_each(|event| host.add_event(event.clone()));
        assert_eq!(host.events, events);
    }
}
