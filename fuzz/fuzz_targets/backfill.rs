//! The series of a Prometheus's answer, and the history that they become.

#![no_main]

use fabricwatch_core::backfill::Covered;
use fabricwatch_core::backfill::prometheus::{self, Exporter, Histories, Series};
use fabricwatch_core::model::{Span, Spans, Time};

fabricwatch_fuzz::target!(check);

fn check(bytes: &[u8]) {
    let Ok(series) = serde_json::from_slice::<Vec<Series>>(bytes) else { return };
    prometheus::cables(&series.iter().map(|it| it.metric.clone()).collect::<Vec<_>>());
    let allowed = Span::new(Time(0), Time(1 << 50));
    for exporter in Exporter::ALL {
        for history in Histories::default().add(exporter, &series, |labels| labels.get("instance").cloned()) {
            history.check().unwrap();
            let first = history.batches(&Covered { own: Spans::default(), live: Spans::default(), allowed });
            let own = first.batches.iter().filter_map(|batch| batch.coverage()).collect();
            assert_eq!(history.batches(&Covered { own, live: Spans::default(), allowed }).added, 0);
        }
    }
}
