//! `fabricwatch-agent ufm`: reports a subnet as a sweeper does, from UFM's telemetry. It sends nothing on the fabric.

mod endpoint;
mod measurements;
mod source;
#[cfg(test)]
mod tests;

use std::time::Duration;

use anyhow::ensure;
use ureq::http::Uri;

use self::source::UfmSource;
use crate::runner::Runner;
use crate::settings::{self, Reporting};

#[derive(clap::Args)]
#[command(after_help = "The server's agent token is read from FABRICWATCH_TOKEN.")]
pub struct Options {
    /// An endpoint, such as http://ufm:9001/csv/metrics; repeat it for http://ufm:9002/csv/xcset/low_freq_debug
    #[arg(long, value_name = "URL", required = true, value_parser = url)]
    url: Vec<Uri>,
    /// Time between requests to each endpoint, from 100ms to 1h
    #[arg(long, default_value = "30s", value_name = "TIME", value_parser = settings::duration)]
    interval: Duration,
    #[command(flatten)]
    reporting: Reporting,
}

pub fn run(options: Options) -> anyhow::Result<()> {
    crate::platform::log_to_stderr();
    let mut settings = options.reporting.settings(options.interval)?;
    let client = settings.client()?;
    settings.report_a_subnet(source::NAME, "");
    Runner::start(&settings, client, vec![Box::new(UfmSource::new(options.url, options.interval))])?.run();
    Ok(())
}

fn url(text: &str) -> anyhow::Result<Uri> {
    let uri: Uri = text.trim().parse()?;
    ensure!(matches!(uri.scheme_str(), Some("http" | "https")), "it must start with http:// or https://");
    // The URL is shown in the source's status.
    ensure!(!uri.authority().is_some_and(|it| it.as_str().contains('@')), "it must have no user or password");
    Ok(uri)
}
