//! Takes the excerpts of a whole log as it streams by. [`Progress`] decides which lines those are.

use std::fmt::Display;

use super::excerpt_lines;
use super::progress::{Progress, Scope};
use super::row::LONG_REACH;
use super::select::{self, line_start};
use crate::logs::{LogExcerpts, LogPiece};

/// The last lines of each batch are read twice, so a batch is much longer than they are.
const BATCH: usize = 512 << 10;

/// Its memory does not grow with the log.
#[derive(Default)]
pub struct Excerpter {
    scope: Scope,
    progress: Progress,
    /// The text from the start of the [`Progress`] context on.
    held: Vec<u8>,
    wants_head: bool,
    excerpts: LogExcerpts,
}

impl Excerpter {
    pub fn new(scope: Scope) -> Excerpter {
        Excerpter { scope, ..Excerpter::default() }
    }

    /// For a later part of a log. Its first lines are kept too, since they may end a message of the part before.
    pub fn continuing() -> Excerpter {
        Excerpter { wants_head: true, ..Excerpter::default() }
    }

    pub fn feed(&mut self, bytes: &[u8]) {
        for chunk in bytes.chunks(BATCH) {
            self.held.extend_from_slice(chunk);
            if self.held.len() >= self.progress.overlap() + BATCH {
                self.read(line_start(&self.held, 0, self.held.len()));
            }
        }
    }

    /// Takes none of what has been fed so far, but counts its bytes and lines.
    pub fn discard(&mut self) {
        let context = self.progress.context;
        self.progress.skip(&self.held);
        self.held.drain(..(self.progress.context - context) as usize);
        self.progress.restart();
        self.excerpts = LogExcerpts::default();
    }

    pub fn finish(mut self) -> LogExcerpts {
        self.read(self.held.len());
        let mut pieces = std::mem::take(&mut self.excerpts.pieces);
        for mut tail in self.progress.tail(&self.held) {
            // Messages in the tail were counted as dropped if they came past the limit.
            let known = excerpt_lines::messages(&tail.text).iter().map(|range| range.len() as u64).sum();
            self.excerpts.dropped = self.excerpts.dropped.saturating_sub(known);
            if self.scope == Scope::Messages {
                tail.text = excerpt_lines::blank_ordinary(&tail.text);
            }
            pieces.push(tail);
        }
        pieces.sort_by_key(|piece| piece.start);
        pieces.into_iter().for_each(|piece| self.excerpts.push(piece));
        self.excerpts
    }

    /// As [`Excerpter::finish`], for a log whose reading may have stopped at an `error`.
    pub fn finish_with(self, error: Option<impl Display>) -> LogExcerpts {
        let lines = self.progress.lines + select::count_newlines(&self.held);
        let unread = error.map(|error| match self.progress.read == 0 && self.held.is_empty() {
            true => error.to_string(),
            false => format!("reading stopped after line {lines} ({error})"),
        });
        LogExcerpts { unread, ..self.finish() }
    }

    fn read(&mut self, length: usize) {
        let (text, context) = (&self.held[..length], self.progress.context);
        if std::mem::take(&mut self.wants_head) && !text.is_empty() {
            let end = excerpt_lines::lines_on(text, 0, LONG_REACH).min(select::MAX_LINE);
            self.excerpts.pieces.push(LogPiece { start: 0, lines_before: 0, text: text[..end].to_vec() });
            self.progress.taken = end as u64;
        }
        let (pieces, dropped) = self.progress.advance_within(self.scope, text);
        pieces.into_iter().for_each(|piece| self.excerpts.push(piece));
        self.excerpts.dropped += dropped;
        self.held.drain(..(self.progress.context - context) as usize);
    }
}

