//! Matches rows against a run of consecutive lines.
//!
//! A row sees only a fixed number of lines around its anchor, so its result is the same however long the run is.

use std::cell::OnceCell;
use std::collections::VecDeque;
use std::ops::Range;

use super::clean::Level;
use super::collect::Collector;
use super::ending::complaint;
use super::reading::{Reading, best_reading};
use super::row::{LONG_REACH, RULES, Role, Rule, RuleId, SHORT_REACH, subject_of};
use super::select::LEAD;
use super::templates::{Key, Neighbour, Shape, Template, Templates};
use super::traceback::Tracebacks;
use super::view::{Entry, Position, View, Wrap, ends_doubled, ends_marked, entries, is_doubled};
use super::{Fatality, Fault, LogError, Quotation};

/// No terminal is narrower, so a shorter line was not wrapped.
const NARROWEST_TERMINAL: usize = 40;

struct Line {
    entries: Vec<Entry>,
    rules: Vec<RuleId>,
    /// Of its first piece.
    shape: OnceCell<Shape>,
}

impl Line {
    fn shape(&self) -> &Shape {
        self.shape.get_or_init(|| Shape::of(&self.entries[0].piece))
    }
}

#[derive(Default)]
pub struct Passage {
    lines: VecDeque<Line>,
    /// The first of `lines` that has not been matched.
    next: usize,
    pieces_seen: u64,
    /// Text that a row has explained.
    claimed: Vec<Range<Position>>,
    tracebacks: Tracebacks,
    /// An error line that no row explains, and its piece. It counts if the job ends just after it.
    complaint: Option<(u64, LogError)>,
    /// The line of the latest error.
    last_error: Option<u64>,
    pub templates: Templates,
}

/// An error, and the number of the piece in which it begins.
type Found = (u64, Role, LogError);

impl Passage {
    pub fn push(&mut self, raw: &[u8], line: u64, quotation: Quotation, rules: Vec<RuleId>, collector: &mut Collector) {
        let mut entries = entries(raw, line, self.pieces_seen);
        entries.iter_mut().for_each(|entry| entry.quotation = quotation);
        self.pieces_seen += entries.len() as u64;
        if entries.is_empty() {
            return;
        }
        self.lines.push_back(Line { entries, rules, shape: OnceCell::new() });
        if self.lines.len() - self.next > LEAD + LONG_REACH {
            self.advance(collector);
        }
    }

    /// No line follows the last one pushed.
    pub fn close(&mut self, collector: &mut Collector) {
        while self.next < self.lines.len() {
            self.advance(collector);
        }
        self.tracebacks.close().for_each(|header| collector.add(Role::Whole, header));
        (self.complaint, self.last_error) = (None, None);
        self.lines.clear();
        self.claimed.clear();
        self.next = 0;
    }

    fn advance(&mut self, collector: &mut Collector) {
        let found = if self.lines[self.next].rules.is_empty() { Vec::new() } else { self.read_line() };
        self.collect_line(found, collector);
        if self.next < LEAD {
            self.next += 1;
        } else if let Some(gone) = self.lines.pop_front().and_then(|mut line| line.entries.pop()) {
            self.claimed.retain(|claim| claim.end.0 > gone.number);
        }
    }

    /// Passes a line's errors to the collector, with details from the neighbouring lines.
    fn collect_line(&mut self, found: Vec<Found>, collector: &mut Collector) {
        let entries = &self.lines[self.next].entries;
        let (mut found, subject) = (found.into_iter().peekable(), subject_of(&self.lines[self.next].rules));
        for (at, entry) in entries.iter().enumerate() {
            let is_own = |(piece, ..): &Found| *piece <= entry.number || at + 1 == entries.len();
            let mut errors = Vec::new();
            while let Some((_, role, error)) = found.next_if(is_own) {
                let follows_error = self.last_error.is_some_and(|line| entry.line <= line + SHORT_REACH as u64);
                match role {
                    // An exit status adds nothing to the message that it is part of.
                    Role::Form if error.fault == Fault::Consequence && follows_error && self.complaint.is_none() => {}
                    Role::Whole | Role::Exception | Role::Form | Role::FatalLevel => errors.push(error),
                    _ => {
                        errors.drain(..).for_each(|error| collector.add(Role::Whole, error));
                        collector.add(role, error);
                    }
                }
            }
            self.tracebacks.read(entry, &mut errors);
            collector.note_position(entry, subject);
            if !errors.is_empty() || is_claimed(&self.claimed, entry.number) {
                collector.ending().last_explained = entry.line;
            } else if let Some(new) = complaint(entry) {
                self.complaint.take_if(|(_, old)| old.place.line + (LEAD as u64) < entry.line);
                self.complaint.get_or_insert((entry.number, new));
            } else if collector.ending().progress.note(entry) {
                self.complaint = None;
            }
            for error in errors {
                if let Some((piece, complaint)) = self.complaint.take()
                    && entry.line <= complaint.place.line + LEAD as u64
                    && gives_no_reason(&error)
                    && !is_claimed(&self.claimed, piece)
                {
                    collector.add(Role::Whole, complaint);
                }
                self.last_error = Some(entry.line).filter(|_| error.fatality == Fatality::Certain);
                collector.add(Role::Whole, error);
            }
            collector.note_advice(entry.line, &entry.piece.text);
        }
    }

