use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use fabricwatch_core::links::{Fabric, Thresholds, health};
use fabricwatch_core::model::{HOUR, Health, HostInfo, MINUTE, Millis, SECOND, SourceState, Time};
use fabricwatch_core::telemetry::{Generation, Observations, PortId};
use fabricwatch_core::topology::Cabling;
use fabricwatch_core::wire::Batch;

use super::source::UfmSource;
use crate::sources::Source;

const INTERVAL: Millis = 30 * SECOND;
const FAST: usize = 0;
const SLOW: usize = 1;

/// Two endpoints on loopback, the source that polls them, and what a server makes of its batches.
struct Site {
    /// Each endpoint's status and body.
    answers: Arc<Mutex<[(u16, String); 2]>>,
    source: UfmSource,
    now: Time,
    cabling: Cabling,
    seen: Observations,
    flows: Generation,
}

impl Site {
    fn polling(endpoints: &[usize]) -> Site {
        let (listener, answers) =
            (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<Mutex<[(u16, String); 2]>>::default());
        let (address, served) = (listener.local_addr().unwrap(), Arc::clone(&answers));
        std::thread::spawn(move || {
            for mut stream in listener.incoming().map(Result::unwrap) {
                let lines = BufReader::new(&stream).lines().map(Result::unwrap);
                let request: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
                let (status, body) = served.lock().unwrap()[usize::from(request[0].contains("/1 "))].clone();
                write!(
                    stream,
                    "HTTP/1.1 {status} X\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}",
                    body.len()
                )
                .unwrap();
            }
        });
        let urls = endpoints.iter().map(|index| format!("http://{address}/{index}").parse().unwrap()).collect();
        let source = UfmSource::new(urls, Duration::from_millis(INTERVAL as u64));
        let (cabling, seen, flows) = Default::default();
        let mut site = Site { answers, source, now: Time(1_800_000_000_000), cabling, seen, flows };
        site.sample_counters(0, 0);
        site.sample_quality(0);
        site
    }

    /// In Prometheus text. The 64-bit count of symbol errors stays at zero.
    fn sample_counters(&mut self, symbol_errors: u64, words: u64) {
        let mut text = String::new();
        for (name, value) in
            [("SymbolErrorCounter", symbol_errors), ("SymbolErrorCounterExtended", 0), ("PortXmitDataExtended", words)]
        {
            text += &format!("{name}{{node_guid=\"a0\",port_guid=\"a1\",port_num=\"1\"}} {value} {}\n", self.now.0);
            text += &format!("{name}{{node_guid=\"b0\",port_guid=\"b0\",port_num=\"9\"}} 0 {}\n", self.now.0);
        }
        self.answers.lock().unwrap()[FAST] = (200, text);
    }

    fn sample_quality(&mut self, raw_errors: u64) {
        let micros = self.now.0 * 1000;
        let text = format!(
            "timestamp,Node_GUID,port_guid,Port_Number,node_description,logical_state,Link_speed_active,Link_width_active,\
             link_partner_node_guid,link_partner_port_num,Symbol_Errors,Raw_Errors_Lane_0,Total_Raw_BER,Cable_SN\n\
             {micros},0xa0,0xa1,1,n1 mlx5_0,Active,NDR,4x,0xb0,9,0,{raw_errors},1E-9,SN1\n\
             {micros},0xb0,0xb0,9,leaf1,Active,NDR,4x,0xa0,1,0,0,1E-9,SN2\n"
        );
        self.answers.lock().unwrap()[SLOW] = (200, text);
    }

    fn poll(&mut self) -> Batch {
        let info = HostInfo { sweeps: true, interval_ms: INTERVAL, ..HostInfo::default() };
        let mut batch = Batch { host: Some(info), ..Batch::default() };
        self.source.poll_into(&mut batch, false, self.now);
        if let Some(discovery) = &batch.discovery {
            self.cabling = self.cabling.updated(discovery.cables_after(&self.cabling, self.now), false, self.now);
        }
        self.seen.add_batch("ufm@head", &batch);
        self.flows.add_batch("ufm@head", &batch, &self.seen);
        self.now = self.now + INTERVAL;
        batch
    }

