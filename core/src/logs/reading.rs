//! Chooses among the ways in which wrapped lines can match a row, and turns the match into an error.

use std::ops::Range;
use std::sync::LazyLock;

use super::clean::Level;
use super::fields::Field;
use super::pattern::{Match, Pattern};
use super::row::{Role, Rule};
use super::view::{Position, View, quoted, words};
use super::{Fatality, Fault, Library, LogError, exception};

/// A line that only finishes the last field of the line above is at most this long.
const LONGEST_STUB: usize = 12;

/// Rules can be missing from a paste, so the opening words of the common blocks end a block too.
static BLOCK_END: LazyLock<Pattern> = LazyLock::new(|| {
    Pattern::new(r"-{30}|WARNING:|The OpenFabrics (stack|\(openib|.receiver)|The InfiniBand retry|A system call failed")
});

/// A match, and the view in which it was made.
pub struct Reading<'v, 'e> {
    pub view: &'v View<'e>,
    pub found: Match,
}

/// The next unclaimed match that touches `line`, from the view in which it captures the most.
pub fn best_reading<'v, 'e>(
    rule: &Rule,
    views: &'v [View<'e>],
    from: Position,
    line: &Range<Position>,
    claimed: &[Range<Position>],
) -> Option<Reading<'v, 'e>> {
    let read = |view: &'v View<'e>| {
        let mut at = view.offset(from);
        // What lies before a claim that ends above this line cannot reach this line without crossing it.
        let above = claimed.iter().map(|claim| claim.end).filter(|end| *end <= line.start).max();
        at = at.max(above.map_or(0, |end| view.offset(end)));
        while at < view.offset(line.end) && !view.text[at..view.offset(line.end)].trim_ascii().is_empty() {
            let untrimmed = rule.pattern().find_at(&view.text, at)?;
            let range = view.trim(untrimmed.clone());
            let span = view.span(&range);
            if span.start >= line.end {
                break;
            }
            match claimed.iter().find(|claim| overlap(claim, &span)) {
                Some(claim) => at = view.offset(claim.end).max(range.start + 1),
                None if span.end <= line.start => at = range.end.max(at + 1),
                None => {
                    let found = rule.pattern().read_at(&view.text, untrimmed.start)?;
                    return Some(Reading { view, found: Match { range, ..found } });
                }
            }
        }
        None
    };
    let best = views.iter().filter_map(read).reduce(|best, other| if other.beats(&best) { other } else { best })?;
    // A message that is whole on the line below must not take this line's last word into its host.
    let (plain, span) = (&views[0], best.view.span(&best.found.range));
    let below = (span.end > line.end).then(|| rule.pattern().read_at(&plain.text, plain.offset(line.end))).flatten();
    let is_whole_below = below.is_some_and(|below| {
        overlap(&span, &plain.span(&below.range)) && below.values.len() >= best.found.values.len()
    });
    (std::ptr::eq(best.view, plain) || !is_whole_below).then_some(best)
}

fn overlap(a: &Range<Position>, b: &Range<Position>) -> bool {
    a.start < b.end && b.start < a.end
}

impl Reading<'_, '_> {
    fn beats(&self, other: &Reading) -> bool {
        let (span, other_span) = (self.view.span(&self.found.range), other.view.span(&other.found.range));
        if !overlap(&span, &other_span) {
            return span.start < other_span.start;
        }
        let last = &self.view.entry_at(self.found.range.end - 1).piece.text;
        let is_stub = last.len() <= LONGEST_STUB && !last.first().is_some_and(u8::is_ascii_uppercase);
        let takes_in_stub = span.end.0 > other_span.end.0 && span.end.1 == last.len() && is_stub;
        (self.found.values.len(), takes_in_stub) > (other.found.values.len(), false)
    }