    /// Reads the next line by the template of an earlier one like it, or else by the rows.
    fn read_line(&mut self) -> Vec<Found> {
        let (key, line) = (self.templates.admit_line().then(|| self.template_key()).flatten(), &self.lines[self.next]);
        let mut errors = Vec::new();
        match key.and_then(|key| self.templates.get(key)?.fill(line.shape())) {
            Some(matches) => {
                let view = View::new(&[&line.entries[0]], None);
                for (rule, found) in matches {
                    let (rule, reading) = (&RULES[rule], Reading { view: &view, found });
                    let span = view.span(&reading.found.range);
                    errors.push((span.start, rule, reading.error(rule, &[])));
                    self.claimed.push(span);
                }
            }
            None => {
                let mut template = key.map(|_| Template::default());
                errors = self.match_rows(&mut template);
                key.zip(template).into_iter().for_each(|(key, template)| self.templates.insert(key, template));
            }
        }
        errors.sort_by_key(|(start, ..)| *start);
        errors.into_iter().map(|((piece, _), rule, error)| (piece, rule.row.role, error)).collect()
    }

    /// `None` for a line of several pieces, or one that a message from above runs into.
    fn template_key(&self) -> Option<Key> {
        let line = &self.lines[self.next];
        let [entry] = &line.entries[..] else { return None };
        if is_claimed(&self.claimed, entry.number) {
            return None;
        }
        let is_near = |other: &&Line| other.entries.iter().any(|other| is_same_process(entry.piece.label.rank, other));
        let is_free = |other: &&Line| !is_claimed(&self.claimed, other.entries[0].number);
        let above = self.lines.range(..self.next).rev().find(is_near).filter(is_free);
        let below = self.lines.range(self.next + 1..).take(SHORT_REACH).filter(is_near);
        let neighbours = [
            above.map(|above| Neighbour {
                shape: above.shape(),
                may_be_wrapped: may_wrap_into(&above.entries[0], entry),
            }),
            below.clone().next().map(|below| Neighbour {
                shape: below.shape(),
                may_be_wrapped: may_wrap_into(entry, &below.entries[0]),
            }),
        ];
        let rest = below.take_while(|other| other.rules.is_empty()).flat_map(|other| &other.entries);
        let text = || View::new(&Vec::from_iter([entry].into_iter().chain(rest)), None).text;
        Some(Key::new(line.shape(), neighbours, &line.rules, text))
    }

    /// Rows anchored just below take part too: a message of theirs may begin here, and must beat a vaguer row.
    /// `template` gets the matches, or becomes `None` if one does not fit a template.
    fn match_rows(&mut self, template: &mut Option<Template>) -> Vec<(Position, &'static Rule, LogError)> {
        let nearby = self.lines.iter().enumerate().skip(self.next).take(1 + LEAD);
        let mut rules: Vec<_> = nearby.flat_map(|(at, line)| line.rules.iter().map(move |id| (*id, at))).collect();
        rules.sort_unstable();
        rules.dedup_by_key(|(id, _)| *id);
        rules.retain(|(id, _)| RULES[*id].row.role != Role::Context);

        let own = &self.lines[self.next].entries;
        let mut ranks: Vec<_> = own.iter().map(|entry| entry.piece.label.rank).collect();
        ranks.sort_unstable_by(|a, b| b.cmp(a));
        ranks.dedup();

        let mut errors = Vec::new();
        for (id, anchored_at) in rules {
            // A match would overlap a claim, so the remaining rows need not be tried.
            if own.iter().all(|entry| is_claimed_whole(&self.claimed, entry)) {
                break;
            }
            let rule = &RULES[id];
            for rank in &ranks {
                let window = self.lines.iter().take(anchored_at + 1 + rule.row.reach()).flat_map(|line| &line.entries);
                let window: Vec<&Entry> = window.filter(|entry| is_same_process(*rank, entry)).collect();
                let views = views(&window, own[0].number);
                // These rows end wherever their line does, so joined lines would hide the next message from its own row.
                let role = rule.row.role;
                let is_open_ended =
                    rule.row.fault == Fault::Unrecognised || role == Role::Harmless || role.is_generic();
                let views = &views[..if is_open_ended { 1 } else { views.len() }];
                let line = (own[0].number, 0)..(own[own.len() - 1].number + 1, 0);
                let mut from = (0, 0);
                while let Some(reading) = best_reading(rule, views, from, &line, &self.claimed) {
                    let span = reading.view.span(&reading.found.range);
                    from = span.end;
                    if role.is_generic() && !is_open_to(role, &reading, &self.claimed) {
                        continue;
                    }
                    *template =
                        template.take().and_then(|it| it.with(id, &reading, self.lines[self.next].shape(), &own[0]));
                    let details = reading.details(rule);
                    errors.push((span.start, rule, reading.error(rule, &details)));
                    self.claimed.extend(details.iter().map(|detail| reading.view.span(&detail.range)));
                    self.claimed.push(span);
                }
            }
        }
        errors
    }
}

