//! Sends many requests at once, within a window and a rate, and matches the answers to them.

use std::io;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::datagram::{self, Answer, Class, Datagram, Failure, Request};

const TRIES: u8 = 3;
/// How far sending may run ahead of the rate after a lull, since a sleep is longer than the gap between two requests.
const BURST: Duration = Duration::from_millis(5);
/// The kernel returns a request that timed out. If it has not this long after the timeout, it never will.
const GRACE: Duration = Duration::from_secs(2);

/// An adapter's port, and its clock.
pub trait Transport {
    fn send(&mut self, class: Class, lid: u16, datagram: &Datagram, timeout: Duration) -> io::Result<()>;
    /// `None` if nothing came in that time.
    fn receive(&mut self, wait: Duration) -> io::Result<Option<Datagram>>;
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
    /// How long to wait for an answer, on each of three tries
    #[arg(long, default_value = "200ms", value_name = "TIME", value_parser = crate::settings::duration)]
    pub timeout: Duration,
}

pub struct Exchange<T> {
    pub transport: T,
    limits: Limits,
    m_key: u64,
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

impl<T: Transport> Exchange<T> {
    pub fn new(transport: T, limits: Limits, m_key: u64, stopping: Arc<AtomicBool>) -> Exchange<T> {
        Exchange { next_slot: transport.elapsed(), transport, limits, m_key, stopping, sent: 0 }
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

    /// Hands over answers as they come. Returns whether `take` broke off.
    pub fn ask_until(
        &mut self,
        requests: &[Request],
        mut take: impl FnMut(usize, Answer) -> ControlFlow<()>,
    ) -> io::Result<bool> {
        let (mut pending, mut next, mut is_over) = (Vec::<Pending>::new(), 0, false);
        loop {
            let is_stopping = self.stopping.load(Ordering::Relaxed);
            is_over |= is_stopping;
            if !is_over && requests.get(next).is_some_and(|request| pending.len() < self.window(request.class())) {
                pending.push(Pending { transaction: self.send(&requests[next])?, index: next, tries: 1 });
                next += 1;
                continue;
            }
            // What is in flight is always awaited, so that the next call starts with an empty window.
            if pending.is_empty() {
                return if is_stopping { Err(io::ErrorKind::Interrupted.into()) } else { Ok(is_over) };
            }
            for (done, answer) in self.receive(&mut pending)? {
                match answer {
                    _ if is_over => {}
                    Err(Failure::Unanswered) if done.tries < TRIES => {
                        let transaction = self.send(&requests[done.index])?;
                        pending.push(Pending { transaction, tries: done.tries + 1, ..done });
                    }
                    answer => is_over = take(done.index, answer).is_break(),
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
        let datagram = request.encode(self.sent as u32, self.m_key);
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
