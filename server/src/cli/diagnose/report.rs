//! A diagnosis as text for a terminal or a ticket.

use fabricwatch_core::logs::Fault;
use fabricwatch_core::model::{Stance, TestResult};
use fabricwatch_core::verdict::Diagnosis;

use super::fit::{Item, Section, fit};
use crate::cli::output::{self, BOLD, COMMAND, Line, PLAIN, Screen};

const MAX_SUSPECTS: usize = 4;
const MAX_UNRECOGNISED: usize = 5;

pub fn render(diagnosis: &Diagnosis, screen: Screen) -> Vec<Line> {
    let sections = [first_error, chain, evidence, nearby, unrecognised, missing, next_steps]
        .map(|section| section(diagnosis, screen));
    fit(headline(diagnosis, screen), &sections, screen)
}

fn headline(diagnosis: &Diagnosis, screen: Screen) -> Vec<Line> {
    let verdict = diagnosis.verdict.as_str().replace('_', " ").to_uppercase();
    let simulated = if diagnosis.simulated { " [simulated]" } else { "" };
    let (confidence, who) = (diagnosis.confidence.as_str(), diagnosis.verdict.who_acts());
    let headline = format!("{verdict} ({confidence} confidence){simulated}. Who acts: {who}.");
    let mut lines = screen.paragraph(output::style_of(diagnosis.verdict), "", &headline);
    lines.extend(screen.paragraph(PLAIN, "", &diagnosis.summary));
    let mut suspects: Vec<_> = diagnosis.suspects.iter().map(ToString::to_string).collect();
    if suspects.len() > MAX_SUSPECTS && screen.rows != usize::MAX {
        let others = suspects.drain(MAX_SUSPECTS..).count();
        suspects.push(format!("and {others} more with --full"));
    }
    if !suspects.is_empty() {
        lines.extend(screen.paragraph(PLAIN, "Suspects: ", &suspects.join(", ")));
    }
    lines
}

fn first_error(diagnosis: &Diagnosis, screen: Screen) -> Section {
    let first = diagnosis.first_error.and_then(|index| diagnosis.errors.get(index));
    let items = first.map(|first| Item { wait: 0, lines: screen.paragraph(PLAIN, "  ", &first.text) });
    let heading = first.map(|first| format!("First error ({})", first.place)).unwrap_or_default();
    let site = diagnosis.call_site.as_ref().zip(calls(diagnosis)).map(|(site, calls)| Item {
        wait: 0,
        lines: screen.paragraph(BOLD, "  In ", &format!("{calls} ({})", site.place)),
    });
    Section { heading, items: items.into_iter().chain(site).collect() }
}

/// "MPI_Send, called from exchange (halo.c:12)"
fn calls(diagnosis: &Diagnosis) -> Option<String> {
    let site = diagnosis.call_site.as_ref()?;
    let calls: Vec<_> = site.call.iter().cloned().chain(site.frame.as_ref().map(ToString::to_string)).collect();
    Some(calls.join(", called from "))
}

fn unrecognised(diagnosis: &Diagnosis, screen: Screen) -> Section {
    let others = diagnosis.errors.iter().enumerate().filter(|(index, _)| Some(*index) != diagnosis.first_error);
    let errors: Vec<_> = others.map(|(_, error)| error).filter(|error| error.fault == Fault::Unrecognised).collect();
    let items = (2..).zip(errors.iter().take(MAX_UNRECOGNISED)).map(|(wait, error)| Item {
        wait,
        lines: screen.paragraph(PLAIN, "  ", &format!("{}: {}", error.place, error.text)),
    });
    Section { heading: format!("Errors that are not recognised ({})", errors.len()), items: items.collect() }
}

