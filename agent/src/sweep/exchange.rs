//! Sends many requests at once, within a window and a rate, and matches the answers to them.

use std::collections::{HashMap, VecDeque};
use std::io;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use fabricwatch_core::model::Guid;

use super::datagram::{self, Answer, Class, Datagram, Failure, PerformanceAttribute, Request};
use super::keys::Keys;

const TRIES: u8 = 3;
/// How far sending may run ahead of the rate after a lull, since a sleep is longer than the gap between two requests.
const BURST: Duration = Duration::from_millis(5);
/// The kernel returns a request that timed out. If it has not this long after the timeout, it never will.
const GRACE: Duration = Duration::from_secs(2);

/// An adapter's port, and its clock.
pub trait Transport {
    fn send(&mut self, class: Class, lid: u16, datagram: &Datagram, timeout: Duration) -> io::Result<()>;
    /// Waits for an answer of the class that was last sent. `None` if nothing came in that time.
    fn receive(&mut self, wait: Duration) -> io::Result<Option<Datagram>>;
    fn port_guid(&self) -> Guid;
    fn elapsed(&self) -> Duration;
    fn pause(&mut self, length: Duration);
}

#[derive(Clone, Copy, clap::Args)]
#[group(skip)]
pub struct Limits {
    /// The most requests a second, retries included
    #[arg(long, default_value_t = 100_000, value_name = "N", value_parser = clap::value_parser!(u32).range(10..))]
    pub rate: u32,
    /// The most requests for counters that await an answer
    #[arg(long, default_value_t = 128, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=256))]
    pub in_flight: u16,
    /// The same for discovery and tables, whose lane has no flow control
    #[arg(long, default_value_t = 8, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=256))]
    pub smps_in_flight: u16,
    /// The most requests that await an answer from one switch, whose processor also serves the subnet manager
    #[arg(long, default_value_t = 4, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=256))]
    pub in_flight_per_switch: u16,
    /// How long to wait for an answer, on each of three tries
    #[arg(long, default_value = "200ms", value_name = "TIME", value_parser = crate::settings::duration)]
    pub timeout: Duration,
}

pub struct Exchange<T> {
    pub transport: T,
    limits: Limits,
    pub keys: Keys,
    stopping: Arc<AtomicBool>,
    next_slot: Duration,
    /// How many requests were sent. The lower 32 bits are the transaction id.
    pub sent: u64,
}

struct Pending {
    transaction: u32,
    index: usize,
    tries: u8,
}

/// The order in which to send. A node that has its fill of requests does not hold up the others.
struct SendQueue<'a> {
    requests: &'a [Request],
    next: usize,
    most_per_node: usize,
    by_node: HashMap<(u16, &'a [u8]), NodeQueue>,
    /// Requests that have taken over the place of a finished one.
    ready: VecDeque<usize>,
}

#[derive(Default)]
struct NodeQueue {
    in_flight: usize,
    waiting: VecDeque<usize>,
}

impl<'a> SendQueue<'a> {
    fn new(requests: &'a [Request], most_per_node: usize) -> SendQueue<'a> {
        SendQueue { requests, next: 0, most_per_node, by_node: HashMap::new(), ready: VecDeque::new() }
    }

    fn take(&mut self) -> Option<usize> {
        while self.ready.is_empty() {
            let node = self.by_node.entry(self.requests.get(self.next)?.address()).or_default();
            if node.in_flight < self.most_per_node {
                node.in_flight += 1;
                self.ready.push_back(self.next);
            } else {
                node.waiting.push_back(self.next);
            }
            self.next += 1;
        }
        self.ready.pop_front()
    }

    fn finish(&mut self, index: usize) {
        let node = self.by_node.entry(self.requests[index].address()).or_default();
        match node.waiting.pop_front() {
            Some(next) => self.ready.push_back(next),
            None => node.in_flight -= 1,
        }
    }
}

/// FEC counts can wait for the next sweep, and some nodes never answer for them.
fn tries(request: &Request) -> u8 {
    if matches!(request, Request::Performance(_, PerformanceAttribute::FecCounters(_))) { 1 } else { TRIES }
}

impl<T: Transport> Exchange<T> {
    pub fn new(transport: T, limits: Limits, keys: Keys, stopping: Arc<AtomicBool>) -> Exchange<T> {
        Exchange { next_slot: transport.elapsed(), transport, limits, keys, stopping, sent: 0 }
    }

