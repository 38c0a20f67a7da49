//! The table of a log's errors, with their consequences folded beneath.

use askama::Template;
use fabricwatch_core::logs::{Fault, LogError};
use fabricwatch_core::model::WcStatus;
use fabricwatch_core::verdict::Diagnosis;

use crate::words;

/// A table longer than this helps nobody; the API has every error that was kept.
const MOST_ERROR_ROWS: usize = 100;

#[derive(Template)]
#[template(path = "job/errors.html")]
pub(super) struct Errors<'a> {
    pub diagnosis: &'a Diagnosis,
    /// Absent for a pasted log.
    pub json_url: Option<String>,
}

struct ErrorRow<'a> {
    error: &'a LogError,
    is_first: bool,
}

struct ErrorTable<'a> {
    rows: Vec<ErrorRow<'a>>,
    total: usize,
}

impl Errors<'_> {
    fn causes(&self) -> ErrorTable<'_> {
        self.errors_where(|row| !row.is_consequence())
    }

    fn consequences(&self) -> ErrorTable<'_> {
        self.errors_where(|row| row.is_consequence())
    }

    fn errors_where(&self, wanted: impl Fn(&ErrorRow) -> bool) -> ErrorTable<'_> {
        let numbered = self.diagnosis.errors.iter().enumerate();
        let all = numbered.map(|(at, error)| ErrorRow { error, is_first: self.diagnosis.first_error == Some(at) });
        let mut rows: Vec<_> = all.filter(wanted).collect();
        let total = rows.len();
        let mut seen = 0;
        rows.retain(|row| {
            seen += 1;
            seen <= MOST_ERROR_ROWS || row.is_first
        });
        ErrorTable { rows, total }
    }
}

impl ErrorRow<'_> {
    fn is_consequence(&self) -> bool {
        let error = self.error;
        !self.is_first
            && (error.repeats || error.fault == Fault::Consequence || error.wc_status == Some(WcStatus::FLUSHED))
    }

    fn what(&self) -> String {
        let stated = self.error.wc_status.map(|status| status.to_string());
        stated.or(self.error.async_event.map(|event| event.to_string())).unwrap_or(fault_words(self.error.fault).into())
    }

    fn reporter(&self) -> String {
        let error = self.error;
        party([error.host.clone(), error.device.clone(), error.rank.map(|rank| format!("rank {rank}"))])
    }

    fn peer(&self) -> String {
        let error = self.error;
        let address = error.peer_addr.clone().or(error.peer_lid.map(|lid| format!("LID {lid}")));
        party([error.peer_host.clone(), address, error.peer_rank.map(|rank| format!("rank {rank}"))])
    }
}

fn party(names: [Option<String>; 3]) -> String {
    let stated: Vec<_> = names.into_iter().flatten().collect();
    if stated.is_empty() { "–".into() } else { stated.join(", ") }
}

fn fault_words(fault: Fault) -> &'static str {
    match fault {
        Fault::Completion => "failed work request",
        Fault::AsyncEvent => "asynchronous event",
        Fault::TransportTimeout => "transport timeout",
        Fault::Watchdog => "watchdog timeout",
        Fault::LinkDown => "link down",
        Fault::Hardware => "hardware fault",
        Fault::HostLost => "host lost",
        Fault::Crash => "crash",
        Fault::Abort => "abort",
        Fault::OutOfMemory => "out of memory",
        Fault::Killed => "killed",
        Fault::TimeLimit => "time limit",
        Fault::ResourceRefused => "resource refused",
        Fault::ConnectionSetup => "connection setup",
        Fault::Misconfigured => "wrong setting",
        Fault::HostSoftware => "driver or service",
        Fault::FileSystem => "file system error",
        Fault::NoAnswer => "no answer",
        Fault::Cancelled => "cancelled",
        Fault::Failure => "failure",
        Fault::PortInactive => "no active port",
        Fault::Unrecognised => "unrecognised",
        Fault::Notice => "warning",
        Fault::Consequence => "consequence",
    }
}
