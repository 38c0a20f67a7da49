//! The threads that read one switch. Each switch has its own, so one that is slow or silent delays no other.

use std::collections::BTreeMap;
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use fabricwatch_core::model::{MINUTE, Millis, Time};
use fabricwatch_core::physical::Module;

use super::gnmi::Subscription;
use super::reading::Reading;
use super::snmp::{self, Poller, Session};
use crate::clock::Clock;

/// A module's sensors are many, and change slowly.
pub const MODULE_INTERVAL: Millis = 10 * MINUTE;
const LONGEST_RECONNECTION_DELAY: Duration = Duration::from_secs(300);
/// A poll is meant to end this long before its batch is made.
const MARGIN: Duration = Duration::from_millis(300);

pub struct Feeds {
    /// The switch as the user named it.
    pub address: String,
    session: Option<Session>,
    polls: Option<(mpsc::Sender<Instant>, mpsc::Receiver<Polled>)>,
    subscription: Option<Arc<Subscription>>,
}

enum Polled {
    Ports(Result<Reading, String>),
    Modules(BTreeMap<String, Module>),
}

/// What has come from a switch since it was last asked.
#[derive(Default)]
pub struct News {
    /// From SNMP, or from gNMI if the switch is not polled.
    pub main: Option<Result<Reading, String>>,
    /// From gNMI, if it is.
    pub extra: Option<Result<Reading, String>>,
    pub modules: Option<BTreeMap<String, Module>>,
}

impl Feeds {
    /// A switch that is named for both protocols is one switch.
    pub fn pair(sessions: Vec<Session>, subscriptions: Vec<Subscription>) -> Vec<Feeds> {
        let polled = |session: Session| Feeds {
            address: session.target.to_string(),
            session: Some(session),
            polls: None,
            subscription: None,
        };
        let mut all = Vec::from_iter(sessions.into_iter().map(polled));
        for subscription in subscriptions.into_iter().map(Arc::new) {
            let mut same = all
                .iter_mut()
                .filter(|it| it.session.as_ref().is_some_and(|it| it.target.host == subscription.target.host));
            match (same.next(), same.next()) {
                (Some(only), None) if only.subscription.is_none() => only.subscription = Some(subscription),
                _ => all.push(Feeds {
                    address: subscription.target.authority(),
                    session: None,
                    polls: None,
                    subscription: Some(subscription),
                }),
            }
        }
        all
    }

    /// Begins the first poll at once.
    pub fn start(&mut self, clock: Clock, interval: Duration) -> std::io::Result<()> {
        if let Some(session) = self.session.take() {
            let ((deadline, deadlines), (result, results)) = (mpsc::channel(), mpsc::channel());
            thread::Builder::new().name("snmp".into()).spawn(move || poll(session, clock, &deadlines, &result))?;
            self.polls = Some((deadline, results));
        }
        if let Some(subscription) = self.subscription.clone() {
            thread::Builder::new().name("gnmi".into()).spawn(move || follow(&subscription, clock, interval))?;
        }
        Ok(())
    }

    /// Asks for one more poll, which is to end by then.
    pub fn poll_by(&self, deadline: Instant) {
        self.polls.iter().for_each(|(deadlines, _)| _ = deadlines.send(deadline));
    }

    pub fn collect(&self, now: Time, news: &mut News) {
        let subscribed = self.subscription.as_ref().and_then(|subscription| subscription.reading(now));
        let Some((_, results)) = &self.polls else { return news.main = subscribed };
        news.extra = subscribed;
        for polled in results.try_iter() {
            match polled {
                Polled::Ports(outcome) => news.main = Some(outcome),
                Polled::Modules(modules) => news.modules = Some(modules),
            }
        }
    }

    /// Waits until each protocol has given its first outcome, or until `deadline`.
    pub fn collect_first(&self, clock: Clock, deadline: Instant) -> News {
        let mut news = News::default();
        loop {
            self.collect(clock.now(), &mut news);
            let awaits_extra = self.polls.is_some() && self.subscription.is_some() && news.extra.is_none();
            if news.main.is_some() && !awaits_extra || Instant::now() >= deadline {
                return news;
            }
            thread::sleep(Duration::from_millis(50));
        }
    }

    /// Waits for the modules, which follow the first poll that succeeds.
    pub fn collect_modules(&self, deadline: Instant, news: &mut News) {
        let results = self.polls.iter().filter(|_| news.modules.is_none() && matches!(news.main, Some(Ok(_))));
        if let Some(Ok(Polled::Modules(modules))) =
            results.map(|(_, it)| it.recv_timeout(deadline.saturating_duration_since(Instant::now()))).next()
        {
            news.modules = Some(modules);
        }
    }
}

fn poll(mut session: Session, clock: Clock, deadlines: &mpsc::Receiver<Instant>, results: &mpsc::Sender<Polled>) {
    let (mut poller, mut modules_read) = (Poller::default(), None);
    loop {
        let began = Instant::now();
        let outcome = poller.poll(&mut session, &|| clock.now()).map_err(|error| format!("{error:#}"));
        let (took, is_due) =
            (began.elapsed(), modules_read.is_none_or(|read: Time| clock.now() - read >= MODULE_INTERVAL));
        let ports =
            outcome.as_ref().ok().filter(|_| is_due).map(|reading| Vec::from_iter(reading.ports.keys().cloned()));
        _ = results.send(Polled::Ports(outcome));
        if let Some(ports) = ports {
            modules_read = Some(clock.now());
            match snmp::read_modules(&mut session, &ports) {
                Ok(modules) => _ = results.send(Polled::Modules(modules)),
                Err(error) => tracing::warn!("cannot read the modules of {}: {error:#}", session.target),
            }
        }
        let Ok(next) = deadlines.recv() else { return };
        let deadline = deadlines.try_iter().last().unwrap_or(next);
        thread::sleep(deadline.saturating_duration_since(Instant::now() + 2 * took + MARGIN));
    }
}

/// The delay grows, since a switch may lock a user out who keeps giving a wrong password.
fn follow(subscription: &Subscription, clock: Clock, interval: Duration) {
    let mut delay = interval;
    loop {
        let began = Instant::now();
        subscription.follow(&|| clock.now());
        let has_lasted = began.elapsed() > LONGEST_RECONNECTION_DELAY;
        delay = if has_lasted { interval } else { 2 * delay }.min(LONGEST_RECONNECTION_DELAY);
        thread::sleep(delay / 2);
    }
}