/// The excerpts of a log that is in memory.
pub fn excerpts(text: &[u8]) -> LogExcerpts {
    let mut excerpter = Excerpter::default();
    excerpter.feed(text);
    excerpter.finish()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::logs::{LogFacts, Place, Reader};
    use crate::model::WcStatus;

    const STEP: &str = "time step continuity errors : sum local = 4.1e-09, global = -1.2e-19\n";

    fn completion(status: u32) -> String {
        format!(
            "[[1,1],0][btl_openib_component.c:3492:handle_wc] from n1 to: n2 error polling LP CQ with status \
             SOME ERROR status number {status} for wr_id 1 opcode 0  vendor error 129 qp_idx 0\n"
        )
    }

    fn read(excerpts: &LogExcerpts) -> LogFacts {
        let mut reader = Reader::default();
        for piece in &excerpts.pieces {
            reader.start(Place { file: String::new(), line: piece.lines_before + 1 });
            reader.feed(&piece.text);
        }
        reader.finish()
    }

    fn size(excerpts: &LogExcerpts) -> usize {
        excerpts.pieces.iter().map(|piece| piece.text.len()).sum()
    }

    #[test]
    fn a_healthy_log_leaves_little_but_its_last_lines() {
        let kept = excerpts((STEP.repeat(30_000) + "End").as_bytes());
        let last = kept.pieces.last().unwrap();
        assert!(size(&kept) < 24 << 10 && kept.dropped == 0, "{}", size(&kept));
        assert_eq!((last.lines_through(), last.text.ends_with(b"-19\nEnd")), (30_000, true));
    }

    #[test]
    fn a_flood_leaves_its_first_errors_each_new_kind_and_the_tail() {
        let flood = completion(5).repeat(26_000);
        let log = [completion(10), flood, completion(12), completion(5).repeat(200), STEP.repeat(200), "End\n".into()];
        let kept = excerpts(log.concat().as_bytes());
        let errors = read(&kept).errors;
        let line_of = |status| errors.iter().find(|it| it.wc_status == Some(WcStatus(status))).map(|it| it.place.line);
        assert_eq!([line_of(10), line_of(5), line_of(12)], [Some(1), Some(2), Some(26_002)]);
        assert!(kept.pieces.last().unwrap().text.ends_with(b"End\n") && kept.dropped > 0);
        assert!(size(&kept) < Progress::MAX_BYTES as usize + (64 << 10));
    }

    #[test]
    fn a_last_complaint_is_among_the_messages_and_other_last_lines_are_not() {
        let mut excerpter = Excerpter::new(Scope::Messages);
        excerpter.feed((STEP.repeat(100) + "Cannot open mesh.dat\nprivate\n").as_bytes());
        let kept = excerpter.finish();
        assert_eq!(kept.pieces[0].text.trim_ascii(), b"Cannot open mesh.dat");
        assert_eq!(Vec::from_iter(read(&kept).errors.iter().map(|it| it.place.line)), [101]);
    }

    #[test]
    fn a_complaint_in_any_of_the_last_lines_is_handed_over_whatever_is_excerpted_after_it() {
        use crate::logs::Excerpts;
        use crate::logs::ending::TAIL_LINES;

        for (scope, later) in [(Scope::Job, "a warning\n".to_owned()), (Scope::Messages, completion(5))] {
            for between in 0..TAIL_LINES - 1 {
                let log =
                    ["text\n".repeat(100), "Could not open mesh.dat\n".into(), "text\n".repeat(between), later.clone()];
                let (mut excerpter, mut whole, mut sent) =
                    (Excerpter::new(scope), Reader::default(), Excerpts::default());
                excerpter.feed(log.concat().as_bytes());
                whole.feed(log.concat().as_bytes());
                sent.add("", excerpter.finish(), 1 << 20);
                assert!(sent.excerpts.iter().any(|lines| lines.text.contains("mesh.dat")), "{scope:?} {between}");
                let lines = |facts: LogFacts| Vec::from_iter(facts.errors.iter().map(|it| it.place.line));
                assert_eq!(lines(sent.read()), lines(whole.finish()), "{scope:?} {between}");
            }
        }
    }

    #[test]
    fn discarded_text_keeps_its_lines_counted() {
        let mut excerpter = Excerpter::default();
        excerpter.feed((STEP.repeat(100) + &completion(10)).as_bytes());
        excerpter.discard();
        excerpter.feed(completion(12).as_bytes());
        let errors = read(&excerpter.finish()).errors;
        assert_eq!(Vec::from_iter(errors.iter().map(|it| (it.wc_status, it.place.line))), [(Some(WcStatus(12)), 102)]);
    }
}
