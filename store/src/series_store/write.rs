//! Remote write 1.0.

use fabricwatch_core::model::MINUTE;
use std::time::Duration;

use fabricwatch_core::model::Time;
use fabricwatch_core::telemetry::{Observations, PortId, counter_samples};
use fabricwatch_core::wire::Batch;
use prost::Message;
use reqwest::StatusCode;

use super::{CLOCK, COUNTERS, GAUGES, Refusal, SeriesStore};
use crate::Result;

const TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Message)]
struct WriteRequest {
    /// A list on the wire, to which each encoding adds one.
    #[prost(message, required, tag = 1)]
    series: Series,
}

#[derive(Message)]
struct Series {
    /// Sorted by name.
    #[prost(message, repeated, tag = 1)]
    labels: Vec<Label>,
    #[prost(message, repeated, tag = 2)]
    samples: Vec<Sample>,
}

#[derive(Message)]
struct Label {
    #[prost(string, tag = 1)]
    name: String,
    #[prost(string, tag = 2)]
    value: String,
}

#[derive(Message)]
struct Sample {
    #[prost(double, tag = 1)]
    value: f64,
    #[prost(int64, tag = 2)]
    timestamp: i64,
}

/// Encodes one reporter's series, reusing its strings.
struct Encoder {
    request: WriteRequest,
    port: Option<PortId>,
    shift: i64,
    encoded: Vec<u8>,
}

impl Encoder {
    fn new(store: &SeriesStore, metric: &str, host: &str, simulated: bool) -> Encoder {
        let labels =
            [("__name__", metric), ("device", ""), ("host", host), ("name", ""), ("port", ""), ("port_id", "")];
        let labels =
            labels.into_iter().chain(simulated.then_some(("simulated", "true"))).chain([("site", &*store.site)]);
        let labels = labels.map(|(name, value)| Label { name: name.into(), value: value.into() }).collect();
        let request = WriteRequest { series: Series { labels, samples: Vec::new() } };
        Encoder { request, port: None, shift: store.address.shift(), encoded: Vec::new() }
    }

    fn add(&mut self, (id, device, port): (PortId, &str, u32), name: &str, samples: impl Iterator<Item = (Time, f64)>) {
        let Series { labels, samples: held } = &mut self.request.series;
        let [_, device_label, _, name_label, port_label, id_label, ..] = &mut labels[..] else {
            unreachable!("set by new")
        };
        if self.port.replace(id) != Some(id) {
            (device_label.value, port_label.value, id_label.value) =
                (device.into(), port.to_string(), format!("{:016x}", id.0));
        }
        name.clone_into(&mut name_label.value);
        held.clear();
        held.extend(samples.map(|(time, value)| Sample { value, timestamp: time.0 + self.shift }));
        self.request.encode(&mut self.encoded).expect("a vector grows");
    }
}

impl SeriesStore {
    /// Queues a batch's traffic and gauges. `seen` must know its ports.
    pub fn add(&self, host: &str, batch: &Batch, seen: &Observations, is_late: bool) {
        let simulated = seen.reporters.get(host).is_some_and(|reporter| reporter.simulated);
        let mut counters = Encoder::new(self, COUNTERS, host, simulated);
        counter_samples(host, batch, seen, |it| {
            if it.counter.is_none()
                && !is_late
                && let [.., (start, _), (end, _)] = it.samples
                && *start < *end
                && start.floor(MINUTE) == (*end - 1).floor(MINUTE)
            {
                self.probe.lock().get_or_insert((it.id, *start));
            }
            let samples = it.samples.iter().map(|(time, value)| (*time, *value as f64));
            counters.add((it.id, it.device, it.port), it.counter.map_or(CLOCK, |counter| counter.name()), samples);
        });
        self.queue.lock().add(&counters.encoded, is_late);
        if !batch.gauges.is_empty() {
            let mut gauges = Encoder::new(self, GAUGES, host, simulated);
            for (gauge, reading) in batch.known_gauges() {
                let id = PortId::of(host, &reading.device, reading.port);
                if seen.ports.contains_key(&id) {
                    gauges.add(
                        (id, &reading.device, reading.port),
                        gauge.name,
                        [(batch.time, reading.value)].into_iter(),
                    );
                }
            }
            self.queue.lock().add(&gauges.encoded, is_late);
        }
    }

    /// The bytes that wait to be sent, and how many requests were dropped or refused.
    pub fn unsent(&self) -> (usize, u64) {
        let queue = self.queue.lock();
        (queue.bytes, queue.lost)
    }

    /// Sends what has been queued. What the store may yet take stays queued.
    pub async fn send(&self) -> Result<()> {
        let _sending = self.sending.lock().await;
        let (waiting, mut outcome) = (self.queue.lock().close(), Ok(()));
        self.write_fault.lock().take_if(|_| waiting == 0);
        let url = self.address.write_url.clone().unwrap_or_else(|| self.address.below("api/v1/write"));
        for _ in 0..waiting {
            let Some(body) = self.queue.lock().take() else { break };
            let request =
                self.http.post(url.clone()).body(body.clone()).header("Content-Type", "application/x-protobuf");
            let request =
                request.header("Content-Encoding", "snappy").header("X-Prometheus-Remote-Write-Version", "0.1.0");
            let sent = self.ask(request, TIMEOUT).await;
            *self.write_fault.lock() = sent.as_ref().err().map(|error| error.root_cause().to_string());
            match sent {
                Ok(_) => {}
                Err(error) if is_for_good(&error) => {
                    self.queue.lock().lost += 1;
                    outcome = Err(error);
                }
                Err(error) => {
                    self.queue.lock().put_back(body);
                    self.probe.lock().take();
                    return Err(error);
                }
            }
        }
        outcome
    }
}

/// Whether the samples themselves were refused, as too old or out of order. A wrong password or path can be put right.
fn is_for_good(error: &anyhow::Error) -> bool {
    let final_answers = [
        StatusCode::BAD_REQUEST,
        StatusCode::CONFLICT,
        StatusCode::PAYLOAD_TOO_LARGE,
        StatusCode::UNPROCESSABLE_ENTITY,
    ];
    error.downcast_ref::<Refusal>().is_some_and(|refusal| final_answers.contains(&refusal.status))
}
