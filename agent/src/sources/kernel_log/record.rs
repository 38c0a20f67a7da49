//! One line of `/dev/kmsg`, and its time.

use fabricwatch_core::model::Millis;

/// How fast the log's clock can drift from the monotonic one, which NTP steers by up to 500 ppm.
const MILLIS_PER_MILLI_OF_DRIFT: Millis = 2000;

#[derive(Debug, PartialEq, Eq)]
pub struct Record<'a> {
    pub number: u64,
    /// The record's time on the log's own clock.
    pub stamp: Millis,
    /// Programs can write to the log too.
    pub is_from_kernel: bool,
    pub text: &'a str,
}

impl Record<'_> {
    /// `None` for the `KEY=value` lines that follow a record.
    pub fn parse(line: &str) -> Option<Record<'_>> {
        let (header, text) = line.split_once(';')?;
        let mut fields = header.split(',').map(|field| field.parse::<u64>().ok());
        let (priority, number, micros) = (fields.next()??, fields.next()??, fields.next()??);
        Some(Record { number, stamp: (micros / 1000) as Millis, is_from_kernel: priority < 8, text: text.trim_end() })
    }
}

/// How far the log's clock is behind the monotonic one. Nothing steers it, so after weeks that is seconds.
#[derive(Clone, Copy, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Lag {
    millis: Millis,
    measured_at: Millis,
}

impl Lag {
    /// Updates the lag from a record that was waited for. If it is later than drift can explain, the reader was
    /// delayed.
    pub fn measure(&mut self, stamp: Millis, arrived: Millis) {
        let most = self.millis + (arrived - self.measured_at) / MILLIS_PER_MILLI_OF_DRIFT;
        if arrived - stamp <= most || most > self.millis {
            *self = Lag { millis: most.min(arrived - stamp), measured_at: arrived };
        }
    }

    pub fn uptime_of(self, stamp: Millis) -> Millis {
        stamp + self.millis
    }
}

#[cfg(test)]
mod tests {
    use fabricwatch_core::model::{DAY, SECOND};

    use super::*;

    #[test]
    fn a_record_is_distinguished_from_its_details_and_from_a_programs() {
        let record = Record::parse("3,812,5140900,-,caller=T12;mlx5_core 0000:3b:00.0: a; b\n").unwrap();
        assert_eq!(
            record,
            Record { number: 812, stamp: 5140, is_from_kernel: true, text: "mlx5_core 0000:3b:00.0: a; b" }
        );
        assert!(!Record::parse("11,813,5140901,-;NVRM: Xid").unwrap().is_from_kernel);
        assert_eq!([" DEVICE=+pci:0000:3b:00.0;x", "3,1;short", ""].map(Record::parse), [None, None, None]);
    }

    #[test]
    fn drift_is_corrected_and_a_reader_that_was_held_up_is_not_believed() {
        let mut lag = Lag::default();
        lag.measure(30 * DAY - 40 * SECOND, 30 * DAY);
        assert_eq!(lag.uptime_of(30 * DAY - 40 * SECOND), 30 * DAY);
        lag.measure(30 * DAY - 39 * SECOND, 30 * DAY + 20 * SECOND);
        assert_eq!(lag.uptime_of(30 * DAY - 39 * SECOND), 30 * DAY + SECOND + 10);
        lag.measure(60 * DAY + 5 * SECOND, 60 * DAY);
        assert_eq!(lag.uptime_of(60 * DAY + 5 * SECOND), 60 * DAY);
    }
}