    fn rises(&mut self) -> Vec<(&'static str, u64)> {
        let batch = self.poll();
        let changes = batch.ports.iter().filter(|port| port.port == 1).flat_map(|port| port.changes.iter());
        changes.map(|(counter, change)| (counter.name(), counter.rise(*change))).collect()
    }

    fn health(&self) -> (Health, SourceState) {
        let [link] = &Fabric::build(&self.cabling, &self.seen, self.now).links[..] else { panic!("one link") };
        assert_eq!(link.name(), "n1 mlx5_0:1 ↔ leaf1 port 9");
        (health(link, &self.seen, self.now, &Thresholds::default()).health, self.source.status().state)
    }
}

#[test]
fn both_endpoints_give_one_link_with_its_errors_and_fec_counts() {
    let mut site = Site::polling(&[SLOW, FAST]);
    site.poll();
    assert_eq!(site.health(), (Health::Ok, SourceState::Working));
    site.sample_counters(500, 0);
    assert_eq!(site.rises(), [("symbol_error", 500)]);
    site.sample_counters(500, 0);
    site.sample_quality(70);
    let bits = 60 * 425_000_000_000;
    assert_eq!(site.rises(), [("phy_corrected_bits", 70), ("phy_raw_errors_lane0", 70), ("phy_received_bits", bits)]);
    assert_eq!(site.health().0, Health::Degraded);
}

#[test]
fn a_repeated_sample_is_not_idle_time_and_soon_is_no_health() {
    let mut site = Site::polling(&[FAST, SLOW]);
    for minute in 0..4 {
        site.sample_counters(0, minute * 1500);
        site.sample_quality(0);
        site.poll();
        let repeat = site.poll();
        assert!(repeat.ports.is_empty() && repeat.thinned);
    }
    let port = PortId::of("ufm@head", "0x00000000000000a1", 1);
    let minutes = site.flows.flows.values().map(|minute| (minute[&port].sent_bytes, minute[&port].watched_ms));
    assert_eq!(Vec::from_iter(minutes), [(6000, 60_000); 3]);
    assert_eq!(site.health(), (Health::Ok, SourceState::Working));
    (0..6).for_each(|_| _ = site.poll());
    assert_eq!(site.health(), (Health::Unobserved, SourceState::Failing));
    assert!(site.source.status().reason.unwrap().contains("no new sample for over 3 min"));
}

#[test]
fn a_first_sample_that_is_old_counts_only_once_a_newer_one_follows() {
    let mut site = Site::polling(&[SLOW]);
    site.now = site.now + HOUR;
    assert!(site.poll().ports.is_empty() && site.source.status().state == SourceState::Failing);
    site.now = site.now - HOUR;
    site.sample_quality(0);
    site.now = site.now + HOUR;
    site.poll();
    assert_eq!(site.health(), (Health::Ok, SourceState::Working));
}

#[test]
fn a_failing_endpoint_is_a_gap_whose_errors_are_reported_afterwards() {
    for (failure, reason) in [((503, ""), "503"), ((200, ""), "no port"), ((200, "<html>"), "web page")] {
        let mut site = Site::polling(&[FAST, SLOW]);
        site.sample_counters(900, 0);
        site.poll();
        site.answers.lock().unwrap()[FAST] = (failure.0, failure.1.into());
        assert_eq!(site.rises(), [], "the slow endpoint's count does not stand in");
        assert_eq!(site.health(), (Health::Unobserved, SourceState::Partial));
        assert!(site.source.status().reason.unwrap().contains(reason));
        site.sample_counters(903, 0);
        assert_eq!(site.rises(), [("symbol_error", 3)]);
    }
}

#[test]
fn a_module_is_sent_every_ten_minutes_without_the_rates_that_counts_give() {
    let mut site = Site::polling(&[SLOW]);
    let mut sent = Vec::new();
    for _ in 0..50 {
        site.sample_quality(0);
        let batch = site.poll();
        sent.extend(
            batch.measurements.into_iter().filter(|it| it.name.port == 1).map(|it| (batch.time, it.measurement)),
        );
    }
    assert_eq!(Vec::from_iter(sent.iter().map(|(time, _)| (*time - sent[0].0) / MINUTE)), [0, 10, 20]);
    assert_eq!((sent[0].1.module.as_ref().unwrap().serial.as_str(), sent[0].1.ber.raw), ("SN1", None));
}
