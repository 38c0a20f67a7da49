//! Agents' uploads, one a line: checked, moved to the server's clock, applied, and judged.

#![no_main]

use fabricwatch_core::links::Fabric;
use fabricwatch_core::logs::{Place, Reader};
use fabricwatch_core::model::{MINUTE, SECOND};
use fabricwatch_core::telemetry::{Flow, Observations, PortFlows, PortId};
use fabricwatch_core::wire::{Batch, Upload, check};
use fabricwatch_fuzz::site::{self, NOW};

fabricwatch_fuzz::target!(take);

fn take(bytes: &[u8]) {
    let uploads = bytes.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice::<Upload>(line).ok());
    let (mut seen, mut reader, mut job) = (Observations::default(), Reader::default(), site::failed_job());
    let ((mut cabling, mut routes), mut flows) = (site::SMALL.clone(), PortFlows::default());
    for upload in uploads.filter(|upload| check::check(upload).is_ok()) {
        for mut batch in upload.batches {
            batch.shift((NOW - upload.sent).min((NOW + 2 * SECOND) - batch.time));
            // The journal holds it as JSON.
            serde_json::from_slice::<Batch>(&serde_json::to_vec(&batch).expect("written")).expect("read back");
            seen.add_batch(&upload.host, &batch);
            for reading in &batch.ports {
                let span = batch.span_of(reading);
                let flow = Flow::from_changes(&reading.changes, span.length());
                assert!(flow.share(span.to - span.to.floor(MINUTE), span.length()).sent_bytes <= flow.sent_bytes);
                flows.extend([(PortId::of(&upload.host, &reading.device, reading.port), span, flow)]);
            }
            if let Some(found) = &batch.discovery {
                cabling = cabling.updated(found.cables_after(&cabling, batch.time), false, batch.time);
                routes = routes.updated(&found.routes, batch.time).into();
            }
            for piece in batch.output.iter().flat_map(|output| &output.excerpts) {
                reader.start(Place { file: String::new(), line: piece.lines_before + 1 });
                reader.feed(&piece.text);
            }
            job = batch.jobs.pop().map(|report| report.run).filter(|run| run.nodes.len() < 100).unwrap_or(job);
        }
    }
    if seen.reporters.is_empty() {
        return;
    }
    let fabric = Fabric::build(&cabling, &seen, NOW).with_routes(routes, None);
    site::survey(&fabric, &seen);
    site::diagnose(&fabric, &seen, &flows, &job, &reader.finish());
    seen.forget_before(NOW);
}
