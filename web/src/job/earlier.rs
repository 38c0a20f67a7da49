//! What ended the earlier attempts of a requeued job.

use crate::{Frame, JobRow, words};

#[derive(Clone, Debug, Default)]
pub struct EarlierAttempts {
    /// Oldest first.
    pub rows: Vec<JobRow>,
    /// How many came before those.
    pub omitted: usize,
    /// The attempt shown has itself been followed by another.
    pub was_rerun: bool,
    /// The server's external URL, since a ticket is read outside the dashboard.
    pub external_url: String,
}

impl EarlierAttempts {
    pub(super) fn ticket_lines(&self) -> Vec<String> {
        let frame = Frame { base: self.external_url.clone(), ..Frame::default() };
        let mut lines = Vec::from_iter((self.omitted > 0).then(|| format!("  {}", self.omitted_note())));
        for JobRow { job, finding, .. } in &self.rows {
            let ended = job.run.ended.map(|ended| format!(" at {}", words::moment(&ended))).unwrap_or_default();
            lines.push(format!("  Attempt {}: {}{ended}, on {}", job.attempt, words::outcome(job), job.run.nodes));
            let verdict =
                finding.iter().map(|(verdict, _, summary)| format!("    {}: {summary}", words::verdict(verdict)));
            lines.extend(verdict.chain([format!("    {}", frame.job_url(job))]));
        }
        lines
    }

    pub(super) fn omitted_note(&self) -> String {
        format!("Not shown: {} before these.", words::counted(self.omitted, "attempt"))
    }
}
