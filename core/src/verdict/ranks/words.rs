//! A line-up in sentences.

use crate::collectives::{Culprit, Lapse, LineUp, Ranks, Source, Straggler, Wait};
use crate::model::{Hostlist, Millis, SECOND, describe_duration};
use crate::verdict::log::capitalised;

const MOST_WAITS: usize = 4;

/// "rank 2 on n1", or "process 41 on 192.0.2.1" where only that is known.
pub fn who(culprit: &Culprit) -> String {
    let name = match culprit.pid {
        Some(pid) if culprit.ranks.is_empty() => format!("process {pid}"),
        None if culprit.ranks.is_empty() => "some processes".to_owned(),
        _ => culprit.ranks.describe(),
    };
    if culprit.hosts.is_empty() { name } else { format!("{name} on {}", Hostlist::fold(&culprit.hosts)) }
}

/// What a culprit did, in a few words that follow its name.
pub fn lapse(lapse: Lapse, source: Source) -> &'static str {
    match lapse {
        Lapse::OtherCollective => "made another call",
        Lapse::OtherOrder => "called collectives in another order",
        Lapse::Unresponsive => "did not answer NCCL's RAS",
        Lapse::NeverArrived => "never arrived",
        Lapse::NeverStarted => "never started it on the GPU",
        Lapse::CameAlone => "came alone",
        Lapse::NeverFinished => "never finished",
        Lapse::Silent if source == Source::Dumps => "left no dump",
        Lapse::Silent => "reported no timeout",
    }
}

fn count(ranks: &Ranks) -> String {
    if ranks.len() == 1 { ranks.describe() } else { format!("{} other ranks", ranks.len()) }
}

/// `None` where the line-up says no more than the first error does.
pub fn summary(line_up: &LineUp) -> Option<String> {
    let sentence = match (line_up.culprits.first(), line_up.waits.first()) {
        (Some(culprit), Some(wait)) => of_culprit(line_up, culprit, wait),
        (Some(culprit), None) => format!("{} {}", who(culprit), lapse(culprit.lapse, line_up.source)),
        (None, Some(wait)) => without_a_culprit(line_up, wait)?,
        (None, None) => return None,
    };
    let why = match line_up.culprits.first().map(|culprit| culprit.lapse) {
        Some(Lapse::NeverArrived | Lapse::Silent) => {
            " Nothing shows yet what held it up: its program, its files or its host."
        }
        Some(Lapse::NeverStarted | Lapse::NeverFinished) => " Look at its GPU and its links.",
        Some(Lapse::Unresponsive) => " It is stopped or dead, or its host cannot be reached.",
        _ => "",
    };
    let is_several = line_up.culprits.first().is_some_and(|culprit| culprit.ranks.len() > 1);
    let why = if is_several {
        why.replace("It is", "Each is").replace(" it ", " them ").replace(" its ", " their ")
    } else {
        why.to_owned()
    };
    let second = line_up.culprits.get(1).map(|it| format!(" Also, {} {}.", who(it), lapse(it.lapse, line_up.source)));
    Some(format!("{}.{why}{}", capitalised(&sentence), second.unwrap_or_default()))
}

fn of_culprit(line_up: &LineUp, culprit: &Culprit, wait: &Wait) -> String {
    let (who, name) = (who(culprit), wait.name());
    let waited = if line_up.waiting.is_empty() { "the others".to_owned() } else { count(&line_up.waiting) };
    let at = culprit.site.as_ref().map(|site| format!(" in {site}")).unwrap_or_default();
    match (culprit.lapse, &culprit.call, &wait.call) {
        (Lapse::OtherCollective, Some(own), Some(usual)) => {
            let others = count(&wait.waiting.without(&line_up.blamed()));
            match own.operation == usual.operation {
                true => format!("{who} gave {name} {}{at}, where {others} gave it {}", own.input, usual.input),
                false => format!("{who} called {}{at}, where {others} called {name}", own.operation),
            }
        }
        (Lapse::OtherOrder, ..) => {
            let elsewhere = line_up.waits.iter().find(|other| other.waiting.overlaps(&culprit.ranks));
            let elsewhere = elsewhere.map_or("another collective".to_owned(), Wait::name);
            format!(
                "{who} called collectives in another order: it waited in {elsewhere}{at}, for ranks that waited for it in {name}"
            )
        }
        (Lapse::NeverArrived, ..) => format!("{who} never arrived at {name}, and {waited} waited"),
        (Lapse::NeverStarted, ..) => format!("{who} queued {name} and its GPU never started it, so {waited} waited"),
        (Lapse::CameAlone, ..) => format!("{who} entered {name}{at}, and the {} did not", count(&wait.absent)),
        (Lapse::NeverFinished, ..) => {
            format!("{who} never finished {name}, which {} other ranks completed", wait.completed)
        }
        (other, ..) => format!("{who} {}, while {waited} waited in {name}", lapse(other, line_up.source)),
    }
}

