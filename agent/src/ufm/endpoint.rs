//! One of UFM's endpoints. It goes on serving its last sample after its collector has stopped, so each port's age is kept.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use anyhow::ensure;
use fabricwatch_core::model::{Counter, MINUTE, Millis, Time, describe_duration};
use fabricwatch_core::ufm::{self, PortSample, Socket};
use ureq::http::Uri;

const MOST_BYTES: u64 = 512 << 20;
/// Assumed until two samples have been seen. It is the default of the slower endpoint.
const USUAL_PERIOD: Millis = 5 * MINUTE;
const LONGEST_PERIOD: Millis = 20 * MINUTE;
/// A port is no longer watched once it has missed this many samples.
const PERIODS_OF_PATIENCE: Millis = 3;

pub struct Port {
    pub sample: PortSample,
    /// Differs for each sample: its time, or else a hash of the whole answer.
    stamp: u64,
    /// When that sample was first seen. `None` if it was already old then.
    seen: Option<Time>,
}

pub struct Endpoint {
    pub url: Uri,
    http: ureq::Agent,
    interval: Millis,
    /// Kept through a failure, so that the same sample is not new afterwards.
    ports: BTreeMap<Socket, Port>,
    /// Every counter that it has given, with whether it has given both widths.
    pub counters: BTreeMap<Counter, bool>,
    error: Option<String>,
    polled: Time,
    /// When it last had a new sample, and the times between the last three.
    renewed: Option<Time>,
    periods: [Option<Millis>; 2],
    /// Whether the last poll brought a new sample.
    pub is_renewed: bool,
}

impl Endpoint {
    pub fn new(url: Uri, interval: Duration) -> Endpoint {
        let config = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .proxy(None)
            .max_redirects(0)
            .user_agent(concat!("fabricwatch-agent/", env!("CARGO_PKG_VERSION")))
            .timeout_connect(Some(Duration::from_secs(5)))
            .timeout_global(Some(Duration::from_secs(25)));
        let (ports, counters, error, polled, renewed, periods, is_renewed) = Default::default();
        let (http, interval) = (config.build().into(), interval.as_millis() as Millis);
        Endpoint { url, http, interval, ports, counters, error, polled, renewed, periods, is_renewed }
    }

    pub fn poll(&mut self, now: Time) {
        (self.polled, self.is_renewed) = (now, false);
        self.error = self.fetch().and_then(|text| self.take(&text, now)).err().map(|error| format!("{error:#}"));
    }

    fn fetch(&self) -> anyhow::Result<String> {
        let mut response = self.http.get(&self.url).call()?;
        ensure!(response.status().is_success(), "it answered {}", response.status());
        Ok(String::from_utf8_lossy(&response.body_mut().with_config().limit(MOST_BYTES).read_to_vec()?).into_owned())
    }

    fn take(&mut self, text: &str, now: Time) -> anyhow::Result<()> {
        let (samples, mut hasher) = (ufm::parse(text)?, DefaultHasher::new());
        text.hash(&mut hasher);
        let (before, mut has_advanced) = (std::mem::take(&mut self.ports), false);
        for sample in samples {
            let stamp = sample.time.map_or(hasher.finish(), |time| time.0.cast_unsigned());
            // UFM's clock may be off, so it decides only until a second sample shows that the collector runs.
            let is_recent = sample.time.is_none_or(|time| now - time <= PERIODS_OF_PATIENCE * USUAL_PERIOD);
            let seen = match before.get(&sample.socket) {
                Some(known) if known.stamp == stamp => known.seen,
                known => {
                    let seen = (known.is_some() || is_recent).then_some(now);
                    has_advanced |= known.is_some();
                    self.is_renewed |= seen.is_some();
                    seen
                }
            };
            for (counter, _) in sample.counters.iter().chain(sample.wide.iter()) {
                let has_both = sample.counters.get(counter).is_some() && sample.wide.get(counter).is_some();
                *self.counters.entry(counter).or_default() |= has_both;
            }
            self.ports.insert(sample.socket, Port { sample, stamp, seen });
        }
        // The first sample was made before it was first seen, so the time until the second is no period.
        if has_advanced {
            self.periods = [self.renewed.replace(now).map(|last| now - last), self.periods[0]];
        }
        Ok(())
    }

    /// The longer of the last two times between samples, since one sample can be seen in two parts.
    fn patience(&self) -> Millis {
        let period = self.periods[0].zip(self.periods[1]).map_or(USUAL_PERIOD, |(last, before)| last.max(before));
        PERIODS_OF_PATIENCE * period.min(LONGEST_PERIOD).max(self.interval)
    }

    fn is_current(&self, port: &Port) -> bool {
        self.error.is_none() && port.seen.is_some_and(|seen| self.polled - seen <= self.patience())
    }

    pub fn current(&self) -> impl Iterator<Item = &PortSample> {
        self.ports.values().filter(|port| self.is_current(port)).map(|port| &port.sample)
    }

    pub fn sockets(&self) -> BTreeSet<Socket> {
        self.current().map(|port| port.socket).collect()
    }

    pub fn has_link_quality(&self) -> bool {
        self.counters.keys().any(|counter| counter.signal().is_of_fec())
    }

    /// Why it gives fewer ports than it should.
    pub fn shortfall(&self) -> Option<String> {
        let why = match (&self.error, self.current().count()) {
            (Some(error), _) => error.clone(),
            (None, 0) => format!("it has had no new sample for over {}", describe_duration(self.patience())),
            (None, current) if current < self.ports.len() => {
                format!("{} ports have no new sample", self.ports.len() - current)
            }
            _ => return None,
        };
        Some(format!("{}: {why:.300}", self.url))
    }
}
