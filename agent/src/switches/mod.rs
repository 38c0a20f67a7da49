//! `fabricwatch-agent switches`: reads Ethernet switches' ports, modules and neighbours over SNMP and gNMI.
//!
//! `snmp` and `gnmi` each give a [`reading::Reading`] of one switch, on a thread of its own (`feeds`). `switch` turns
//! those into changes, `cabling` turns their neighbours into cables, and `source` puts all switches into one batch.

mod cabling;
mod feeds;
mod gnmi;
mod reading;
mod secrets;
mod snmp;
mod source;
mod switch;
mod targets;
#[cfg(test)]
mod tests;
mod trial;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::ensure;

use self::feeds::Feeds;
use self::source::SwitchesSource;
use crate::runner::Runner;
use crate::settings::{self, Reporting};

#[derive(clap::Args)]
#[command(after_help = "The server's agent token is read from FABRICWATCH_TOKEN. SNMP v2c takes \
FABRICWATCH_SNMP_COMMUNITY. SNMP v3 takes FABRICWATCH_SNMP_USER, FABRICWATCH_SNMP_AUTH_PASSWORD and, to encrypt, \
FABRICWATCH_SNMP_PRIV_PASSWORD. gNMI takes FABRICWATCH_GNMI_USER and FABRICWATCH_GNMI_PASSWORD. With _FILE at its end, \
each of these names a file that holds the value.")]
pub struct Options {
    /// Poll these switches over SNMP, such as leaf[01-32] or 10.0.0.1:161
    #[arg(long, value_name = "HOST", num_args = 1..)]
    snmp: Vec<String>,
    /// The same, from a file with a switch on each line
    #[arg(long, value_name = "FILE")]
    snmp_file: Option<PathBuf>,
    /// Subscribe to these switches over gNMI, on port 9339 unless HOST:PORT says otherwise
    #[arg(long, value_name = "HOST", num_args = 1..)]
    gnmi: Vec<String>,
    /// The same, from a file with a switch on each line
    #[arg(long, value_name = "FILE")]
    gnmi_file: Option<PathBuf>,
    #[command(flatten)]
    protocols: snmp::Protocols,
    #[command(flatten)]
    certificates: gnmi::Certificates,
    /// The priorities that must not drop packets [default: those on which a switch has sent PFC frames]
    #[arg(long, value_name = "PRIORITY", value_delimiter = ',', value_parser = clap::value_parser!(u8).range(0..8))]
    lossless: Vec<u8>,
    /// Time between readings, from 100ms to 1h
    #[arg(long, default_value = "30s", value_name = "TIME", value_parser = settings::duration)]
    interval: Duration,
    /// Read each switch once, print what it gives, and upload nothing
    #[arg(long)]
    trial: bool,
    #[command(flatten)]
    reporting: Reporting,
}

pub fn run(options: Options) -> anyhow::Result<ExitCode> {
    crate::platform::log_to_stderr();
    let polled = targets::list(&options.snmp, options.snmp_file.as_deref(), snmp::PORT)?;
    let subscribed = targets::list(&options.gnmi, options.gnmi_file.as_deref(), gnmi::PORT)?;
    ensure!(
        !polled.is_empty() || !subscribed.is_empty(),
        "name the switches with --snmp, --snmp-file, --gnmi or --gnmi-file"
    );
    let sessions = polled.into_iter().map(|target| snmp::Session::new(target, options.protocols));
    let sessions = sessions.collect::<anyhow::Result<_>>()?;
    let subscriptions = gnmi::Subscription::to_each(subscribed, &options.certificates, options.interval)?;
    crate::platform::raise_open_file_limit();
    let feeds = Feeds::pair(sessions, subscriptions);
    if options.trial {
        return trial::run(feeds);
    }
    let mut settings = options.reporting.settings(options.interval)?;
    let client = settings.client()?;
    settings.report_a_subnet(source::NAME, "");
    let source = SwitchesSource::new(feeds, &options.lossless, options.interval);
    Runner::start(&settings, client, vec![Box::new(source)])?.run();
    Ok(ExitCode::SUCCESS)
}
