//! What can slow a job on one link or adapter, whether or not the job's traffic shows that it did.

use crate::model::Slowdown;
use std::collections::BTreeMap;

use super::RuleContext;
use super::pace::median;
use super::traffic::{LARGEST_PACKET, MOVING, byte_rate, per_second};
use crate::links::{Link, Mismatch};
use crate::model::Confidence::Medium;
use crate::model::EvidenceKind::Counters;
use crate::model::{HOUR, MINUTE, NextStep, Pcie, PortInfo, Signal, SlowdownCause, Span, Spans, Suspect, Verdict};
use crate::telemetry::{Flow, MOSTLY_PAUSED, PortHistory};
use crate::verdict::finding::Finding;
use crate::verdict::rules::steps;
use crate::verdict::{commands, shell};

/// A link that carries this share of what it can is full.
pub const FULL: f64 = 0.7;
/// Errors at this multiple of a link's threshold cost enough retransmissions to slow a job.
pub const SLOWING_ERRORS: f64 = 100.0;
/// So many losses, or timeouts, in a minute keep senders waiting for much of it.
const HEAVY_LOSS: f64 = 600.0;
const HEAVY_TIMEOUTS: f64 = 6.0;
/// The share of a PCIe link's transfers that is left for data.
const PCIE_EFFICIENCY: f64 = 0.85;
/// A link with less than this share of the traffic of its host's busiest is not used by the job.
const USED: f64 = 0.05;
/// A link with less than this share of its rate carries no bulk data.
const BULK: f64 = 0.01;

pub struct SlowingCause<'a> {
    pub link: &'a Link,
    pub kind: SlowdownCause,
    /// When it was there.
    pub during: Spans,
    /// When the link is seen to have been a bottleneck.
    pub limiting: Spans,
    /// The share of the link's capacity that it takes away, if that is known.
    pub loss: Option<f64>,
    /// As a clause, like [`Finding::cause`].
    what: String,
}

/// Whether each link that the job may have used on `host` was watched throughout, and had no such cause.
pub fn is_host_clear(context: &RuleContext, host: &str, span: Span) -> bool {
    let Some(agent) = context.reporter(host) else { return false };
    let links = context.usage.links_of(&context.case, host);
    let was_watched = |index: &usize| {
        let condition = context.condition(&context.case.fabric.links[*index], span);
        let gaps = condition.watched.gaps(span);
        !condition.may_hide_errors() && gaps.iter().all(|gap| gap.length() <= agent.patience())
    };
    !links.is_empty() && links.iter().all(was_watched) && on_host(context, host, span).is_empty()
}

pub fn on_host<'a>(context: &RuleContext<'a>, host: &str, span: Span) -> Vec<SlowingCause<'a>> {
    let fabric = context.case.fabric;
    let links = Vec::from_iter(context.usage.links_of(&context.case, host).into_iter().map(|it| &fabric.links[it]));
    let mut causes: Vec<_> = links.iter().flat_map(|link| on_link(context, link, span)).collect();
    if !causes.is_empty() {
        let load = |link: &Link| {
            let mut total = Flow::default();
            traffic(context, link, context.timing.run).for_each(|(_, flow)| total += *flow);
            (total.watched_ms > 0).then(|| byte_rate(&total))
        };
        let busiest = links.iter().filter_map(|link| load(link)).fold(0.0, f64::max);
        let least = (USED * busiest).min(MOVING * LARGEST_PACKET as f64 / USED);
        causes.retain(|cause| load(cause.link).is_none_or(|load| load > least));
    }
    causes
}

pub fn on_link<'a>(context: &RuleContext<'a>, link: &'a Link, span: Span) -> Vec<SlowingCause<'a>> {
    let causes = [pcie, reduced_rate, small_mtu, errors, paused].map(|find| find(context, link, span));
    causes.into_iter().flatten().collect()
}

/// The link's traffic, from the first of its watchers for which that was loaded.
fn traffic<'a>(context: &RuleContext<'a>, link: &Link, span: Span) -> impl Iterator<Item = &'a (Span, Flow)> + use<'a> {
    let flows = context.case.flows;
    let buckets = link.ports_that_count(true).map(|port| flows.of(port)).find(|buckets| !buckets.is_empty());
    buckets.unwrap_or_default().iter().filter(move |(bucket, flow)| bucket.overlaps(span) && flow.watched_ms > 0)
}

