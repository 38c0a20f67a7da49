//! Each rule looks for one kind of fault, in one file. It says what it saw, where and when, and `chain` tests that.

mod adapter;
mod bit_errors;
mod congestion;
pub mod crossing;
pub mod host_down;
mod kernel;
mod link_down;
mod link_errors;
pub mod link_test;
mod logged;
mod memlock;
mod path_loss;
mod pause;
mod process_exit;
mod refusal;
mod scheduler;
mod settings;
mod slow_link;
pub mod steps;
pub mod switch;

use super::candidate::Candidate;
use super::facts::RuleContext;

type Rule = for<'c> fn(&'c RuleContext<'c>) -> Vec<Candidate<'c>>;

/// Between candidates that are equally well supported, the earlier wins.
pub const ALL: &[Rule] = &[
    adapter::find,
    host_down::find,
    kernel::find,
    process_exit::find,
    link_down::find,
    memlock::find,
    settings::find,
    link_errors::find,
    link_test::find,
    refusal::find,
    logged::find,
    scheduler::find,
    congestion::find,
    pause::find,
    slow_link::find,
    bit_errors::find,
    crossing::find,
    path_loss::find,
];