    /// Each request's answer, in their order.
    pub fn ask(&mut self, requests: &[Request]) -> io::Result<Vec<Answer>> {
        let mut answers = vec![Err(Failure::Unanswered); requests.len()];
        self.ask_until(requests, |index, answer| {
            answers[index] = answer;
            ControlFlow::Continue(())
        })?;
        Ok(answers)
    }

    /// Hands over answers as they come. Returns whether `take` broke off. The requests must be of one class.
    pub fn ask_until(
        &mut self,
        requests: &[Request],
        mut take: impl FnMut(usize, Answer) -> ControlFlow<()>,
    ) -> io::Result<bool> {
        let (mut pending, mut is_over) = (Vec::<Pending>::new(), false);
        let mut queue = SendQueue::new(requests, self.limits.in_flight_per_switch.into());
        let window = requests.first().map_or(0, |request| self.window(request.class()));
        loop {
            let is_stopping = self.stopping.load(Ordering::Relaxed);
            is_over |= is_stopping;
            if !is_over
                && pending.len() < window
                && let Some(index) = queue.take()
            {
                pending.push(Pending { transaction: self.send(&requests[index])?, index, tries: 1 });
                continue;
            }
            // What is in flight is always awaited, so that the next call starts with an empty window.
            if pending.is_empty() {
                return if is_stopping { Err(io::ErrorKind::Interrupted.into()) } else { Ok(is_over) };
            }
            for (done, answer) in self.receive(&mut pending)? {
                match answer {
                    _ if is_over => {}
                    Err(Failure::Unanswered) if done.tries < tries(&requests[done.index]) => {
                        let transaction = self.send(&requests[done.index])?;
                        pending.push(Pending { transaction, tries: done.tries + 1, ..done });
                    }
                    answer => {
                        queue.finish(done.index);
                        is_over = take(done.index, answer).is_break();
                    }
                }
            }
        }
    }

    fn window(&self, class: Class) -> usize {
        usize::from(if class == Class::Performance { self.limits.in_flight } else { self.limits.smps_in_flight })
    }

    fn send(&mut self, request: &Request) -> io::Result<u32> {
        let now = self.transport.elapsed();
        if self.next_slot > now {
            self.transport.pause(self.next_slot - now);
        }
        self.next_slot = self.next_slot.max(now.saturating_sub(BURST)) + Duration::from_secs(1) / self.limits.rate;
        self.sent += 1;
        let m_key = if let Request::Subnet(hops, _) = request { self.keys.of(hops.end) } else { 0 };
        let datagram = request.encode(self.sent as u32, m_key);
        self.transport.send(request.class(), request.lid(), &datagram, self.limits.timeout)?;
        Ok(self.sent as u32)
    }

    /// Removes the finished requests from `pending`. A late answer to an abandoned request is ignored.
    fn receive(&mut self, pending: &mut Vec<Pending>) -> io::Result<Vec<(Pending, Answer)>> {
        let Some(datagram) = self.transport.receive(self.limits.timeout + GRACE)? else {
            return Ok(pending.drain(..).map(|lost| (lost, Err(Failure::Unanswered))).collect());
        };
        let (transaction, answer) = datagram::decode(&datagram);
        let position = pending.iter().position(|request| request.transaction == transaction);
        Ok(position.map(|position| (pending.remove(position), answer)).into_iter().collect())
    }
}