/// The buckets in which the link's traffic `fits`. Adjacent ones join.
fn buckets(context: &RuleContext, link: &Link, span: Span, fits: impl Fn(&Flow) -> bool) -> Spans {
    let fitting = traffic(context, link, span).filter(|(_, flow)| fits(flow));
    fitting.map(|(bucket, _)| bucket.widened(0, 1)).collect()
}

fn filled(context: &RuleContext, link: &Link, span: Span, mbps: f64) -> Spans {
    buckets(context, link, span, |flow| byte_rate(flow) * 8.0 / 1e6 >= FULL * mbps)
}

fn ports<'a>(context: &RuleContext<'a>, link: &'a Link) -> impl Iterator<Item = &'a PortHistory> + use<'a> {
    let seen = context.case.seen;
    link.ends.iter().flat_map(move |end| end.ports(seen))
}

/// A setting of a link that was lower for a time than it should be.
struct Reduced<T> {
    during: Spans,
    lowest: T,
    /// The highest that the link itself had.
    highest: T,
}

/// Finds when a setting was under `usual`, or under what the link had at another time. `size` orders its values.
fn reduced<'a, T: Copy>(
    context: &RuleContext<'a>,
    link: &'a Link,
    span: Span,
    usual: u64,
    setting: impl Fn(&'a PortInfo) -> Option<T>,
    size: impl Fn(T) -> u64,
) -> Option<Reduced<T>> {
    let value = |info: &'a PortInfo| setting(info).filter(|_| info.state.is_up() && !info.gone);
    let (port, highest) = ports(context, link).find_map(|port| {
        let until_the_end = port.versions.iter().filter(|it| it.time <= context.timing.run.to + MINUTE);
        Some((port, until_the_end.filter_map(|it| value(&it.info)).max_by_key(|it| size(*it))?))
    })?;
    let values = port.versions_in(span).filter_map(|(held, version)| Some((held, value(&version.info)?)));
    let low = Vec::from_iter(values.filter(|(_, value)| size(*value) < usual.max(size(highest))));
    let lowest = low.iter().map(|(_, value)| *value).min_by_key(|value| size(*value))?;
    Some(Reduced { during: low.iter().map(|(held, _)| *held).collect(), lowest, highest })
}

fn mismatch<'a>(link: &'a Link, setting: &str) -> Option<&'a Mismatch> {
    link.remarks.mismatches.iter().find(|mismatch| mismatch.setting == setting)
}

fn reduced_rate<'a>(context: &RuleContext<'a>, link: &'a Link, span: Span) -> Option<SlowingCause<'a>> {
    let expected = link.peers_rate.as_deref().or(link.remarks.baseline_rate.as_deref());
    let usual = expected.map_or(0, |rate| rate.mbps.into());
    let Reduced { during, lowest, highest } =
        reduced(context, link, span, usual, |info| info.rate.as_ref(), |rate| rate.mbps.into())?;
    let usual = expected.filter(|rate| rate.mbps > highest.mbps).unwrap_or(highest);
    Some(SlowingCause {
        link,
        kind: SlowdownCause::LinkRate,
        during,
        limiting: filled(context, link, span, lowest.mbps.into()),
        loss: Some(1.0 - f64::from(lowest.mbps) / f64::from(usual.mbps)),
        what: format!("link {} ran at {lowest} instead of {usual}", link.name()),
    })
}

fn pcie<'a>(context: &RuleContext<'a>, link: &'a Link, span: Span) -> Option<SlowingCause<'a>> {
    let end = &link.ends[0].end;
    let (device, odd) = (end.device.as_ref()?, mismatch(link, "PCIe link"));
    let size = |pcie: Pcie| u64::from(pcie.width) * u64::from(pcie.megatransfers);
    // The link is odd as it is at the end, so its peers have more than that.
    let last = || ports(context, link).find_map(|port| port.version_at(context.timing.run.to)?.info.pcie);
    let usual = odd.and_then(|_| last()).map_or(0, |last| size(last) + 1);
    let Reduced { during, lowest, highest } = reduced(context, link, span, usual, |info| info.pcie, size)?;
    let (limit, rate) = (size(lowest) as f64 * PCIE_EFFICIENCY, f64::from(link.rate.as_ref()?.mbps));
    let usual = odd.map_or_else(|| highest.to_string(), |odd| odd.usual.clone());
    (limit < rate).then(|| SlowingCause {
        link,
        kind: SlowdownCause::Pcie,
        during,
        limiting: filled(context, link, span, limit),
        loss: Some(1.0 - limit / rate),
        what: format!("the PCIe link of {device} on {} ran {lowest} instead of {usual}", end.node),
    })
}

