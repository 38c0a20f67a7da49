//! What the user typed, and the checked value that the agent runs on.

use std::env;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, ensure};
use bytesize::ByteSize;
use glob::Pattern;
use ureq::http::Uri;

use crate::platform::{Devices, Glob};
use crate::uplink::{Client, Credentials};

#[derive(Clone, clap::Args)]
pub struct Reporting {
    /// The server, such as https://head:9470; repeat it, or use commas, for several that share a database
    #[arg(long, env = "FABRICWATCH_SERVER", value_name = "URL", value_parser = server, value_delimiter = ',')]
    server: Vec<String>,
    #[command(flatten)]
    credentials: Credentials,
    /// The name to report [default: this host's]
    #[arg(long, value_name = "NAME", value_parser = host_name)]
    hostname: Option<String>,
    /// Holds the spool [default: /var/lib/fabricwatch-agent for root, else ~/.local/state/fabricwatch-agent/NAME]
    #[arg(long, value_name = "DIR")]
    state_dir: Option<PathBuf>,
    /// An earlier --state-dir, whose undelivered readings are moved over at the start
    #[arg(long, value_name = "DIR", env = "FABRICWATCH_OLD_STATE_DIR")]
    old_state_dir: Option<PathBuf>,
    /// The most that undelivered readings may take on disk, at least 64KiB
    #[arg(long, default_value = "64MiB", value_name = "SIZE", value_parser = spool_limit)]
    spool_limit: u64,
}

#[derive(clap::Args)]
pub struct Flags {
    #[command(flatten)]
    reporting: Reporting,
    /// Where sysfs is mounted
    #[arg(long, default_value = "/sys", value_name = "DIR")]
    sysfs: PathBuf,
    /// Where procfs is mounted
    #[arg(long, default_value = "/proc", value_name = "DIR")]
    procfs: PathBuf,
    /// Where the device files are, among them the kernel's log
    #[arg(long, default_value = "/dev", value_name = "DIR")]
    dev: PathBuf,
    /// Time between readings, from 100ms to 1h
    #[arg(long, default_value = "5s", value_name = "TIME", value_parser = duration)]
    interval: Duration,
    /// Watch only the devices that match, such as 'mlx5_[0-3]'; repeat it or use commas
    #[arg(long, value_name = "GLOB", value_delimiter = ',', value_parser = glob)]
    include: Vec<Pattern>,
    /// Never read the devices that match; wins over --include
    #[arg(long, value_name = "GLOB", value_delimiter = ',', value_parser = glob)]
    exclude: Vec<Pattern>,
    /// Never load the kernel probe that sees other processes' QP, CQ and SRQ events
    #[arg(long)]
    no_probe: bool,
    /// Never ask the RAS port of an NCCL job on this host, whose traffic has stopped, which ranks it waits for
    #[arg(long)]
    no_ras: bool,
    /// Read NVIDIA adapters' modules and error rates once an hour with this program, mlxlink or mstlink. It needs root
    #[arg(long, value_name = "PROGRAM")]
    mlxlink: Option<PathBuf>,
    /// Follow the job output that matches, such as '/scratch/*/slurm-*.out'; %j may mark the job's id. Repeatable
    #[arg(long, value_name = "GLOB")]
    watch: Vec<Glob>,
    /// Follow the logs of jobs' pods in this folder, usually /var/log/pods. The server needs --kubernetes
    #[arg(long, value_name = "DIR")]
    pod_logs: Option<PathBuf>,
    /// Learn jobs from squeue, and follow their output with their users' rights; give it to one host's agent
    #[arg(long)]
    slurm: bool,
    /// Time between calls of squeue
    #[arg(long, default_value = "5s", value_name = "TIME", value_parser = duration, requires = "slurm")]
    slurm_interval: Duration,
}

#[derive(Default)]
pub struct Settings {
    /// With no slash at its end.
    /// One URL, or several with commas between.
    pub server: Option<String>,
    pub credentials: Credentials,
    pub host: String,
    pub devices: Devices,
    pub procfs: PathBuf,
    pub state_dir: PathBuf,
    pub old_state_dir: Option<PathBuf>,
    pub dev: PathBuf,
    pub spool_limit: u64,
    pub interval: Duration,
    pub probe: bool,
    pub asks_ras: bool,
    pub mlxlink: Option<PathBuf>,
    pub watch: Vec<Glob>,
    pub pod_logs: Option<PathBuf>,
    /// Set if Slurm is to be asked.
    pub slurm_interval: Option<Duration>,
    /// This process reports a subnet, and not this host.
    pub sweeps: bool,
}