    /// No message ends with its status, so a 1 or 2 at the end of a line may be half of a number.
    fn ends_in_cut_status(&self) -> bool {
        let (text, end) = (&self.view.text, self.found.range.end);
        let is_half = |(field, value): &(&Field, Range<usize>)| {
            let value = text[value.clone()].trim_ascii();
            matches!(field.name, "status" | "syndrome") && matches!(value, b"1" | b"2") && text[..end].ends_with(value)
        };
        self.found.values.last().is_some_and(is_half) && text[end..self.view.line_end(end)].trim_ascii().is_empty()
    }

    pub fn details(&self, rule: &Rule) -> Vec<Match> {
        if rule.row.details.is_empty() {
            return Vec::new();
        }
        let (text, from) = (&self.view.text, self.found.range.end);
        let end = BLOCK_END.find_at(text, from).map_or(text.len(), |end| end.start);
        let found = rule.details().iter().filter_map(|detail| detail.read_at(&text[..end], from));
        found.map(|found| Match { range: self.view.trim(found.range), ..found }).collect()
    }

    pub fn error(&self, rule: &Rule, details: &[Match]) -> LogError {
        let (row, range, text) = (rule.row, &self.found.range, &self.view.text);
        let entry = self.view.entry_at(range.start);
        let mut error = LogError {
            fault: row.fault,
            library: row.library.unwrap_or(rule.family.library),
            setting: row.setting.map(str::to_owned),
            advice: row.advice,
            meaning: row.meaning.to_owned(),
            reason: row.reason.cloned(),
            rank: entry.piece.label.rank.filter(|_| entry.piece.label.is_global),
            uptime: entry.piece.label.uptime,
            local_time: entry.piece.label.local_time,
            quotation: entry.quotation,
            wc_status: row.status,
            async_event: row.event,
            text: quoted(&text[range.start..self.view.line_end(range.end)]),
            ..LogError::default()
        };
        error.place.line = entry.line;

        for (field, value) in [&self.found].into_iter().chain(details).flat_map(|found| &found.values) {
            (field.store)(&mut error, &words(&text[value.clone()]));
        }
        if self.ends_in_cut_status() {
            error.wc_status = None;
        }

        let label = &entry.piece.label;
        error.rank = error.rank.or(label.rank);
        error.host = error.host.or_else(|| label.host.clone());
        error.time = error.time.or(label.time);
        if let Some(signal) = error.signal {
            let (fault, meaning) = of_signal(signal);
            (error.fault, error.meaning) = (fault, meaning.to_owned());
        } else if row.role == Role::Exception {
            exception::classify(&mut error);
        } else if row.fault == Fault::Failure && row.role.is_generic() {
            exception::classify_words(&mut error);
        }
        if can_be_survived(&error, row.role) {
            let is_critical = label.level == Some(Level::Critical) || error.text.contains("CRITICAL");
            // With no traceback, an exception's name in a warning is only the program's report of what it handled.
            error.outlived = label.level == Some(Level::Warning);
            let is_handled = is_critical || error.outlived && row.role.is_generic();
            error.fatality = if is_handled { Fatality::Possible } else { Fatality::Likely };
        }
        error
    }
}

/// Whether a program can handle the error and go on.
fn can_be_survived(error: &LogError, role: Role) -> bool {
    let is_catchable = matches!(
        error.fault,
        Fault::OutOfMemory | Fault::NoAnswer | Fault::FileSystem | Fault::Failure | Fault::HostSoftware
    );
    let is_programs = !matches!(error.library, Library::Kernel | Library::Scheduler);
    error.signal.is_none() && (role.is_generic() || is_catchable && is_programs)
}

fn of_signal(signal: u8) -> (Fault, &'static str) {
    match signal {
        4 => (Fault::Crash, "ran an illegal instruction"),
        6 => (Fault::Crash, "aborted itself"),
        7 => (Fault::Crash, "crashed with a bus error"),
        8 => (Fault::Crash, "crashed with an arithmetic exception"),
        11 => (Fault::Crash, "crashed with a segmentation fault"),
        9 => (Fault::Killed, "was killed"),
        _ => (Fault::Consequence, "was asked to stop"),
    }
}
