//! The ways in which libraries spell statuses, events and errnos.

use crate::model::{AsyncEvent, WcStatus};

/// `ibv_wc_status_str`, by number.
pub const STATUSES: &[&str] = &[
    "success",
    "local length error",
    "local QP operation error",
    "local EE context operation error",
    "local protection error",
    "Work Request Flushed Error",
    "memory management operation error",
    "bad response error",
    "local access error",
    "remote invalid request error",
    "remote access error",
    "remote operation error",
    "transport retry counter exceeded",
    "RNR retry counter exceeded",
    "local RDD violation error",
    "remote invalid RD request",
    "aborted error",
    "invalid EE context number",
    "invalid EE context state",
    "fatal error",
    "response timeout error",
    "general error",
    "TM error",
    "TM software rendezvous",
];

/// `ibv_event_type_str`, by number.
pub const EVENTS: &[&str] = &[
    "CQ error",
    "local work queue catastrophic error",
    "invalid request local work queue error",
    "local access violation work queue error",
    "communication established",
    "send queue drained",
    "path migrated",
    "path migration request error",
    "local catastrophic error",
    "port active",
    "port error",
    "LID change",
    "P_Key change",
    "SM change",
    "SRQ catastrophic error",
    "SRQ limit reached",
    "last WQE reached",
    "client reregistration",
    "GID table change",
    "WQ fatal",
];

/// Where the kernel's `ib_wc_status_msg` differs from [`STATUSES`].
const KERNEL_STATUSES: &[(&str, u8)] =
    &[("WR flushed", 5), ("memory bind operation error", 6), ("operation aborted", 16)];

/// Where the kernel's `ib_event_msg` differs from [`EVENTS`], for the events that are errors.
const KERNEL_EVENTS: &[(&str, u8)] = &[
    ("QP fatal error", 1),
    ("QP request error", 2),
    ("QP access error", 3),
    ("device fatal error", 8),
    ("SRQ error", 14),
];

/// What `strerror` gives for the errors of verbs and socket calls. A list, since nothing marks where the text ends.
pub const ERRNOS: &[&str] = &[
    "Cannot allocate memory",
    "Out of memory",
    "Invalid argument",
    "Bad address",
    "Bad file descriptor",
    "Resource temporarily unavailable",
    "Operation not permitted",
    "Operation not supported",
    "Protocol not supported",
    "Function not implemented",
    "Permission denied",
    "Input/output error",
    "Remote I/O error",
    "No such device",
    "No such file or directory",
    "No space left on device",
    "No data available",
    "Too many open files",
    "Device or resource busy",
    "Interrupted system call",
    "Connection timed out",
    "Connection refused",
    "Connection reset by peer",
    "No route to host",
    "Network is unreachable",
    "Network is down",
    "Cannot assign requested address",
    "Broken pipe",
    "Address already in use",
    "No buffer space available",
    "Message too long",
    "Numerical result out of range",
    "Software caused connection abort",
    "Transport endpoint is not connected",
    "Operation canceled",
];

/// `strsignal`, for the signals that end a job.
pub const SIGNALS: &[&str] = &[
    "Illegal instruction",
    "Aborted",
    "Bus error",
    "Floating point exception",
    "Killed",
    "Segmentation fault",
    "Terminated",
];
const SIGNAL_NAMES: &[&str] = &["SIGILL", "SIGABRT", "SIGBUS", "SIGFPE", "SIGKILL", "SIGSEGV", "SIGTERM"];
const SIGNAL_NUMBERS: [u8; 7] = [4, 6, 7, 8, 9, 11, 15];

pub fn signal_named(text: &str) -> Option<u8> {
    position(SIGNALS, text).or_else(|| position(SIGNAL_NAMES, text)).map(|known| SIGNAL_NUMBERS[known])
}

/// A shell exits with 128 plus the signal that ended its command.
pub fn signal_of_shell_status(status: u8) -> Option<u8> {
    status.checked_sub(128).filter(|signal| SIGNAL_NUMBERS.contains(signal))
}

/// Hydra prints a signal's number as if it were an exit code.
pub fn signal_of_wait_status(status: u8) -> Option<u8> {
    signal_of_shell_status(status | 128)
}

/// Where `text` is in `list`, however it was wrapped.
pub fn position(list: &[&str], text: &str) -> Option<usize> {
    let letters = |text: &'_ str| text.bytes().filter(|byte| *byte != b' ').collect::<Vec<u8>>();
    let wanted = letters(text);
    list.iter().position(|known| letters(known).eq_ignore_ascii_case(&wanted))
}

fn number(by_number: &[&str], kernel: &[(&str, u8)], text: &str) -> Option<u8> {
    let in_kernel = || kernel.iter().find(|(words, _)| position(&[words], text).is_some()).map(|(_, number)| *number);
    position(by_number, text).map(|number| number as u8).or_else(in_kernel)
}

/// `None` for "success" too.
pub fn status_worded(text: &str) -> Option<WcStatus> {
    number(STATUSES, KERNEL_STATUSES, text).filter(|number| *number > 0).map(WcStatus)
}

pub fn event_worded(text: &str) -> Option<AsyncEvent> {
    number(EVENTS, KERNEL_EVENTS, text).map(|number| AsyncEvent(number.into()))
}

/// Takes a name of `verbs.h`, or of the older VAPI, without its prefix.
pub fn status_named(name: &str) -> Option<WcStatus> {
    let name = match name {
        "REM_INV_REQ" => "REM_INV_REQ_ERR",
        "LOC_ACCS_ERR" => "LOC_ACCESS_ERR",
        name => name,
    };
    WcStatus::all().find(|status| status.name() == Some(name))
}

pub fn event_named(name: &str) -> Option<AsyncEvent> {
    match name {
        "PORT_ERROR" => Some(AsyncEvent::PORT_ERR),
        "CQ_ERROR" => Some(AsyncEvent::CQ_ERR),
        "LOCAL_CATASTROPHIC_ERROR" => Some(AsyncEvent::DEVICE_FATAL),
        "LOCAL_WQ_CATASTROPHIC_ERROR" => Some(AsyncEvent::QP_FATAL),
        "LOCAL_WQ_INV_REQUEST_ERROR" => Some(AsyncEvent::QP_REQ_ERR),
        "LOCAL_WQ_ACCESS_VIOL_ERROR" => Some(AsyncEvent::QP_ACCESS_ERR),
        name => AsyncEvent::from_name(name),
    }
}

/// The status for the syndrome that Mellanox adapters write in a completion.
pub fn status_of_syndrome(syndrome: u32) -> WcStatus {
    WcStatus(match syndrome {
        0x01 | 0x02 | 0x04..=0x06 => syndrome as u8,
        0x10..=0x16 => syndrome as u8 - 9,
        0x22 => 16,
        _ => 21,
    })
}