impl Reporting {
    /// The settings, with no source turned on.
    pub fn settings(self, interval: Duration) -> anyhow::Result<Settings> {
        let host = self.hostname.unwrap_or_else(|| rustix::system::uname().nodename().to_string_lossy().into_owned());
        let state_dir = self.state_dir.map_or_else(|| default_state_dir(&host), Ok)?;
        let server = (!self.server.is_empty()).then(|| self.server.join(","));
        let (spool_limit, procfs) = (self.spool_limit, "/proc".into());
        let (credentials, old_state_dir) = (self.credentials, self.old_state_dir);
        Ok(Settings {
            server,
            credentials,
            host,
            state_dir,
            old_state_dir,
            spool_limit,
            interval,
            procfs,
            ..Settings::default()
        })
    }
}

impl Flags {
    pub fn has_server(&self) -> bool {
        !self.reporting.server.is_empty()
    }

    pub fn check(self) -> anyhow::Result<Settings> {
        ensure!(self.sysfs.is_dir(), "--sysfs {} is not a folder", self.sysfs.display());
        Ok(Settings {
            devices: Devices { sysfs: self.sysfs, include: self.include, exclude: self.exclude },
            procfs: self.procfs,
            dev: self.dev,
            probe: !self.no_probe,
            asks_ras: !self.no_ras,
            mlxlink: self.mlxlink,
            watch: self.watch,
            pod_logs: self.pod_logs.map(std::path::absolute).transpose()?,
            slurm_interval: self.slurm.then_some(self.slurm_interval),
            ..self.reporting.settings(self.interval)?
        })
    }
}

impl Settings {
    /// Reports as `KIND@HOST` and `suffix`, with a spool of its own in the state folder.
    pub fn report_a_subnet(&mut self, kind: &str, suffix: &str) {
        self.host = format!("{kind}@{}{suffix}", self.host);
        for dir in self.old_state_dir.iter_mut().chain([&mut self.state_dir]) {
            dir.push(format!("{kind}{suffix}"));
        }
        self.sweeps = true;
    }

    pub fn client(&self) -> anyhow::Result<Client> {
        let server = self.server.as_ref().context("give --server URL, or set FABRICWATCH_SERVER")?;
        Client::new(server, self.credentials.clone())
    }
}

fn default_state_dir(host: &str) -> anyhow::Result<PathBuf> {
    let folder = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    if let Some(from_systemd) = folder("STATE_DIRECTORY") {
        return Ok(from_systemd);
    }
    if rustix::process::geteuid().is_root() {
        return Ok("/var/lib/fabricwatch-agent".into());
    }
    let base = folder("XDG_STATE_HOME").or_else(|| Some(env::home_dir()?.join(".local/state")));
    // A cluster's nodes share home folders.
    Ok(base.context("there is no home folder: give --state-dir")?.join("fabricwatch-agent").join(host))
}

fn server(text: &str) -> anyhow::Result<String> {
    let uri: Uri = text.trim().parse()?;
    ensure!(matches!(uri.scheme_str(), Some("http" | "https")), "it must start with http:// or https://");
    ensure!(uri.query().is_none() && !text.contains(['@', '#']), "it must have no user, query or fragment");
    Ok(uri.to_string().trim_end_matches('/').to_owned())
}

fn host_name(text: &str) -> anyhow::Result<String> {
    ensure!((1..=253).contains(&text.len()), "a host name has 1 to 253 characters");
    let is_stray = |c: char| c == '/' || c.is_whitespace() || c.is_control();
    ensure!(!text.contains(is_stray), "a host name has no spaces or slashes");
    Ok(text.to_owned())
}

pub fn duration(text: &str) -> anyhow::Result<Duration> {
    let length = text.parse::<jiff::SignedDuration>().ok().context("write it like 200ms, 5s or 1m")?;
    ensure!((100..=3_600_000).contains(&length.as_millis()), "it must be from 100ms to 1h");
    Ok(length.unsigned_abs())
}

fn spool_limit(text: &str) -> anyhow::Result<u64> {
    let size = text.parse::<ByteSize>().ok().context("write it like 500KiB or 64MiB")?;
    ensure!(size >= ByteSize::kib(64), "it must be at least 64KiB");
    Ok(size.as_u64())
}

fn glob(text: &str) -> anyhow::Result<Pattern> {
    Ok(Pattern::new(text.trim())?)
}
