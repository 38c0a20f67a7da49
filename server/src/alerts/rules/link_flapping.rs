//! A link keeps going down.

use std::num::NonZeroU64;

use fabricwatch_core::fabric::Condition;
use fabricwatch_core::model::{MINUTE, describe_duration};

use super::link::LinkState;
use super::{Finding, Rule, Sight, Stage, Within};

settings! {
    Critical,
    quiet: 30 * MINUTE,
    falls: NonZeroU64 = const { NonZeroU64::new(3).unwrap() },
    within: Within = Within(30 * MINUTE),
}

pub fn find(sight: &Sight, state: &LinkState) -> Option<Finding> {
    let (settings, last) = (&sight.rules.link_flapping, state.last_fall()?);
    let recent = state.condition.falls.iter().filter(|fall| last.from - fall.span.from <= settings.within.0);
    let flaps = Condition { falls: recent.cloned().collect(), ..Condition::default() }.flaps();
    let what = format!("is flapping: it went down {flaps} times within {}", describe_duration(settings.within.0));
    (flaps >= settings.falls.get()).then(|| Finding {
        stage: if sight.is_news(last, state.interval) { state.stage_of_fall(sight, last) } else { Stage::Holding },
        detail: format!("It last fell at {} (limit: {} falls).", last.to.time_of_day(), settings.falls),
        ..state.finding(Rule::LinkFlapping, last, &what)
    })
}
