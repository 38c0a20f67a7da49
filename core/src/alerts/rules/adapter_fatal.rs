//! An adapter failed, or left its host, and the host stayed up.

use super::{AlertContext, Finding, Rule, Stage};
use crate::model::{Length, MINUTE, SECOND, Span, Verdict};
use crate::telemetry::{FailureSign, Reporter};

settings! {
    Critical,
    quiet: 5 * MINUTE,
    /// How long to wait to see that the host stays up: unloading a driver raises the same event.
    wait: Length = Length(2 * SECOND),
    /// Whether to alert when an active adapter disappears from its host.
    vanished: bool = true,
}

pub fn find(context: &AlertContext, (host, agent): (&str, &Reporter)) -> Option<Finding> {
    let settings = &context.rules.adapter_fatal;
    let window = Span::at(context.now).widened(settings.quiet.0.max(super::MAX_EVENT_AGE), MINUTE);
    let mut signs = context.seen.adapter_failures(host, window, context.now);
    signs.retain(|failure| settings.vanished || failure.sign != FailureSign::Absence);
    let is_absent = signs.iter().any(|failure| failure.sign == FailureSign::Absence);
    let onset = signs.iter().map(|sign| sign.span).max_by_key(|span| span.from)?;
    let first = signs.iter().map(|sign| sign.span).filter(|span| context.is_news(*span, super::interval(agent))).min();
    let summary =
        match signs.iter().find(|failure| failure.sign != FailureSign::KernelLine).map(|failure| &failure.adapter) {
            Some(device) => format!("Adapter {device} of {host} failed"),
            None => format!("An adapter of {host} failed"),
        };
    let mut finding = Finding::new(Rule::AdapterFatal, host, first.unwrap_or(onset), summary).on_host(host);
    finding.scope.exclude.insert(host.into());
    finding.scope.verdict = Some(Verdict::Node);
    Some(Finding {
        stage: first.map_or(Stage::KeepOpen, |first| context.stage_after(first, settings.wait.0, &[agent])),
        last_seen: if is_absent { context.now } else { onset.to },
        detail: signs.iter().take(4).map(|sign| &*sign.text).collect::<Vec<_>>().join(" "),
        simulated: agent.simulated,
        ..finding
    })
}
