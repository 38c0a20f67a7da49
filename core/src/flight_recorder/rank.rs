//! What is kept of one rank's dump: where it stopped in each group, and when it came to each collective.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::entries::{Detail, Dump, Entry, MOST_GROUPS};
use crate::collectives::{Call, Ranks, bounded};
use crate::logs::call_and_caller;
use crate::model::{MINUTE, Millis, Span, StackFrame, Time};

/// The calls that are kept before the one where a rank stopped. Another rank may have stopped at one of those.
const EARLIER_CALLS: u64 = 3;
/// This many times of completion are enough to compare clocks.
const KEPT_COMPLETIONS: usize = 32;
const MOST_TRANSFERS: usize = 16;
/// `[0, 1, ...]` for the most ranks that a job may have.
const LONGEST_RANK_LIST: usize = 8 * Ranks::MOST as usize;
const NANOS_PER_MILLI: i64 = 1_000_000;

pub struct RankDump {
    pub(super) rank: u32,
    /// The highest rank of any of its groups, where the dump lists their members.
    pub(super) highest_rank: Option<u32>,
    /// From its first entry to its last.
    pub(super) span: Option<Span>,
    /// Its oldest entries have been overwritten.
    pub(super) has_wrapped: bool,
    /// It records when the GPU starts each collective.
    pub(super) has_starts: bool,
    /// It had been in its last collective for long, or that is unknown.
    pub(super) has_waited: bool,
    pub(super) groups: BTreeMap<String, GroupRecord>,
    /// The group of its last collective.
    pub(super) last_group: Option<String>,
}

#[derive(Default)]
pub struct GroupRecord {
    pub description: String,
    /// Empty where the dump does not list them.
    pub members: Ranks,
    /// The number of its last collective.
    pub entered: u64,
    /// NCCL records completions. Gloo only retires an entry, whether it completed or timed out.
    pub shows_completion: bool,
    /// Its first collective that is known not to have completed, and whether that had started.
    pub unfinished: Option<(u64, bool)>,
    /// Batched sends counted as collectives before PyTorch 2.6, so that the ranks' numbers drift apart.
    pub is_misnumbered: bool,
    /// By number, the calls around the one where it stopped.
    pub calls: BTreeMap<u64, Called>,
    pub transfers: Vec<Transfer>,
    /// When it came to each collective up to `entered`, in milliseconds since the start of its dump's span.
    pub arrivals: Vec<i32>,
    /// When it found some of the last collectives to have completed, by number.
    pub completions: Vec<(u64, Time)>,
}

pub struct Called {
    pub call: Call,
    pub site: Option<StackFrame>,
}

/// A send or receive that has not completed.
pub struct Transfer {
    /// Counts within the group.
    pub peer: usize,
    pub called: Called,
}

fn time(nanos: Option<i64>) -> Option<Time> {
    nanos.filter(|nanos| *nanos > 0).map(|nanos| Time(nanos / NANOS_PER_MILLI))
}

