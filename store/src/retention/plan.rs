//! Computes how far back each kind of data is kept.

use fabricwatch_core::model::{DAY, HOUR, Millis, Time};

use super::settings::{RetentionSettings, SHORTEST_AGE};

/// The size limit deletes nothing newer than this, except traffic that is finer than an hour.
const SHORTEST_HISTORY: Millis = DAY;

/// A diagnosis compares a failure with the jobs of the two weeks before it.
const COMPARED_JOBS: Millis = 15 * DAY;

/// The time from which each kind of data is complete. Each of the first four is at least as late as the next.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Horizons {
    pub minutes: Time,
    pub ten_minutes: Time,
    pub readings: Time,
    pub diagnoses: Time,
    /// The output of jobs that succeeded with no fault found. Only the size limit moves this and the next.
    pub successful_logs: Time,
    pub successful_jobs: Time,
}

impl Horizons {
    /// Advances the horizons to the configured ages. They never move back, since the earlier data is gone.
    pub fn aged(self, settings: &RetentionSettings, now: Time) -> Horizons {
        let minutes = settings.minutes.0.min(settings.readings.0);
        self.at_least(Horizons {
            minutes: now - minutes,
            ten_minutes: now - 2 * minutes,
            readings: now - settings.readings.0,
            diagnoses: now - settings.diagnoses.0.max(settings.readings.0),
            ..self
        })
    }

    /// Advances the horizons one step, deleting the least valuable data first. `None` if nothing more may be deleted.
    /// `oldest` is the time of the earliest stored data.
    pub fn shrunk_one_step(self, oldest: Time, now: Time) -> Option<Horizons> {
        let step = |horizon: Time, shortest: Millis| {
            let from = horizon.max(oldest);
            (from + ((now - from) / 8).max(HOUR)).min(now - shortest)
        };
        let readings = step(self.readings, SHORTEST_HISTORY);
        // Diagnoses stay four times as long as the readings, as they do by default.
        let diagnoses = now - 4 * (now - readings);
        let steps = [
            Horizons { successful_logs: step(self.successful_logs, SHORTEST_HISTORY), ..self },
            Horizons { minutes: step(self.minutes, SHORTEST_AGE), ..self },
            Horizons { ten_minutes: step(self.ten_minutes, SHORTEST_AGE), ..self },
            Horizons { successful_jobs: step(self.successful_jobs, COMPARED_JOBS), ..self },
            Horizons { readings, diagnoses, ..self },
        ];
        steps.into_iter().map(|step| self.at_least(step)).find(|step| *step != self)
    }

    /// Takes the later of each horizon, rounded to a whole hour so that no row of finer traffic is split.
    fn at_least(self, other: Horizons) -> Horizons {
        let later = |held: Time, wanted: Time| held.max(wanted.floor(HOUR));
        let readings = later(self.readings, other.readings);
        let ten_minutes = later(self.ten_minutes, other.ten_minutes).max(readings);
        let minutes = later(self.minutes, other.minutes).max(ten_minutes);
        Horizons {
            minutes,
            ten_minutes,
            readings,
            diagnoses: later(self.diagnoses, other.diagnoses),
            successful_logs: later(self.successful_logs, other.successful_logs),
            successful_jobs: later(self.successful_jobs, other.successful_jobs),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: Time = Time(20_000 * DAY);

    fn days(horizons: Horizons) -> [f64; 4] {
        let Horizons { minutes, ten_minutes, readings, diagnoses, .. } = horizons;
        [minutes, ten_minutes, readings, diagnoses].map(|since| (NOW - since) as f64 / DAY as f64)
    }

    fn aged(settings: &str) -> Horizons {
        Horizons::default().aged(&toml::from_str(settings).unwrap(), NOW)
    }

    #[test]
    fn finer_data_never_outlives_coarser() {
        assert_eq!(days(aged("")), [14.0, 28.0, 180.0, 730.0]);
        assert_eq!(days(aged("readings = '7d'")), [7.0, 7.0, 7.0, 730.0]);
        assert_eq!(days(aged("readings = '1000d'\nminutes = '12h'")), [0.5, 1.0, 1000.0, 1000.0]);
    }

    #[test]
    fn the_cap_takes_what_successful_jobs_left_before_any_error() {
        let steps = std::iter::successors(Some(aged("")), |horizons| horizons.shrunk_one_step(NOW - 60 * DAY, NOW));
        let last = steps.take_while(|step| step.readings == aged("").readings).last().unwrap();
        assert_eq!([NOW - last.successful_logs, NOW - last.successful_jobs], [DAY, COMPARED_JOBS]);
    }

    #[test]
    fn a_longer_age_does_not_claim_what_is_gone() {
        assert_eq!(days(aged("readings = '7d'").aged(&RetentionSettings::default(), NOW))[2], 7.0);
    }

    #[test]
    fn the_cap_takes_fine_traffic_first_and_leaves_the_last_day() {
        let steps = std::iter::successors(Some(aged("")), |horizons| horizons.shrunk_one_step(NOW - 60 * DAY, NOW));
        let steps: Vec<_> = steps.take(200).map(days).collect();
        assert_eq!(steps.iter().rfind(|step| step[2] == 180.0), Some(&[0.125, 0.125, 180.0, 730.0]));
        assert_eq!(steps.last(), Some(&[0.125, 0.125, 1.0, 4.0]));
        assert!(steps.len() < 200);
    }
}
