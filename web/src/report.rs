//! What failures cost.

use askama::Template;
use fabricwatch_core::cost::{Loss, OverruledJob, Overrulings, Report, Week};
use fabricwatch_core::model::Verdict;

use crate::frame::encoded;
use crate::{Frame, Range, words};

#[derive(Template)]
#[template(path = "report.html")]
pub struct ReportPage {
    pub frame: Frame,
    pub range: Range,
    pub report: Report,
}

/// Jobs, node-hours and GPU-hours, as people read them. A loss that is not zero never shows as 0.
pub fn loss_figures(lost: &Loss) -> [String; 3] {
    let at_least = if lost.jobs_with_gpus < lost.jobs && lost.gpu_hours >= 0.1 { "≥ " } else { "" };
    let hours = |hours: f64| match hours {
        ..=0.0 => "0".into(),
        ..0.1 => "< 0.1".into(),
        ..100.0 => format!("{hours:.1}"),
        _ => words::grouped(hours.round() as u64),
    };
    [
        words::grouped(lost.jobs),
        hours(lost.node_hours),
        lost.known_gpu_hours().map_or("not known".into(), |known| format!("{at_least}{}", hours(known))),
    ]
}

impl ReportPage {
    fn total(&self) -> Loss {
        Loss::sum(self.report.lost.values().chain([&self.report.not_judged]))
    }

    fn csv_url(&self) -> String {
        self.frame.url("/report.csv", &[])
    }

    fn jobs_url(&self, verdict: &Verdict) -> String {
        self.frame.url("/jobs", &[("verdict", verdict.as_str())])
    }

    fn node_hours(&self, week: &Week, verdict: &Verdict) -> String {
        let [_, hours, _] = loss_figures(&week.lost.get(verdict.as_str()).copied().unwrap_or_default());
        hours
    }

    /// Each verdict's part of the week's bar: its class, start and width, in percent of the costliest week.
    fn bar(&self, week: &Week) -> Vec<(&'static str, String, String)> {
        let most = self
            .report
            .weeks
            .iter()
            .map(|week| Loss::sum(week.lost.values()).node_hours)
            .fold(f64::MIN_POSITIVE, f64::max);
        let mut start = 0.0;
        let part = |verdict: Verdict| {
            let width = 100.0 * week.lost.get(verdict.as_str())?.node_hours / most;
            start += width;
            Some((verdict.as_str(), format!("{:.2}%", start - width), format!("{width:.2}%")))
        };
        Verdict::ALL.into_iter().filter_map(part).collect()
    }

    fn overrulings(&self) -> Vec<(Verdict, Overrulings)> {
        Verdict::ALL.into_iter().filter_map(|it| Some((it, *self.report.overruled.get(it.as_str())?))).collect()
    }

    fn job_url(&self, job: &OverruledJob) -> String {
        self.frame.attempt_url(&job.id, &job.cluster, job.attempt)
    }

    fn bug_report_url(&self, job: &OverruledJob) -> String {
        let query = crate::frame::job_query(&job.cluster, job.attempt);
        format!("{}/api/v1/jobs/{}/bug-report{query}", self.frame.base, encoded(&job.id))
    }
}
