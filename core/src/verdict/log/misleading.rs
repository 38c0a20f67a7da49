//! Library messages that mislead the reader.

use super::Case;
use super::cause::Cause;
use crate::logs::{Fault, Library, LogError};
use crate::model::WcStatus;

/// The answer must fit a screen.
const MOST_SHOWN: usize = 2;

struct MisleadingMessage {
    applies: fn(&Case, &LogError) -> bool,
    correction: &'static str,
}

const fn message(applies: fn(&Case, &LogError) -> bool, correction: &'static str) -> MisleadingMessage {
    MisleadingMessage { applies, correction }
}

fn openib(error: &LogError, status: WcStatus) -> bool {
    error.library == Library::Openib && error.wc_status == Some(status)
}

fn says(error: &LogError, words: &str) -> bool {
    error.text.contains(words)
}

/// Those that blame the wrong party come before those that only confuse.
const MISLEADING_MESSAGES: &[MisleadingMessage] = &[
    message(
        |_, error| error.library == Library::Openib && Cause::of(error) == Some(Cause::QueueEvent),
        "Open MPI says \"connectivity problems within the fabric\" for every event; this one concerns a process's own \
         queue or memory.",
    ),
    message(
        |_, error| openib(error, WcStatus::RECEIVER_NOT_READY),
        "Open MPI's text suspects the fabric, but \"receiver not ready\" is an answer from the peer.",
    ),
    message(
        |case, error| openib(error, WcStatus::RETRY_EXCEEDED) && case.cause != Cause::LinkDown,
        "Open MPI's text blames the fabric for every exceeded retry count, also when the peer died.",
    ),
    message(
        |_, error| openib(error, WcStatus::LOCAL_PROTECTION) && says(error, "PROTOCOL"),
        "Open MPI's \"LOCAL PROTOCOL ERROR\" is a misnomer: status 4 is a protection error, from a buffer that was not \
         registered.",
    ),
    message(
        |_, error| openib(error, WcStatus::REMOTE_INVALID_REQUEST),
        "Open MPI's \"INVALID REQUEST ERROR\" leaves out \"remote\": it was the peer that refused.",
    ),
    message(
        |case, error| says(error, "exiting improperly") && case.first.library == Library::Openib,
        "\"Exiting improperly\" follows every fatal transport error, and does not mean that MPI_Finalize was forgotten.",
    ),
    message(
        |_, error| error.library == Library::Ucx && says(error, "Caught signal") && error.fault == Fault::Crash,
        "UCX prints \"Caught signal\" for any crash in the process, so its name there does not implicate the network.",
    ),
    message(
        |case, error| {
            says(error, "Endpoint timeout") && case.first.wc_status.is_some_and(|s| s.is_reply() || s.is_local())
        },
        "UCX says \"Endpoint timeout\" for a failed endpoint, whatever failed; this status is not a timeout.",
    ),
    message(
        |case, error| {
            let is_lined_up = case.facts.line_ups.iter().any(|it| it.waiting.len() > 1 || !it.culprits.is_empty());
            error.fault == Fault::Watchdog && case.cause == Cause::Watchdog && !is_lined_up
        },
        "The ranks that report a timeout are those left waiting. Suspect one that printed nothing.",
    ),
    message(
        |_, error| says(error, "non-fatal") && Cause::of(error) == Some(Cause::LinkDown),
        "NCCL calls a port error \"non-fatal\", but it means that the link went down.",
    ),
    message(
        |case, error| says(error, "or there was a network error") && case.cause.is_symptom(),
        "NCCL's \"remote process exited or there was a network error\" covers both: NCCL does not know which.",
    ),
    message(
        |_, error| error.library == Library::Nccl && error.vendor_err == Some(81),
        "NCCL prints in decimal: its vendor error 81 is 0x51, not the 0x81 that goes with exceeded retries.",
    ),
    message(
        |case, error| says(error, "OFI") && says(error, "Input/output error") && case.cause.is_symptom(),
        "libfabric's \"Input/output error\" is not about files. It stands for any failed transfer, also to a peer that \
         has exited.",
    ),
    message(
        |_, error| error.library == Library::IntelMpi && says(error, "status=0x"),
        "Intel MPI's \"status=0x\" number is DAPL's own code, not a verbs completion status.",
    ),
    message(
        |_, error| says(error, "CANCELLED") && says(error, "NODE FAILURE"),
        "The host in Slurm's CANCELLED line is the one that printed it, which need not be the one that failed.",
    ),
    message(
        |_, error| error.library == Library::Psm && says(error, "err=23"),
        "PSM2's error 23 covers a dead link, busy contexts and an interrupted call alike; the line before it says which.",
    ),
    message(
        |_, error| says(error, "Abort(") && says(error, " on node "),
        "MPICH's \"on node\" is followed by a rank, not by a host's number.",
    ),
    message(
        |case, error| says(error, "BAD TERMINATION") && case.cause == Cause::Killed,
        "Hydra's \"EXIT CODE: 9\" is a signal, which Hydra itself also sends to the other ranks when one fails.",
    ),
];

pub fn corrections(case: &Case) -> impl Iterator<Item = String> {
    let found = MISLEADING_MESSAGES
        .iter()
        .filter(|message| case.facts.errors.iter().any(|error| (message.applies)(case, error)));
    found.take(MOST_SHOWN).map(|message| message.correction.to_owned())
}
