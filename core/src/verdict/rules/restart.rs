//! One of the job's hosts went down.

use super::steps;
use crate::model::Confidence::{High, Medium};
use crate::model::EvidenceKind::Events;
use crate::model::{MINUTE, NextStep, Span, Suspect, Verdict};
use crate::verdict::commands::PREVIOUS_BOOT;
use crate::verdict::finding::Finding;
use crate::verdict::inquiry::Inquiry;
use crate::verdict::shell;
use crate::verdict::symptom::Symptom;

pub fn find(inquiry: &Inquiry) -> Option<Finding> {
    if !inquiry.symptom.is_open() {
        return None;
    }
    restarted(inquiry).or_else(|| vanished(inquiry))
}

/// It has not come back, but the switch saw its link go down after its agent's last report.
fn vanished(inquiry: &Inquiry) -> Option<Finding> {
    let moment = &inquiry.moment;
    inquiry.examined.iter().find_map(|examined| {
        let host = examined.link.host()?;
        let began_then = |off: &Span| moment.cause.widened(MINUTE, 0).contains(off.from) && !moment.follows_error(*off);
        let off = examined.then.host_off.iter().find(began_then).filter(|off| off.from > moment.run.from)?;
        let heard = inquiry.reporter(host)?.last_heard().filter(|heard| *heard <= off.from)?;
        Some(
            Finding::new(Verdict::Node, Medium, format!("host {host} went down"))
                .suspect(Suspect::Host { name: host.to_owned() })
                .suspect(examined.suspect())
                .because(
                    Events,
                    format!(
                        "The agent on {host} fell silent at {}, and its switch then saw its link go down.",
                        heard.time_of_day()
                    ),
                )
                .then(NextStep::advice(format!("Look at the console and the power of {host}."))),
        )
    })
}

fn restarted(inquiry: &Inquiry) -> Option<Finding> {
    let moment = &inquiry.moment;
    inquiry.hosts_by_relevance().into_iter().find_map(|host| {
        // The host that printed the error was up then.
        let has_printed = inquiry.symptom == Symptom::Unanswered && inquiry.pairs[0].own.host.as_deref() == Some(host);
        let reporter = inquiry.reporter(host).filter(|_| !has_printed)?;
        // A host that still reported after the error was restarted because of the failure.
        let latest = moment.error.map_or(moment.run.to, |error| error.to.min(moment.run.to));
        let restart = reporter.restarts().find(|restart| restart.from < latest && restart.to > moment.run.from)?;
        let (last, back) = (restart.from.time_of_day(), restart.to.time_of_day());
        let finding = Finding::new(Verdict::Node, High, format!("host {host} went down and restarted"))
            .suspect(Suspect::Host { name: host.to_owned() })
            .because(
                Events,
                format!("The agent on {host} last reported at {last}, and came back at {back} after a boot."),
            )
            .then(NextStep::run("Read the end of its previous boot.", shell::on_host(host, PREVIOUS_BOOT)))
            .then_all(steps::avoid(inquiry, host));
        let is_close = restart.from >= moment.cause.from - reporter.patience();
        let is_ordered = moment.error.is_some() || latest - restart.from > reporter.patience();
        Some(match (is_close, is_ordered) {
            (true, true) => finding,
            (false, _) => finding.although(
                Medium,
                Events,
                "Its agent had been silent for a while, so when it went down is unknown.",
            ),
            (_, false) => {
                finding.although(Medium, Events, "It went down as the job ended, which may have been the job's doing.")
            }
        })
    })
}
