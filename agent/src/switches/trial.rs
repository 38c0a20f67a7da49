//! `--trial`: prints what each switch gives.

use std::collections::HashMap;
use std::io::Write;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use fabricwatch_core::physical::Module;

use super::cabling::only_far_end;
use super::feeds::Feeds;
use super::reading::{Port, Reading};
use super::switch::count_bad_frames_once;
use crate::clock::Clock;

const PATIENCE: Duration = Duration::from_secs(120);
/// The subscriptions of one switch begin a moment apart.
const SETTLING: Duration = Duration::from_secs(2);

/// Fails if any switch cannot be read.
pub fn run(mut all: Vec<Feeds>) -> anyhow::Result<ExitCode> {
    let (clock, deadline, mut status) = (Clock::set_from_wall(), Instant::now() + PATIENCE, ExitCode::SUCCESS);
    all.iter_mut().try_for_each(|feeds| feeds.start(clock, PATIENCE))?;
    std::thread::sleep(SETTLING);
    let mut out = std::io::stdout().lock();
    for feeds in &all {
        let mut news = feeds.collect_first(clock, deadline);
        feeds.collect_modules(deadline, &mut news);
        let (main, modules) =
            (news.main.unwrap_or_else(|| Err("it has not answered in time".into())), news.modules.unwrap_or_default());
        for outcome in [main].into_iter().chain(news.extra) {
            match outcome {
                Ok(Reading { name, mut ports, shortfall, .. }) => {
                    ports.values_mut().for_each(count_bad_frames_once);
                    let (count, up) = (ports.len(), ports.values().filter(|port| port.state.is_up()).count());
                    let shortfall = shortfall.map(|why| format!("; {why}")).unwrap_or_default();
                    writeln!(
                        out,
                        "{} is {}: {count} ports, {up} up{shortfall}",
                        feeds.address,
                        name.as_deref().unwrap_or("unnamed")
                    )?;
                    ports.iter().try_for_each(|(name, port)| {
                        writeln!(out, "  {name}: {}", describe(port, modules.get(name)))
                    })?;
                }
                Err(why) => {
                    writeln!(out, "{}: {why}", feeds.address)?;
                    status = ExitCode::FAILURE;
                }
            }
        }
    }
    Ok(status)
}

fn describe(port: &Port, module: Option<&Module>) -> String {
    let mut facts = vec![if port.is_disabled { "disabled" } else { port.state.as_str() }.to_owned()];
    facts.extend(port.mbps.filter(|_| port.state.is_up()).map(|mbps| format!("{} Gb/s", f64::from(mbps) / 1000.0)));
    facts.extend(
        only_far_end(&port.neighbours, &HashMap::new()).map(|far| format!("to {} {}", far.node, far.interface)),
    );
    let module = module.or(port.measurement.as_ref().and_then(|it| it.module.as_ref()));
    facts.extend(module.and_then(|module| module.rx_power.lowest()).map(|(_, dbm)| format!("light {dbm:.1} dBm")));
    facts.push(format!("{} counters", port.counters.len()));
    let errors = port.counters.iter().filter(|(counter, value)| counter.signal().is_link_error() && **value > 0);
    facts.extend(errors.map(|(counter, value)| format!("{counter} {value}")));
    facts.join(", ")
}
