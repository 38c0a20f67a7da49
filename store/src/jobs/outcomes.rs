//! `JobUpdate::outcome` in SQL. A test of the job list checks that the two agree.

use fabricwatch_core::model::Outcome;

/// The condition that a row of `jobs` has a wanted outcome. It is never NULL.
pub(crate) fn has_outcome(is_wanted: impl Fn(Outcome) -> bool) -> String {
    let answer = |outcome| u8::from(is_wanted(outcome));
    let by_state = Outcome::STATES.map(|(state, outcome)| format!("WHEN '{state}' THEN {}", answer(outcome))).join(" ");
    let [succeeded, failed, running, unknown] =
        [Outcome::Succeeded, Outcome::Failed, Outcome::Running, Outcome::Unknown].map(answer);
    format!(
        "(CASE LOWER(state) {by_state} ELSE CASE
             WHEN exit_code = 0 THEN {succeeded} WHEN exit_code <> 0 THEN {failed} WHEN ended IS NULL THEN {running}
             WHEN state = 'completed' THEN {succeeded} ELSE {unknown} END END = 1)"
    )
}