fn small_mtu<'a>(context: &RuleContext<'a>, link: &'a Link, span: Span) -> Option<SlowingCause<'a>> {
    let of_peers = mismatch(link, "MTU").and_then(|odd| odd.usual.parse::<u32>().ok());
    let on_path = |mtu: u32| PortInfo { mtu: Some(mtu), ..PortInfo::default() }.path_mtu().map_or(0, u64::from);
    let Reduced { during, lowest, highest } =
        reduced(context, link, span, of_peers.map_or(0, on_path), |info| info.mtu, on_path)?;
    let bulk = BULK * link.rate.as_ref().map_or(0.0, |rate| f64::from(rate.mbps)) * 1e6 / 8.0;
    // Short messages fit in any MTU.
    let has_full_packets = |flow: &Flow| {
        byte_rate(flow) > bulk && 2 * flow.received_bytes >= flow.received_packets.saturating_mul(on_path(lowest))
    };
    let usual = highest.max(of_peers.unwrap_or(0));
    Some(SlowingCause {
        link,
        kind: SlowdownCause::Mtu,
        during,
        limiting: buckets(context, link, span, has_full_packets),
        loss: None,
        what: format!("the MTU of {} was {lowest} instead of {usual}", link.ends[0].end),
    })
}

fn errors<'a>(context: &RuleContext<'a>, link: &'a Link, span: Span) -> Option<SlowingCause<'a>> {
    let rises = || ports(context, link).flat_map(|port| port.rises_in(span));
    let is_heavy = |signal: Signal, amount: u64, during: Span| {
        let limit = context.case.thresholds.of(signal, link.rate.as_ref());
        let per_hour = amount as f64 * HOUR as f64 / during.length().max(1) as f64;
        limit.is_some_and(|limit| per_hour >= SLOWING_ERRORS * limit.per_hour as f64)
    };
    let heavy = Vec::from_iter(rises().filter(|rise| is_heavy(rise.counter.signal(), rise.amount, rise.span)));
    // Errors come in bursts, so those within a minute of each other are joined. The rate must hold over the whole.
    let joined: Spans = heavy.iter().map(|rise| rise.span.widened(0, MINUTE)).collect();
    let lasting = joined.iter().map(|span| span.widened(0, -MINUTE)).filter(|during| {
        let mut totals = BTreeMap::new();
        for rise in heavy.iter().filter(|rise| rise.span.overlaps(*during)) {
            let total = totals.entry(rise.counter).or_insert(0u64);
            *total = total.saturating_add(rise.amount);
        }
        totals.into_iter().any(|(counter, total)| is_heavy(counter.signal(), total, *during))
    });
    let during: Spans = lasting.filter_map(|during| during.intersection(span)).collect();
    let whole = during.iter().reduce(Span::hull)?;
    let mut totals = BTreeMap::new();
    for rise in context.usage.ports.iter().flat_map(|port| port.history.rises_in(whole)) {
        *totals.entry(rise.counter).or_insert(0.0) += rise.amount as f64;
    }
    // A driver counts one loss under several names.
    let per_minute = |signal: Signal| {
        let totals = totals.iter().filter(|(counter, _)| counter.signal() == signal);
        totals.map(|(_, total)| total * MINUTE as f64 / whole.length().max(MINUTE) as f64).fold(0.0, f64::max)
    };
    let (losses, timeouts) = (per_minute(Signal::Loss), per_minute(Signal::Timeouts));
    let is_limiting = losses >= HEAVY_LOSS || timeouts >= HEAVY_TIMEOUTS;
    (losses + timeouts >= 1.0).then(|| SlowingCause {
        link,
        kind: SlowdownCause::LinkErrors,
        limiting: if is_limiting { during.clone() } else { Spans::default() },
        during,
        loss: None,
        what: format!(
            "link {} was corrupting packets, and the job's adapters resent about {:.0} a minute",
            link.name(),
            losses.max(timeouts)
        ),
    })
}

