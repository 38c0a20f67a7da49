//! An audit as text for a terminal or a ticket.

use fabricwatch_core::audit::{Audit, Finding, Severity};

use crate::cli::output::{self, BOLD, COMMAND, DIM, Line, PLAIN, Screen};

/// Of each list after the findings.
const LINES_SHOWN: usize = 12;

pub fn render(audit: &Audit, screen: Screen, most_findings: usize, is_full: bool) -> Vec<Line> {
    let [most_findings, most_lines] = if is_full { [usize::MAX; 2] } else { [most_findings, LINES_SHOWN] };
    let more = |count: usize, shown| {
        (count > shown).then(|| Line::new(DIM, &format!("  ({} more with --full)", count - shown)))
    };
    let mut lines = screen.paragraph(BOLD, "", &audit.summary());
    for (number, found) in (1..).zip(&audit.findings).take(most_findings) {
        lines.push(Line::default());
        lines.extend(finding(number, found, screen));
    }
    lines.extend(more(audit.findings.len(), most_findings));
    for (heading, sentences) in audit.sections() {
        lines.extend([Line::default(), Line::new(BOLD, heading)]);
        lines.extend(sentences.iter().take(most_lines).flat_map(|sentence| screen.paragraph(PLAIN, "  . ", sentence)));
        lines.extend(more(sentences.len(), most_lines));
    }
    lines
}

fn finding(number: usize, finding: &Finding, screen: Screen) -> Vec<Line> {
    let style = if finding.severity == Severity::AtRisk { BOLD } else { output::style_of_health(finding.health) };
    let heading = format!("{}  {}", finding.severity.words().to_uppercase(), finding.name);
    let mut lines = screen.paragraph(style, &format!("{number:>2}. "), &heading);
    lines.extend(finding.reasons.iter().flat_map(|reason| screen.paragraph(PLAIN, "    - ", reason)));
    lines.extend(finding.modules.iter().flat_map(|module| screen.paragraph(DIM, "    At ", module)));
    lines.extend(screen.paragraph(PLAIN, "    Do: ", &finding.advice));
    lines.extend(finding.command.iter().map(|command| Line::new(COMMAND, &format!("    Check: {command}"))));
    lines
}