impl RankDump {
    pub(super) fn of<D: Detail>(rank: u32, written: Option<Time>, dump: Dump<D>) -> Result<RankDump, String> {
        let created = || dump.entries.iter().filter_map(|entry| time(Some(entry.time_created_ns)));
        let span = created().min().zip(created().max()).map(|(from, to)| Span::new(from, to));
        let (mut by_group, mut last_group) = (BTreeMap::<&str, Vec<(&Entry<D>, i32)>>::new(), None);
        let mut free_since = None;
        for entry in &dump.entries {
            // A CPU queues collectives ahead of its GPU, which cannot come to one before it has finished the last.
            let arrival = time(entry.time_discovered_started_ns).or(time(Some(entry.time_created_ns)).max(free_since));
            free_since = free_since.max(time(entry.time_discovered_completed_ns));
            let offset =
                arrival.zip(span).map_or(0, |(time, span)| (time - span.from).clamp(0, i32::MAX.into()) as i32);
            let name = entry.process_group.as_ref().map(|(name, _)| &*name.0).or((entry.pg_id == 0).then_some("0"));
            name.into_iter().for_each(|name| by_group.entry(name).or_default().push((entry, offset)));
            last_group = name;
            if by_group.len() > MOST_GROUPS {
                return Err(format!("it has more than {MOST_GROUPS} process groups"));
            }
        }
        let mut groups: BTreeMap<_, _> =
            by_group.iter().map(|(name, all)| (bounded(name), GroupRecord::of(all))).collect();
        let mut highest_rank = None;
        for (name, config) in dump.pg_config.iter().take(MOST_GROUPS) {
            let list = Some(&*config.ranks.0).filter(|list| list.len() <= LONGEST_RANK_LIST).unwrap_or_default();
            let members: Ranks = serde_json::from_str::<Vec<u32>>(list).unwrap_or_default().into_iter().collect();
            highest_rank = highest_rank.max(members.last());
            // Gloo files every group under an empty name.
            if !name.is_empty() {
                groups.entry(bounded(name)).or_default().members = members;
            }
        }
        let has_timed_out = |entry: &Entry<D>| entry.retired && entry.state.0 != "completed" && !is_gloo(entry);
        let patience = |entry: &Entry<D>| entry.timeout_ms.unwrap_or(MINUTE).clamp(0, MINUTE) * 9 / 10;
        let idle: Option<Millis> = written.zip(span).map(|(written, span)| written - span.to);
        Ok(RankDump {
            rank,
            highest_rank,
            span,
            has_wrapped: dump.entries.first().is_some_and(|entry| entry.record_id > 0),
            has_starts: dump.entries.iter().any(|entry| entry.state.0 == "started"),
            has_waited: dump.entries.iter().any(has_timed_out)
                || dump.entries.last().is_some_and(|last| idle.is_none_or(|idle| idle >= patience(last))),
            groups,
            last_group: last_group.map(bounded),
        })
    }

    /// From its first entry to its last.
    pub fn span(&self) -> Option<Span> {
        self.span
    }

    /// The call at which it stopped in the group of its last collective.
    pub(super) fn last_call(&self) -> Option<&Called> {
        let record = self.groups.get(self.last_group.as_ref()?)?;
        record.calls.get(&record.stopped_at())
    }

    pub(super) fn has_sites(&self) -> bool {
        self.last_call().is_some_and(|called| called.site.is_some())
    }

    /// Keeps at most `limit` arrivals in each group. Returns how many are left in all.
    pub(super) fn keep_last(&mut self, limit: usize) -> usize {
        let keep = |record: &mut GroupRecord| {
            record.arrivals.drain(..record.arrivals.len().saturating_sub(limit));
            record.arrivals.shrink_to_fit();
            record.arrivals.len()
        };
        self.groups.values_mut().map(keep).sum()
    }
}

fn is_gloo<D>(entry: &Entry<D>) -> bool {
    entry.profiling_name.0.starts_with("gloo:")
}

/// `all_reduce` from `nccl:all_reduce`, and `send` from `nccl:send 0->1`.
fn operation<'a, D>(entry: &'a Entry<D>) -> &'a str {
    let name = &*entry.profiling_name.0;
    let name = name.split_once(':').map_or(name, |(_, name)| name);
    name.split_once(' ').map_or(name, |(name, _)| name)
}

/// The other side of `send 0->1` or `recv 1<-0`.
fn peer<D>(entry: &Entry<D>) -> Option<usize> {
    entry.profiling_name.0.rsplit_once(['>', '-'])?.1.parse().ok()
}

fn is_unfinished<D>(entry: &Entry<D>) -> bool {
    if is_gloo(entry) { !entry.retired } else { entry.state.0 != "completed" }
}

