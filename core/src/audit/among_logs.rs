//! Picks fabric tools' output out of the files that `diagnose` is given.
//!
//! Job scripts often print `ibstat`, so a file counts only if it holds next to nothing else.

use super::formats::{self, Format, Refusal};
use super::{Audit, Inputs};
use crate::links::Thresholds;
use crate::logs::Fault;
use crate::model::{Confidence, Evidence, EvidenceKind, Verdict};
use crate::text::plain;
use crate::verdict::Diagnosis;

/// Every log is searched this far for a tool's output.
const HEAD_BYTES: usize = 16 << 10;
/// A note or a warning in a capture. `ibstat` is allowed none.
const OTHER_LINES: usize = 3;
const MOST_NOTES: usize = 3;

pub struct AmongLogs {
    inputs: Inputs,
    /// The limit on one file.
    most_bytes: usize,
    current: Current,
    has_logs: bool,
    has_ibdiagnet: bool,
    /// What looked like a tool's output and was not audited, in sentences.
    notes: Vec<String>,
    /// Why one of ibdiagnet's files was not needed, for when there is nothing else.
    unneeded: Option<String>,
}

#[derive(Default)]
enum Current {
    #[default]
    Unread,
    /// A job's log, which may quote a tool.
    Log(Option<Format>),
    /// Neither a job's log nor anything to audit.
    Other,
    Tool(Vec<Format>, Vec<u8>),
}

/// What the tools' output says, beside the logs.
#[derive(Default)]
pub struct ToolOutput {
    audit: Option<Audit>,
    /// Whether the files are a job's, and not a tool's with some others among them.
    has_logs: bool,
    notes: Vec<String>,
}

impl AmongLogs {
    pub fn new(most_bytes: usize) -> AmongLogs {
        let (inputs, current, notes) = Default::default();
        AmongLogs { inputs, most_bytes, current, has_logs: false, has_ibdiagnet: false, notes, unneeded: None }
    }

    /// Takes the next part of a file, and returns whether a job's errors may be in it. ibdiagnet's files hold keys, so
    /// they go no further.
    pub fn feed(&mut self, chunk: &[u8]) -> bool {
        if matches!(self.current, Current::Unread) {
            let formats = formats::detect(&plain(&chunk[..chunk.len().min(HEAD_BYTES)]));
            self.current = match formats.first() {
                Some(Format::OfOpenSm) => Current::Other,
                // The chunk's last line may be cut.
                Some(_) if is_alone(&formats, chunk, 1) => Current::Tool(formats, Vec::new()),
                first => Current::Log(first.copied()),
            };
        }
        let Current::Tool(formats, held) = &mut self.current else { return true };
        held.extend_from_slice(&chunk[..chunk.len().min(self.most_bytes + 1 - held.len())]);
        !is_of_ibdiagnet(formats)
    }

    pub fn end_file(&mut self, name: &str) {
        let name = if name.is_empty() { "The text" } else { name };
        let quoted = match std::mem::take(&mut self.current) {
            Current::Unread | Current::Other => return,
            Current::Log(quoted) => quoted,
            Current::Tool(formats, held) if held.len() > self.most_bytes => {
                return self.notes.push(format!(
                    "{name} {}, so {} was not audited.",
                    Refusal::TooLarge(self.most_bytes >> 20),
                    formats[0].name()
                ));
            }
            Current::Tool(formats, held) if is_alone(&formats, &held, 0) => {
                self.has_ibdiagnet |= is_of_ibdiagnet(&formats);
                return match self.inputs.add(name, &held) {
                    Err(why @ Refusal::Unneeded) => self.unneeded = Some(format!("{name} {why}.")),
                    Ok(()) => {}
                    Err(why) => self.notes.push(format!("{name} {why}.")),
                };
            }
            Current::Tool(formats, _) => Some(formats[0]),
        };
        self.has_logs = true;
        // What ibstat says is rarely news, and adapters' dumps look like a module's memory.
        let quoted =
            quoted.filter(|format| !matches!(format, Format::Ibstat | Format::ModuleHex | Format::OfIbdiagnet));
        self.notes
            .extend(quoted.map(|it| format!("{name} holds output of {}, which fabricwatch audit reads.", it.name())));
    }

    pub fn finish(mut self) -> ToolOutput {
        let mut audit = self.inputs.audit(&Thresholds::default());
        self.notes.extend(self.unneeded.filter(|_| audit.is_none()));
        self.notes.truncate(MOST_NOTES);
        if let Some(audit) = &mut audit {
            audit.unseen.splice(0..0, self.notes.iter().cloned());
        }
        ToolOutput { audit, has_logs: self.has_logs && !self.has_ibdiagnet, notes: self.notes }
    }
}

fn is_of_ibdiagnet(formats: &[Format]) -> bool {
    formats.iter().any(|format| format.is_of_ibdiagnet())
}

fn is_alone(formats: &[Format], bytes: &[u8], slack: usize) -> bool {
    let allowed = if formats == [Format::Ibstat] { 0 } else { OTHER_LINES };
    if is_of_ibdiagnet(formats) && formats != [Format::OfIbdiagnet] {
        return true;
    }
    let text = plain(bytes);
    match formats {
        // A job script may run ibdiagnet too, and then prints something first.
        [Format::OfIbdiagnet] => !formats::has_lines_before(&text),
        _ => !formats::has_other_lines(&text, &formats::detect(&text), allowed + slack),
    }
}

impl ToolOutput {
    /// The audit, if that answers in place of what the log reader made of the same files.
    pub fn instead_of(&self, from_log: &Diagnosis) -> Option<&Audit> {
        let audit = self.audit.as_ref().filter(|_| !self.has_logs && from_log.line_up.is_none())?;
        // The tools warn of their own unanswered queries, in words that a job's library might use.
        let mut errors = from_log.errors.iter().filter(|error| !error.text.contains("ibwarn:")).peekable();
        let is_clean = errors.peek().is_none() || from_log.verdict == Verdict::NoFaultFound;
        let is_unrecognised = errors.all(|error| error.fault == Fault::Unrecognised);
        (is_clean || is_unrecognised && !audit.findings.is_empty()).then_some(audit)
    }

    /// Adds to a job's diagnosis. Nothing says that the job used these links, so they do not become its suspects.
    pub fn add_to(&self, diagnosis: &mut Diagnosis) {
        let findings = self.audit.iter().flat_map(|audit| &audit.findings).take(MOST_NOTES);
        let seen = Vec::from_iter(findings.map(|it| Evidence::context(EvidenceKind::Counters, it.sentence())));
        if diagnosis.verdict == Verdict::NoFaultFound {
            if !seen.is_empty() {
                diagnosis.verdict = Verdict::Inconclusive;
                diagnosis.summary += " But a fabric tool's output among the files shows links that need a visit.";
            } else if !self.notes.is_empty() && !self.has_logs {
                diagnosis.verdict = Verdict::Inconclusive;
                diagnosis.summary = "This is a fabric tool's output, and it could not be audited.".to_owned();
            }
            if !seen.is_empty() || !self.notes.is_empty() {
                diagnosis.confidence = Confidence::Low;
            }
        }
        diagnosis.evidence.extend(seen);
        diagnosis.missing.splice(0..0, self.notes.iter().cloned());
    }
}