fn paused<'a>(context: &RuleContext<'a>, link: &'a Link, span: Span) -> Option<SlowingCause<'a>> {
    let share = |micros: u64, flow: &Flow| (per_second(micros, flow) / 1e6).min(1.0);
    let is_paused = |flow: &Flow| share(flow.paused_us, flow) >= MOSTLY_PAUSED;
    let flows = || traffic(context, link, span).map(|(_, flow)| flow).filter(|flow| is_paused(flow));
    let paused = median(flows().map(|flow| share(flow.paused_us, flow)))?;
    let pausing = median(flows().map(|flow| share(flow.pausing_us, flow)))?;
    let (end, during) = (&link.ends[0].end, buckets(context, link, span, is_paused));
    let (kind, what) = match &end.device {
        Some(device) if pausing >= MOSTLY_PAUSED => {
            (SlowdownCause::Pausing, format!("adapter {device} of {} paused its switch port", end.node))
        }
        _ => (SlowdownCause::Paused, format!("link {} was paused", link.name())),
    };
    let what = format!("{what} for {:.0}% of the time", 100.0 * paused);
    Some(SlowingCause { link, kind, limiting: during.clone(), during, loss: Some(paused), what })
}

impl SlowingCause<'_> {
    pub fn finding(&self, context: &RuleContext) -> Finding {
        let (link, host) = (self.link, self.link.host().unwrap_or_default());
        let info = ports(context, link).next().and_then(|port| port.versions.last()).map(|version| &version.info);
        let on_host = |text: &str, command: &str| NextStep::run(text, shell::on_host(host, command)).for_admin();
        let (the_link, the_host) = (Suspect::Link { ends: link.public_ends() }, Suspect::Host { name: host.into() });
        let netdev = info.and_then(|info| info.netdev.as_deref());
        let pauses = netdev.map(|it| on_host("Read its pause counters.", &commands::pause_frames(it)));
        let mut next_steps = Vec::new();
        let (verdict, suspects) = match self.kind {
            SlowdownCause::LinkRate | SlowdownCause::LinkErrors => {
                next_steps = steps::repair(context, link);
                (Verdict::Fabric, vec![the_link])
            }
            SlowdownCause::Paused => {
                next_steps.extend([steps::find_pauses()].into_iter().chain(pauses));
                (Verdict::Fabric, vec![the_link])
            }
            SlowdownCause::Pausing => {
                next_steps.extend([steps::kernel_log(host)].into_iter().chain(pauses));
                next_steps.extend(steps::avoid(context, host));
                (Verdict::Node, vec![the_host, the_link])
            }
            SlowdownCause::Pcie => {
                let device = shell::word(link.ends[0].end.device.as_deref().unwrap_or_default());
                let command = format!("grep . /sys/class/infiniband/{device}/device/*_link_*");
                next_steps.push(on_host("Compare the PCIe link's width and speed with their maximum.", &command));
                next_steps.push(NextStep::advice(format!("Reseat the adapter and its riser in {host}.")).for_admin());
                next_steps.extend(steps::avoid(context, host));
                (Verdict::Node, vec![the_host, the_link])
            }
            SlowdownCause::Mtu => {
                next_steps.push(on_host("Read the MTU, and set it to that of the other hosts.", "ip link"));
                next_steps.extend(steps::avoid(context, host));
                (Verdict::Configuration, vec![the_link, Suspect::Setting { name: "MTU".into() }, the_host])
            }
        };
        let seen = self.during.iter().reduce(Span::hull).unwrap_or_default();
        let text = format!("From {} to {}, {}.", seen.from.time_of_day(), seen.to.time_of_day(), self.what);
        Finding { suspects, next_steps, ..Finding::new(verdict, Medium, self.what.clone()) }.because(Counters, text)
    }

    /// The record of a slowdown by this cause over `span`. `lasts` if a running job is still slowed.
    pub fn slowdown(&self, span: Span, lasts: bool, slowed_seconds: i64, lost_share: Option<f64>) -> Slowdown {
        Slowdown {
            cause: self.kind,
            link: self.link.id.to_string(),
            ends: self.link.public_ends(),
            host: self.link.host().map(String::from),
            since: span.from,
            until: (!lasts).then_some(span.to),
            traffic_share: None,
            slowed_seconds,
            lost_seconds: lost_share.map(|share| (share.max(0.0) * slowed_seconds as f64).round() as i64),
        }
    }

    pub fn lowers_capacity(&self) -> bool {
        matches!(self.kind, SlowdownCause::LinkRate | SlowdownCause::Pcie)
    }

    /// What the minutes in `limiting` show, as a clause.
    pub fn limit(&self) -> &'static str {
        match self.kind {
            SlowdownCause::Pcie => "traffic filled the PCIe link",
            SlowdownCause::LinkRate => "traffic filled the link at its reduced rate",
            SlowdownCause::Mtu => "the port carried bulk data in packets as large as that MTU allows",
            SlowdownCause::LinkErrors => "the job's adapters kept resending",
            SlowdownCause::Pausing | SlowdownCause::Paused => "the link was paused for most of the time",
        }
    }
}