fn evidence(diagnosis: &Diagnosis, screen: Screen) -> Section {
    let mut items = Vec::new();
    // The first three next steps have priority over supporting evidence, which the summary already gives.
    let (mut supporting, mut against, mut context) = (3.., 0.., 4..);
    // The call site is shown with the first error, so leave it out here.
    for evidence in diagnosis.evidence.iter().filter(|evidence| !evidence.is_call_site || diagnosis.call_site.is_none())
    {
        let (mark, waits) = match evidence.stance {
            Stance::For => ("  + ", &mut supporting),
            Stance::Against => ("  - ", &mut against),
            Stance::Context => ("  . ", &mut context),
        };
        items.push(Item { wait: waits.next().unwrap_or(0), lines: screen.paragraph(PLAIN, mark, &evidence.text) });
    }
    if diagnosis.errors_omitted > 0 {
        let text = format!("{} more errors were counted but not kept.", diagnosis.errors_omitted);
        items.push(Item { wait: 2, lines: screen.paragraph(PLAIN, "  . ", &text) });
    }
    Section { heading: "Evidence".to_owned(), items }
}

fn chain(diagnosis: &Diagnosis, screen: Screen) -> Section {
    let items = diagnosis.chain.iter().flatten().map(|test| Item {
        wait: if test.result == TestResult::Holds { 3 } else { 1 },
        lines: screen.paragraph(PLAIN, "  ", &test.to_string()),
    });
    Section { heading: "Why this is the cause".to_owned(), items: items.collect() }
}

fn nearby(diagnosis: &Diagnosis, screen: Screen) -> Section {
    let item = |(wait, fault)| Item { wait, lines: screen.paragraph(PLAIN, "  . ", &format!("{fault}")) };
    Section {
        heading: "Seen nearby, and ruled out".to_owned(),
        items: (4..).zip(&diagnosis.nearby).map(item).collect(),
    }
}

fn missing(diagnosis: &Diagnosis, screen: Screen) -> Section {
    let item =
        |(index, text): (usize, &String)| Item { wait: 1 + 2 * index, lines: screen.paragraph(PLAIN, "  ? ", text) };
    Section { heading: "Missing".to_owned(), items: diagnosis.missing.iter().enumerate().map(item).collect() }
}

fn next_steps(diagnosis: &Diagnosis, screen: Screen) -> Section {
    let items = diagnosis.next_steps.iter().enumerate().map(|(index, step)| {
        let mut lines = screen.paragraph(PLAIN, &format!("  {}. ", index + 1), &step.text);
        // A command stays on one line, so that it can be pasted.
        lines.extend(step.command.iter().map(|command| Line::new(COMMAND, &format!("       {command}"))));
        Item { wait: index, lines }
    });
    Section { heading: "Next steps".to_owned(), items: items.collect() }
}

#[cfg(test)]
mod tests {
    use fabricwatch_core::model::{Confidence, Evidence, EvidenceKind, NextStep, Verdict};

    use super::*;

    fn text(lines: &[Line]) -> String {
        lines.iter().map(Line::text).collect::<Vec<_>>().join("\n")
    }

    #[test]
    fn control_characters_never_reach_the_terminal() {
        let mut diagnosis = Diagnosis::new(Verdict::Node, Confidence::Low, "a\x1b]0;b\x07\u{9b}\u{202e}c");
        diagnosis.next_steps.push(NextStep::run("Look.", "ls\r\x1b[2J"));
        let text = text(&render(&diagnosis, Screen { columns: 80, rows: 23 }));
        assert!(text.contains("a]0;bc") && text.contains("ls[2J"), "{text}");
    }

    #[test]
    fn a_small_screen_keeps_the_doubt_and_the_first_step() {
        let mut diagnosis = Diagnosis::new(Verdict::Node, Confidence::Low, "It failed.");
        diagnosis.evidence = vec![Evidence::context(EvidenceKind::Log, "An aside. ".repeat(12)); 30];
        diagnosis.evidence.push(Evidence::against(EvidenceKind::Log, "A doubt."));
        diagnosis.next_steps = (1..9).map(|number| NextStep::run(format!("Step {number}."), "x".repeat(200))).collect();
        let screen = Screen { columns: 80, rows: 23 };
        let lines = render(&diagnosis, screen);
        assert!(screen.rows_of(&lines) <= 23);
        for expected in ["A doubt.", "Step 1.", "more with --full"] {
            assert!(text(&lines).contains(expected), "no {expected:?} in {}", text(&lines));
        }
        assert!(text(&render(&diagnosis, Screen { rows: usize::MAX, ..screen })).contains("Step 8."));
    }
}
