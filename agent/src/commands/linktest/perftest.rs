//! Runs `ib_write_bw`, and reads its report.

use std::io::{self, Read};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use fabricwatch_core::linktest::{MESSAGE_BYTES, Sent};
use fabricwatch_core::model::PortName;

use crate::commands::node::{Task, printable};

const POLL: Duration = Duration::from_millis(20);
const RECONNECT: Duration = Duration::from_millis(100);
const MOST_OUTPUT_BYTES: u64 = 1 << 20;
/// About a second, as NCCL long had. The default of 67 ms expires on a path that is merely busy.
const QP_TIMEOUT: &str = "18";

pub struct Perftest {
    pub program: PathBuf,
    pub options: Vec<String>,
}

pub struct Receiver {
    process: Process,
    pub tcp_port: u16,
}

impl Perftest {
    /// Whether it can be started. Its exit status says nothing, since some releases give 1 for `--version`.
    pub fn check(&self, wait: Duration) -> Result<(), String> {
        let mut command = Command::new(&self.program);
        command.arg("--version");
        self.start(command)?.finish(Instant::now() + wait / 4).map(drop)
    }

    pub fn receive(&self, port: &PortName, seconds: u32) -> Result<Receiver, String> {
        let free = TcpListener::bind((Ipv4Addr::UNSPECIFIED, 0)).and_then(|listener| listener.local_addr());
        let tcp_port = free.map_err(|error| format!("no TCP port is free: {error}"))?.port();
        Ok(Receiver { process: self.start(self.command(port, seconds, tcp_port))?, tcp_port })
    }

    /// perftest does not wait for its receiver to listen, so it is started again until `connected_by`.
    pub fn send(
        &self,
        port: &PortName,
        seconds: u32,
        to: SocketAddr,
        connected_by: Instant,
        deadline: Instant,
    ) -> Result<Sent, String> {
        loop {
            let mut command = self.command(port, seconds, to.port());
            command.arg(to.ip().to_string());
            let (_, output) = self.start(command)?.finish(deadline)?;
            if !output.contains("Couldn't connect to") || Instant::now() >= connected_by {
                return parse(&output);
            }
            thread::sleep(RECONNECT);
        }
    }

    fn command(&self, port: &PortName, seconds: u32, tcp_port: u16) -> Command {
        let mut command = Command::new(&self.program);
        command.args(["-d", &port.device, "-i", &port.port.to_string(), "-p", &tcp_port.to_string()]);
        command.args(["-D", &seconds.to_string(), "-f", "0", "-s", &MESSAGE_BYTES.to_string(), "-u", QP_TIMEOUT, "-F"]);
        command.args(&self.options);
        command
    }

    fn start(&self, command: Command) -> Result<Process, String> {
        Process::start(command)
            .map_err(|error| format!("cannot start {} ({error}): install perftest", self.program.display()))
    }
}

impl Receiver {
    /// A receiver that was killed leaves its sender unanswered, which is no fault of a link. One that exits with an error
    /// has only lost its sender, or never had one.
    pub fn finish(self, deadline: Instant) -> Result<(), String> {
        let (status, _) = self.process.finish(deadline)?;
        status.code().map(drop).ok_or_else(|| format!("perftest was ended by {status}"))
    }
}

/// A child that ends with its owner.
struct Process {
    child: Child,
    output: Option<Task<Vec<u8>>>,
}

impl Process {
    fn start(mut command: Command) -> io::Result<Process> {
        let (reader, writer) = io::pipe()?;
        command.env_remove("FABRICWATCH_TOKEN").stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
        let output = Task::start(move || {
            let mut output = Vec::new();
            _ = reader.take(MOST_OUTPUT_BYTES).read_to_end(&mut output);
            output
        })?;
        Ok(Process { child: command.spawn()?, output: Some(output) })
    }

    fn finish(mut self, deadline: Instant) -> Result<(ExitStatus, String), String> {
        loop {
            if let Some(status) = self.child.try_wait().map_err(|error| error.to_string())? {
                let output =
                    self.output.take().and_then(|task| task.result_by(deadline.max(Instant::now() + RECONNECT)));
                return Ok((status, String::from_utf8_lossy(&output.unwrap_or_default()).into_owned()));
            }
            if Instant::now() >= deadline {
                return Err("perftest did not end in time".into());
            }
            thread::sleep(POLL);
        }
    }
}

impl Drop for Process {
    /// It does not wait: a process that hangs in a driver cannot be killed.
    fn drop(&mut self) {
        _ = self.child.kill();
    }
}

/// Takes the count of messages and not the bandwidth, which perftest gives as 0 if it cannot measure the CPU's clock.
fn parse(output: &str) -> Result<Sent, String> {
    // Status 12 is "retry exceeded". Newer releases put its name before the number.
    if output
        .lines()
        .any(|line| line.contains("Failed status") && (line.contains("status 12:") || line.contains("(12):")))
    {
        return Ok(Sent::Unanswered);
    }
    let mut report = output.lines().skip_while(|line| !line.contains("#iterations"));
    let messages = report.find_map(|line| {
        let mut numbers = line.split_whitespace().map(|word| word.parse::<u64>().ok());
        numbers.next()?.filter(|bytes| *bytes == MESSAGE_BYTES).and(numbers.next()?)
    });
    messages.map(Sent::Messages).ok_or_else(|| {
        // The lines of its banner are rules, or have a colon after a space.
        let said =
            output.lines().map(str::trim).filter(|line| line.starts_with(char::is_alphabetic) && !line.contains(" : "));
        let said = Vec::from_iter(said);
        format!("perftest gave no result: {:.300}", printable(&said[said.len().saturating_sub(3)..].join("; ")))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const HEADER: &str = " #bytes     #iterations    BW peak[MB/sec]    BW average[MB/sec]   MsgRate[Mpps]\n";

    #[test]
    fn only_a_report_or_exhausted_retries_are_a_result() {
        let after_header = |text: &str| parse(&format!("{HEADER}{text}"));
        assert_eq!(
            after_header(" 65536      374000           0.00               0.00   \t\t   0.0\n"),
            Ok(Sent::Messages(374_000))
        );
        assert_eq!(after_header(" Failed status 12: wr_id 0 syndrom 0x81\n"), Ok(Sent::Unanswered));
        assert_eq!(
            after_header(" Failed status-transport retry counter exceeded (12): wr_id 0 syndrom 0x81\n"),
            Ok(Sent::Unanswered)
        );
        assert!(after_header(" Failed status 4: wr_id 0 syndrom 0x32\n").is_err());
        assert_eq!(parse("Couldn't allocate MR\n"), Err("perftest gave no result: Couldn't allocate MR".into()));
    }
}
