//! `fabricwatch-agent sweep`: reads a whole InfiniBand subnet's cabling, routes and counters from one of its ports.

mod attributes;
pub(crate) mod changes;
mod counters;
mod datagram;
mod devices;
mod discover;
mod exchange;
mod fec;
mod keys;
mod source;
mod subnet;
mod sweeper;
mod tables;
#[cfg(test)]
mod testing;
#[cfg(test)]
mod tests;
mod umad;
mod widths;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::Context;
use fabricwatch_core::model::{Millis, SourceState};
use fabricwatch_core::wire::Batch;
use signal_hook::consts::{SIGINT, SIGTERM};

use self::devices::LocalPort;
use self::exchange::{Exchange, Limits};
use self::keys::Keys;
use self::source::SweepSource;
use self::sweeper::Sweeper;
use self::umad::Port;
use crate::clock::Clock;
use crate::runner::Runner;
use crate::settings::{self, Reporting};
use crate::sources::Source;

/// The name of ibsim's simulated adapter.
const SIMULATED_ADAPTER: &str = "ibsim0";

#[derive(clap::Args)]
#[command(after_help = "The server's agent token is read from FABRICWATCH_TOKEN, and the subnet's M_Key, \
    if reading takes one, from FABRICWATCH_M_KEY.")]
pub struct Options {
    #[command(flatten)]
    reporting: Reporting,
    /// Time between sweeps, from 100ms to 1h
    #[arg(long, default_value = "30s", value_name = "TIME", value_parser = settings::duration)]
    interval: Duration,
    /// The adapter to sweep from, such as mlx5_0 [default: the first with an active InfiniBand port]
    #[arg(long, value_name = "NAME", value_parser = adapter)]
    device: Option<String>,
    /// Its port [default: the first that is active]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..10))]
    port: Option<u8>,
    /// The longest between two full discoveries; a change causes one at once
    #[arg(long, default_value = "10m", value_name = "TIME", value_parser = settings::duration)]
    rediscover: Duration,
    /// OpenSM's guid2mkey, where each port has its own M_Key; the file `neighbors` beside it is read too
    #[arg(long, value_name = "FILE")]
    m_key_file: Option<PathBuf>,
    #[command(flatten)]
    limits: Limits,
    /// Sweep this many times without a pause, print what each found and took, and send nothing
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    trial: Option<u32>,
}

pub fn run(options: Options) -> anyhow::Result<ExitCode> {
    let stopping = Arc::new(AtomicBool::new(false));
    for signal in [SIGTERM, SIGINT] {
        signal_hook::flag::register(signal, Arc::clone(&stopping))?;
    }
    if let Some(sweeps) = options.trial {
        return trial(options.open(&stopping)?, sweeps, &stopping);
    }
    crate::platform::log_to_stderr();
    let mut settings = options.reporting.clone().settings(options.interval)?;
    let mut client = settings.client()?;
    let source = options.open(&stopping)?;
    let LocalPort { adapter, number, .. } = &source.exchange.transport.chosen;
    tracing::info!("sweeping from {adapter} port {number}");
    client.is_simulated = adapter == SIMULATED_ADAPTER;
    // A host can run its agent and a sweeper for each of its subnets, with one state folder for all.
    let chosen = options.device.iter().cloned().chain(options.port.map(|number| number.to_string()));
    let suffix: String = chosen.map(|part| format!(":{part}")).collect();
    settings.report_a_subnet("sweep", &suffix);
    Runner::start(&settings, client, vec![Box::new(source)])?.run();
    Ok(ExitCode::SUCCESS)
}

impl Options {
    fn open(&self, stopping: &Arc<AtomicBool>) -> anyhow::Result<SweepSource<Port>> {
        let keys = Keys::new(m_key()?, self.m_key_file.clone())?;
        let port = Port::open(self.device.as_deref(), self.port)?;
        // Reopen the same port. The first active port may be another by then, in another subnet.
        let (adapter, number) = (port.chosen.adapter.clone(), port.chosen.number);
        let reopen = Box::new(move || Port::open(Some(&adapter), Some(number)));
        let exchange = Exchange::new(port, self.limits, keys, Arc::clone(stopping));
        Ok(SweepSource::new(exchange, reopen, Sweeper::new(self.rediscover.as_millis() as Millis)))
    }
}

/// Fails unless the last sweep was complete.
fn trial(mut source: SweepSource<Port>, sweeps: u32, stopping: &AtomicBool) -> anyhow::Result<ExitCode> {
    let clock = Clock::set_from_wall();
    for number in 1..=sweeps {
        let (began, sent_before) = (Instant::now(), source.exchange.sent);
        source.sweep_into(&mut Batch::default(), || clock.now());
        if stopping.load(Ordering::Relaxed) {
            return Ok(ExitCode::FAILURE);
        }
        let (status, seconds) = (source.status(), began.elapsed().as_secs_f64());
        let (ports, requests) = (source.sweeper.subnet.ports().count(), source.exchange.sent - sent_before);
        let trouble = status.reason.map(|reason| format!("; {}: {reason}", status.state.as_str())).unwrap_or_default();
        let read = source.ports_read;
        writeln!(
            std::io::stdout(),
            "sweep {number}: {read} of {ports} ports, {requests} requests, {seconds:.3} s{trouble}"
        )?;
    }
    Ok(if source.status().state == SourceState::Working { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn m_key() -> anyhow::Result<Option<u64>> {
    let text = std::env::var("FABRICWATCH_M_KEY").unwrap_or_default();
    let key =
        |text| keys::number(text).context("FABRICWATCH_M_KEY must be a 64-bit number as in opensm.conf, such as 0x1f");
    Some(text.trim()).filter(|text| !text.is_empty()).map(key).transpose()
}

fn adapter(text: &str) -> anyhow::Result<String> {
    let is_plain = text.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'/');
    anyhow::ensure!(is_plain && (1..20).contains(&text.len()), "write it as ibstat -l does, such as mlx5_0");
    Ok(text.to_owned())
}
