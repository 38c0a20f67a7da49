//! What is wrong with the link at a port that is up.

use fabricwatch_core::links::Thresholds;
use fabricwatch_core::model::{Health, LinkLayer, describe_duration};
use fabricwatch_core::wire::PortStatus;

use super::history::History;
use super::judge::Level;
use crate::sources::Sample;

/// From NDR on, one lane can be a share of a split cable.
const SLOWEST_SINGLE_LANE_BY_DESIGN: u32 = 100_000;

/// Each fault with its reason. `bond` holds the members of the bond that `port` is in, and `links` the server's view.
pub fn faults(port: &Sample, bond: &[Sample], links: &[PortStatus], history: &History) -> Vec<(Level, String)> {
    let mut faults = match links.iter().find(|link| link.name == port.name) {
        // Trust the server, since it uses the site's own thresholds and sees both ends.
        Some(link) if link.health == Health::Ok => Vec::new(),
        Some(link) if link.health == Health::Degraded => vec![(level(link.unfit), link.reasons.join(", "))],
        // If the server no longer gets the agent's reports, or has yet to see the port up, the history knows more.
        _ => counted(port, history),
    };
    // The server finds a slow link only among peers, which a port may not have.
    faults.extend(slowness(port, bond, history).map(|why| (Level::Critical, why)));
    faults
}

fn level(is_unfit: bool) -> Level {
    if is_unfit { Level::Critical } else { Level::Warning }
}

fn counted(port: &Sample, history: &History) -> Vec<(Level, String)> {
    let (thresholds, rate, flaps) = (Thresholds::default(), port.info.rate.as_ref(), history.flaps(&port.name));
    let times = if flaps == 1 { "once".into() } else { format!("{flaps} times") };
    let went_down = (level(thresholds.are_too_many_flaps(flaps)), format!("it went down {times} within an hour"));
    let errors = history.excess_errors(&port.name, rate).into_iter().map(|increase| {
        let within = describe_duration(increase.span.length());
        let why = format!("{} rose by {} in {within}", increase.counter, increase.amount);
        (level(thresholds.are_too_many_errors(&increase, rate)), why)
    });
    (flaps > 0).then_some(went_down).into_iter().chain(errors).collect()
}

fn slowness(port: &Sample, bond: &[Sample], history: &History) -> Option<String> {
    // A virtual function shows its parent's rate, or a placeholder.
    let rate = port.info.rate.as_ref().filter(|_| port.info.physical_device.is_none())?;
    // Ethernet at 10 and 25 Gb/s has one lane by design.
    if port.info.link_layer == LinkLayer::InfiniBand
        && rate.lanes == Some(1)
        && rate.mbps < SLOWEST_SINGLE_LANE_BY_DESIGN
    {
        return Some(format!("it runs on one lane, at {rate}"));
    }
    if let Some(best) = history.best_rate(&port.name).filter(|best| best.mbps > rate.mbps) {
        return Some(format!("it runs at {rate} where it has run at {best} (remove check.json to accept that)"));
    }
    let others = bond.iter().filter(|other| other.info.state.is_up()).filter_map(|other| other.info.rate.as_ref());
    let fastest = others.max_by_key(|other| other.mbps).filter(|fastest| fastest.mbps > rate.mbps)?;
    Some(format!("it runs at {rate} where another member runs at {fastest}"))
}
