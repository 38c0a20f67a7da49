//! A link keeps going down.

use std::num::NonZeroU64;

use super::link::LinkState;
use super::{AlertContext, Finding, Rule, Stage, Within};
use crate::links::Condition;
use crate::model::{MINUTE, describe_duration};

/// A link goes down as its host stops, and again as firmware, the boot loader and the driver each take it over.
const DOWNS_OF_A_RESTART: u64 = 4;

settings! {
    Critical,
    quiet: 30 * MINUTE,
    falls: NonZeroU64 = const { NonZeroU64::new(3).unwrap() },
    within: Within = Within(30 * MINUTE),
}

pub fn find(context: &AlertContext, state: &LinkState) -> Option<Finding> {
    let (settings, last) = (&context.rules.link_flapping, state.last_link_down()?);
    let recent =
        state.condition.down_events.iter().filter(|went_down| last.from - went_down.span.from <= settings.within.0);
    let flaps = Condition { down_events: recent.cloned().collect(), ..Condition::default() }.flaps();
    let what = format!("is flapping: it went down {flaps} times within {}", describe_duration(settings.within.0));
    (flaps >= settings.falls.get()).then(|| Finding {
        stage: if context.is_news(last, state.interval) {
            state.stage_of_link_down(context, last)
        } else {
            Stage::KeepOpen
        },
        is_doubtful: flaps < settings.falls.get().saturating_add(DOWNS_OF_A_RESTART)
            && state.may_be_restart(context, last),
        detail: format!("It last went down at {} (limit: {} times).", last.to.time_of_day(), settings.falls),
        ..state.finding(Rule::LinkFlapping, last, &what)
    })
}