fn is_same_process(rank: Option<u32>, entry: &Entry) -> bool {
    rank.zip(entry.piece.label.rank).is_none_or(|(a, b)| a == b)
}

fn is_claimed_whole(claimed: &[Range<Position>], entry: &Entry) -> bool {
    let text = &entry.piece.text;
    let (start, end) = (text.len() - text.trim_ascii_start().len(), text.trim_ascii_end().len());
    claimed.iter().any(|claim| claim.start <= (entry.number, start) && (entry.number, end) <= claim.end)
}

fn is_claimed(claimed: &[Range<Position>], piece: u64) -> bool {
    claimed.iter().any(|claim| (claim.start.0..=claim.end.0).contains(&piece))
}

/// Whether a row for a form of failure may take the piece that it matched in.
fn is_open_to(role: Role, reading: &Reading, claimed: &[Range<Position>]) -> bool {
    let entry = reading.view.entry_at(reading.found.range.start);
    let level = entry.piece.label.level;
    let fits_level = match role {
        Role::FatalLevel => matches!(level, Some(Level::Fatal | Level::Critical)),
        Role::Form => !matches!(level, Some(Level::Info | Level::Warning)),
        _ => true,
    };
    fits_level && !is_claimed(claimed, entry.number)
}

/// Whether the error only says that a process ended itself.
fn gives_no_reason(error: &LogError) -> bool {
    let is_abort = error.fault == Fault::Abort && error.reason.is_none() || error.signal == Some(LogError::SIGABRT);
    is_abort || error.fault == Fault::Consequence && error.signal.is_none()
}

/// The lines as they stand, then as they would be had a terminal wrapped the anchor's line or the one above.
fn views<'e>(window: &[&'e Entry], anchor: u64) -> Vec<View<'e>> {
    let at = window.partition_point(|entry| entry.number < anchor);
    let mut wraps = vec![None];
    for pair in window[at.saturating_sub(1)..].windows(2).take(2) {
        let plain = Some(Wrap::Terminal { width: pair[0].width, doubled: false });
        let doubled = doubles_at_breaks(window, pair).then_some(Wrap::Terminal { width: pair[0].width, doubled: true });
        for wrap in [doubled, plain] {
            if may_wrap_into(pair[0], pair[1]) && !wraps.contains(&wrap) {
                wraps.push(wrap);
            }
        }
    }
    if window.iter().any(|entry| ends_marked(entry)) {
        wraps.push(Some(Wrap::Marked));
    }
    wraps.into_iter().map(|wrap| View::new(window, wrap)).collect()
}

fn may_wrap_into(entry: &Entry, next: &Entry) -> bool {
    entry.width >= NARROWEST_TERMINAL.max(next.width)
}

/// A terminal that doubles the character at a break does so at every break: once on each side, or twice before it.
fn doubles_at_breaks(window: &[&Entry], pair: &[&Entry]) -> bool {
    let breaks = || window.windows(2).filter(|other| other[0].width == pair[0].width);
    let last = |entry: &Entry| entry.piece.text.last().copied();
    // One line can end in a double letter by chance.
    let is_habit =
        breaks().all(|other| ends_doubled(other[0])) && breaks().any(|other| last(other[0]) != last(pair[0]));
    // One line can fill the terminal's width by chance, without being wrapped.
    let plain_breaks = breaks().filter(|other| !is_doubled(other[0], other[1])).count();
    is_habit || is_doubled(pair[0], pair[1]) && plain_breaks < 2
}