fn without_a_culprit(line_up: &LineUp, wait: &Wait) -> Option<String> {
    let (name, waiting) = (wait.name(), wait.waiting.len());
    if !wait.disputed.is_empty() {
        let calls = Vec::from_iter(wait.disputed.iter().map(ToString::to_string)).join(", and ");
        return Some(format!("the ranks made different calls as {name}, and no call has a majority: {calls}"));
    }
    if !wait.absent.is_empty() {
        let text = format!("{} waited in {name} for {}", wait.waiting.describe(), wait.absent.describe());
        return Some(format!("{text}, and nothing singles out the rank at which the waiting began"));
    }
    if line_up.source == Source::Dumps && !line_up.unreported.is_empty() {
        let (waiting, unreported) = (wait.waiting.describe(), line_up.unreported.describe());
        return Some(format!(
            "{waiting} waited in {name}, and there are no dumps of {unreported}, where the waiting may have begun"
        ));
    }
    if wait.sequence.is_none() || waiting < 2 || !line_up.unreported.is_empty() || line_up.source == Source::Ras {
        return None;
    }
    let completed = if wait.completed == 0 {
        "none completed it".to_owned()
    } else {
        format!("only {} did complete it", wait.completed)
    };
    Some(match line_up.is_size_known {
        true => format!(
            "every rank of its group entered {name}, and {completed}, so no rank is to blame: look at the GPUs and links"
        ),
        false => format!(
            "all {} ranks of its group that reported had entered {name}, and {completed}. Unless the job had more ranks, none is to blame: look at the GPUs and links",
            waiting + wait.completed
        ),
    })
}

/// The waits, from where they began, and where the culprits were.
pub fn evidence(line_up: &LineUp) -> Vec<String> {
    let source = match line_up.source {
        Source::Dumps => "By the flight recorder",
        Source::Log => "By the log",
        Source::Ras => "By NCCL's RAS",
    };
    let of_wait = |(index, wait): (usize, &Wait)| {
        let lead = if index == 0 { format!("{source}, ") } else { "In turn, ".to_owned() };
        let waiting = Some(wait.waiting.without(&line_up.blamed())).filter(|ranks| !ranks.is_empty());
        let site = wait.site.as_ref().map(|site| format!(", called from {site}")).unwrap_or_default();
        let absent = if wait.absent.is_empty() { String::new() } else { format!(", for {}", wait.absent.describe()) };
        format!(
            "{lead}{} waited in {}{site}{absent}.",
            waiting.as_ref().unwrap_or(&wait.waiting).describe(),
            wait.name()
        )
    };
    let of_culprit = |(index, culprit): (usize, &Culprit)| {
        let last = culprit.call.as_ref().filter(|_| culprit.lapse == Lapse::NeverArrived).map(|call| {
            let site = culprit.site.as_ref().map(|site| format!(", called from {site}")).unwrap_or_default();
            format!("The last collective of {} was {}{site}.", who(culprit), call.operation)
        });
        let call =
            culprit.call.as_ref().filter(|_| culprit.lapse == Lapse::OtherCollective).map(|call| format!(": {call}"));
        let lapse = format!("{} {}{}.", who(culprit), lapse(culprit.lapse, line_up.source), call.unwrap_or_default());
        (line_up.culprits.len() > 1)
            .then(|| if index > 0 { format!("Also, {lapse}") } else { capitalised(&lapse) })
            .into_iter()
            .chain(last)
    };
    let mut waits = line_up.waits.iter().take(MOST_WAITS).enumerate().map(of_wait);
    let more = line_up.waits.len().saturating_sub(MOST_WAITS).saturating_add(line_up.waits_omitted);
    let first = waits.next().into_iter().chain(line_up.culprits.iter().enumerate().flat_map(of_culprit));
    first.chain(waits).chain((more > 0).then(|| format!("Ranks waited in {more} more collectives."))).collect()
}

/// The line of the program from which each culprit made its last call.
pub fn sites(line_up: &LineUp) -> impl Iterator<Item = String> {
    line_up
        .culprits
        .iter()
        .filter_map(|it| Some(format!("The last call of {} was from {}.", who(it), it.site.as_ref()?)))
}

/// "rank 2 on n1"
pub fn name(straggler: &Straggler) -> String {
    format!("rank {}{}", straggler.rank, straggler.host.as_ref().map(|host| format!(" on {host}")).unwrap_or_default())
}

fn delay(length: Millis) -> String {
    match length {
        ..SECOND => format!("{length} ms"),
        _ if length < 10 * SECOND => format!("{:.1} s", length as f64 / SECOND as f64),
        _ => describe_duration(length),
    }
}

pub fn straggler(straggler: &Straggler) -> String {
    let Straggler { late, collectives, delay_ms, span, .. } = straggler;
    let (name, delay, since) = (name(straggler), delay(*delay_ms), span.from.time_of_day());
    format!(
        "By the flight recorder, {name} came last to {late} of {collectives} collectives from {since} on, by about {delay}."
    )
}

/// `stragglers` is not empty.
pub fn slowed(stragglers: &[Straggler]) -> String {
    let (worst, others) = (&stragglers[0], Ranks::from_iter(stragglers[1..].iter().map(|it| it.rank)));
    let also = if others.is_empty() { String::new() } else { format!(", as did {}", others.describe()) };
    format!(
        "{} kept coming last to collectives, by about {}{also}, and the others waited for {}% of the time from {} on.",
        capitalised(&name(worst)),
        delay(worst.delay_ms),
        worst.percent_lost,
        worst.span.from.time_of_day()
    )
}
