//! How numbers, times and states are written on pages.

use fabricwatch_core::model::{EvidenceKind, Health, Job, Outcome, Span, Time, Verdict, describe_duration};

/// `12,852`.
pub fn grouped(number: impl ToString) -> String {
    let digits = number.to_string();
    let mut text = String::new();
    for (at, digit) in digits.chars().enumerate() {
        if at > 0 && (digits.len() - at).is_multiple_of(3) {
            text.push(',');
        }
        text.push(digit);
    }
    text
}

/// `1 link`, `2 links`.
pub fn counted(number: impl ToString, noun: &str) -> String {
    let number = grouped(number);
    format!("{number} {noun}{}", if number == "1" { "" } else { "s" })
}

pub fn moment(time: &Time) -> String {
    time.timestamp().strftime("%Y-%m-%d %H:%M:%S UTC").to_string()
}

pub fn period(span: &Span) -> String {
    let (from, to) = (span.from.timestamp(), span.to.timestamp());
    let same_day = from.strftime("%F").to_string() == to.strftime("%F").to_string();
    format!("{} to {} UTC", from.strftime("%F %T"), to.strftime(if same_day { "%T" } else { "%F %T" }))
}

pub fn ago(time: &Time, now: &Time) -> String {
    format!("{} ago", describe_duration(*now - *time))
}

/// The scheduler's own word, unless that hides a failure: a job can be `completed` with exit code 3.
pub fn outcome(job: &Job) -> String {
    match (job.run.outcome(), &job.run.state) {
        _ if job.is_unreported_by_scheduler() => "unreported".into(),
        (outcome @ Outcome::Failed, _) | (outcome, None) => ending(outcome, job.run.exit_code),
        (_, Some(state)) => state.to_lowercase().replace('_', " "),
    }
}

pub fn ending(outcome: Outcome, exit_code: Option<i32>) -> String {
    match (outcome, exit_code) {
        (Outcome::Failed, Some(code)) if code != 0 => format!("exit {code}"),
        (Outcome::Succeeded, _) => "completed".into(),
        (Outcome::Unknown, _) => "ended".into(),
        _ => outcome.as_str().replace('_', " "),
    }
}

/// The class that colours a job's verdict.
pub fn tone(verdict: &Verdict, job: &Job) -> &'static str {
    tone_after(verdict, &job.run.outcome())
}

/// A job that did not run to its end never gets the colour of health.
pub fn tone_after(verdict: &Verdict, outcome: &Outcome) -> &'static str {
    if *verdict == Verdict::NoFaultFound && outcome.is_cut_short() { "none" } else { verdict.as_str() }
}

pub fn verdict(verdict: &Verdict) -> &'static str {
    match verdict {
        Verdict::Fabric => "Fabric",
        Verdict::Node => "Node",
        Verdict::Configuration => "Configuration",
        Verdict::Application => "Application",
        Verdict::Inconclusive => "Inconclusive",
        Verdict::NoFaultFound => "No fault found",
    }
}

pub fn health(health: &Health) -> &'static str {
    match health {
        Health::Down => "Down",
        Health::Degraded => "Degraded",
        Health::Unobserved => "Unobserved",
        Health::Ok => "OK",
    }
}

pub fn evidence_kind(kind: &EvidenceKind) -> &'static str {
    match kind {
        EvidenceKind::Log => "log",
        EvidenceKind::Counters => "counters",
        EvidenceKind::Events => "events",
        EvidenceKind::Processes => "processes",
        EvidenceKind::Settings => "settings",
        EvidenceKind::Topology => "topology",
        EvidenceKind::History => "history",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_grouped_and_nouns_agree() {
        assert_eq!([0, 999, 1000, 1_234_567].map(grouped), ["0", "999", "1,000", "1,234,567"]);
        assert_eq!([0, 1, 1001].map(|n| counted(n, "link")), ["0 links", "1 link", "1,001 links"]);
    }

    #[test]
    fn a_period_repeats_the_date_only_when_it_changes() {
        let until = |to| period(&Span::new(Time(0), Time(to)));
        assert_eq!(until(60_000), "1970-01-01 00:00:00 to 00:01:00 UTC");
        assert_eq!(until(86_400_000), "1970-01-01 00:00:00 to 1970-01-02 00:00:00 UTC");
    }
}