impl GroupRecord {
    fn of<D: Detail>(entries: &[(&Entry<D>, i32)]) -> GroupRecord {
        let (mut record, mut collectives) = (GroupRecord::default(), Vec::<(&Entry<D>, i32)>::new());
        let (mut transfers, mut follows_transfer) = (Vec::<&Entry<D>>::new(), false);
        for &(entry, arrival) in entries {
            let (is_transfer, is_batch) = (peer(entry).is_some(), operation(entry) == "coalesced");
            if is_transfer || entry.is_p2p || is_batch && follows_transfer {
                // The sends of a batch complete with the entry that follows them.
                match is_unfinished(entry) {
                    true => transfers.extend(Some(entry).filter(|_| is_transfer)),
                    false if is_batch => transfers.clear(),
                    false => {}
                }
                record.is_misnumbered |= !entry.is_p2p;
            } else {
                // The parts of a coalesced collective share its number, and the last has its state.
                let earlier = collectives.last().map(|(last, _)| last.collective_seq_id);
                if earlier == Some(entry.collective_seq_id) {
                    collectives.pop();
                } else if earlier.and_then(|earlier| earlier.checked_add(1)) != Some(entry.collective_seq_id) {
                    collectives.clear();
                }
                collectives.push((entry, arrival));
            }
            follows_transfer = is_transfer;
        }
        let transfer = |entry: &&Entry<D>| Some(Transfer { peer: peer(entry)?, called: Called::of(entry) });
        record.transfers = transfers.iter().take(MOST_TRANSFERS).filter_map(transfer).collect();
        let described = entries.first().and_then(|(entry, _)| entry.process_group.as_ref());
        record.description = described.map_or("default_pg".to_owned(), |(_, description)| bounded(&description.0));

        let all = || collectives.iter().map(|(entry, _)| *entry);
        record.entered = all().next_back().map_or(0, |last| last.collective_seq_id);
        record.shows_completion = !all().any(is_gloo);
        // An entry that was never updated is no wait if a later one has completed.
        let unfinished = all().rev().take_while(|entry| is_unfinished(entry)).last();
        record.unfinished = unfinished.map(|entry| (entry.collective_seq_id, entry.state.0 == "started"));
        let kept = record.stopped_at().saturating_sub(EARLIER_CALLS)..=record.stopped_at();
        let calls = all().filter(|entry| kept.contains(&entry.collective_seq_id));
        record.calls = calls.map(|entry| (entry.collective_seq_id, Called::of(entry))).collect();
        record.arrivals = collectives.iter().map(|(_, arrival)| *arrival).collect();
        let completed =
            all().rev().filter_map(|it| Some((it.collective_seq_id, time(it.time_discovered_completed_ns)?)));
        record.completions = completed.take(KEPT_COMPLETIONS).collect();
        record
    }

    /// Its first unfinished collective, or else its last.
    pub fn stopped_at(&self) -> u64 {
        self.unfinished.map_or(self.entered, |(sequence, _)| sequence)
    }

    pub fn is_default(&self) -> bool {
        self.description == "default_pg"
    }
}

impl Called {
    fn of<D: Detail>(entry: &Entry<D>) -> Called {
        #[derive(Deserialize)]
        struct Listed {
            name: String,
            filename: String,
            line: i64,
        }
        let frame = |Listed { name, filename, line }| StackFrame {
            function: Some(bounded(&name)),
            source: Some(filename.chars().filter(|c| !c.is_control()).take(240).collect()),
            line: line.try_into().ok().filter(|line| *line > 0),
            ..StackFrame::default()
        };
        let frames: Vec<Listed> = entry.frames.as_ref().and_then(D::decode).unwrap_or_default();
        let site = call_and_caller(&Vec::from_iter(frames.into_iter().map(frame))).1;

        let operation = bounded(operation(entry));
        let input = || {
            // Tensors of other shapes match, as long as they have as many elements.
            let sizes: Vec<Vec<u64>> = entry.input_sizes.as_ref()?.decode()?;
            let elements = sizes.first()?.iter().try_fold(1_u64, |product, size| product.checked_mul(*size))?;
            let types: Vec<String> = entry.input_dtypes.as_ref().and_then(D::decode).unwrap_or_default();
            Some(bounded(&types.first().map_or(format!("{elements} elements"), |kind| format!("{elements} {kind}"))))
        };
        let input = Call::has_equal_inputs(&operation).then(input).flatten().unwrap_or_default();
        Called { call: Call { operation, input }, site }
    }
}
