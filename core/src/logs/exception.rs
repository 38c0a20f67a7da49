//! Classifies an exception or a fatal line by its class and its message.
//!
//! An exception is blamed on the program only if it is of a kind that programs cause. One that only passes on an error
//! from the file system, the network or a driver is not.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::clean::compile;
use super::{Fault, LogError};

struct Kind {
    pattern: &'static str,
    fault: Fault,
    meaning: &'static str,
    setting: Option<&'static str>,
    why: Option<&'static str>,
}

const fn kind(pattern: &'static str, fault: Fault, meaning: &'static str) -> Kind {
    Kind { pattern, fault, meaning, setting: None, why: None }
}

const fn limit(pattern: &'static str, meaning: &'static str, setting: &'static str, why: &'static str) -> Kind {
    Kind { pattern, fault: Fault::Misconfigured, meaning, setting: Some(setting), why: Some(why) }
}

/// Matched against the class and the message together, in any case. The first that matches wins.
const KINDS: &[Kind] = &[
    kind(
        r"input/output\x20error | stale\x20(?:nfs\x20)?file\x20handle | remote\x20i/o\x20error | read-only\x20file\x20system
          | file\x20(?:write|read)\x20failed | \]\x20\.\x20unexpected\x20pos\x20
          | cannot\x20send\x20after\x20transport\x20endpoint\x20shutdown | \berrno\x20?[=:]?\x20?(?:5|108|116|121)\b
          | (?:transport\x20endpoint\x20is\x20not\x20connected | timed\x20out | host\x20is\x20down):\x20'/",
        Fault::FileSystem,
        "got an I/O error from a file system",
    ),
    limit(
        r"(?:/dev/shm | shared\x20memory | </torch_).*(?:no\x20space\x20left | insufficient)
          | (?:no\x20space\x20left | insufficient | out\x20of).*(?:/dev/shm | shared\x20memory\x20\(shm | shared\x20memory\.)",
        "ran out of shared memory",
        "/dev/shm",
        "/dev/shm is full or too small, as it is by default in a container",
    ),
    limit(r"no\x20space\x20left\x20on\x20device", "could not write", "disk space", "the file system is full"),
    limit(r"quota\x20exceeded", "could not write", "disk quota", "the user's or the project's quota is used up"),
    limit(
        r"too\x20many\x20open\x20files",
        "could not open a file",
        "open files (ulimit -n)",
        "it reached the limit on open files",
    ),
    limit(
        r"address\x20already\x20in\x20use | eaddrinuse",
        "could not listen on its port",
        "TCP port",
        "another process on that host holds the port",
    ),
    kind(
        r"connection\x20?(?:reset | aborted) | closed\x20by\x20(?:remote\x20)?peer | broken\x20?pipe | remotedisconnected",
        Fault::Consequence,
        "lost a connection",
    ),
    kind(
        r"connection\x20?refused | no\x20route\x20to\x20host | is\x20unreachable | connect(?:ion)?(?:error|exception)
          | (?:failed|unable)\x20to\x20connect | (?:could\x20not|cannot)\x20connect | name\x20resolution
          | name\x20or\x20service\x20not\x20known | max\x20retries\x20exceeded | statuscode\.unavailable | \bunavailable:",
        Fault::NoAnswer,
        "could not reach another process or service",
    ),
    kind(
        r"timed\x20out | timeout(?:error|exception|expired)?(?::|$|\x20(?:after|while|waiting|occurred|reached|expired))
          | deadline[\x20_]?exceeded",
        Fault::NoAnswer,
        "timed out waiting",
    ),
];

static KIND_PATTERNS: LazyLock<Vec<Regex>> =
    LazyLock::new(|| KINDS.iter().map(|kind| compile(&format!("(?i){}", kind.pattern))).collect());

/// Only a program's own mistake raises these, whatever their message says: `KeyError: 'timeout'`.
static ALWAYS_A_BUG: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r"(?:^|[.:])(?: (?:Key|Index|Type|Attribute|Name|UnboundLocal|ZeroDivision|Syntax|Indentation|Tab|Recursion
                          |NotImplemented|ModuleNotFound|Unicode\w*|Overflow|FloatingPoint|Bounds|Method|UndefVar|Domain)Error
                      | (?:NullPointer|\w*IndexOutOfBounds|ClassCast|NumberFormat|Arithmetic)Exception
                      | out_of_range | length_error | invalid_argument | domain_error | bad_\w*cast )$",
    )
});

static OUT_OF_MEMORY: LazyLock<Regex> = LazyLock::new(|| {
    compile(r"MemoryError\b | bad_alloc | RESOURCE_EXHAUSTED:\x20Out | can't\x20allocate\x20memory | Errno\x2012\]")
});

/// These say that the process was stopped, or that another one failed first.
static STOPPED: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r"(?:^|\.)(?:KeyboardInterrupt|InterruptException|SystemExit|CancelledError|BrokenProcessPool|BrokenBarrierError)$",
    )
});

/// A failure of a driver, a communication library or another process, which the program only passes on.
static PASSED_ON: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r"(?i) (?:cuda|hip)\x20?(?:error|failure|driver|runtime|unknown) | cu(?:dnn|blas|solver|fft)_status | CUDA_ERROR | nvml
          | \b(?:[nr]ccl|gloo|ucx|nixl|nvshmem|rdma|infiniband|libfabric|mlx\d) | \bibv_ | \bsocket\b | \brendezvous | \bheartbeat
          | \b(?:died|killed|crashed|exited|terminated|unexpectedly) | failed\x20to\x20(?:start|initiali[sz]e|launch)
          | initiali[sz]ation\x20failed | (?:see|check)\x20.*\b(?:above|logs?)\b | \bINTERNAL:
          | :\x20Caught\x20\w+\x20in\x20 | ExceptionGroup | RayTaskError",
    )
});

/// A library's class whose name says that its input was wrong.
static BAD_INPUT: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r"(?:Pars|Decod|Scann|Syntax|Valid|Config|Argument|Usage|Key|Value|Type|Index|Shape|Dimension|NotFound|Missing|Assert
            |LinAlg|Format|Empty(?:Data)|Import|Illegal|Interpolation|Instantiation|Unpickling|Unidentified|Compil|runtime_error
            |logic_error)\w*$",
    )
});

/// Sets the fault of an exception whose class is `error.reason`, and whose line is `error.text`.
pub fn classify(error: &mut LogError) {
    let class = error.reason.clone().map(String::from).unwrap_or_default();
    let (class, text) = (class.as_bytes(), error.text.as_bytes());
    // A class with no module is built in, or the program's own.
    let is_librarys = class.contains(&b'.') || class.contains(&b':');
    let (fault, meaning) = if ALWAYS_A_BUG.is_match(class) {
        (Fault::Crash, "raised an exception")
    } else if STOPPED.is_match(class) {
        (Fault::Consequence, "was asked to stop")
    } else if OUT_OF_MEMORY.is_match(text) {
        (Fault::OutOfMemory, "could not allocate memory")
    } else if classify_words(error) {
        return;
    } else if PASSED_ON.is_match(error.text.as_bytes()) || is_librarys && !BAD_INPUT.is_match(class) {
        (Fault::Failure, "raised an exception")
    } else {
        (Fault::Crash, "raised an exception")
    };
    (error.fault, error.meaning) = (fault, meaning.to_owned());
}

/// Sets the fault if `error.text` holds a system error message, and returns whether it does.
pub fn classify_words(error: &mut LogError) -> bool {
    let Some(at) = KIND_PATTERNS.iter().position(|pattern| pattern.is_match(error.text.as_bytes())) else {
        return false;
    };
    let kind = &KINDS[at];
    (error.fault, error.meaning) = (kind.fault, kind.meaning.to_owned());
    (error.setting, error.advice.why) = (kind.setting.map(str::to_owned), kind.why);
    true
}

/// If `text` says which variable to set, that becomes the cause of a failure of unknown kind.
pub fn take_advice(error: &mut LogError, text: &[u8]) {
    static ADVICE: LazyLock<Regex> = LazyLock::new(|| {
        compile(
            r"\b(?i:set|setting|export|use|try)\x20(?:the\x20)?(?:env\w*\x20var\w*\x20)?[`'\x22]?(?<name>[A-Z][A-Z0-9]*_[A-Z0-9_]+)=",
        )
    });
    // Most libraries suggest such a variable for every error.
    static ONLY_SAYS_MORE: LazyLock<Regex> =
        LazyLock::new(|| compile("DEBUG|LOG|VERBOSE|TRACE|FULL_ERROR|BLOCKING|FILTERING|SHOW"));
    let names = || ADVICE.captures_iter(text).filter_map(|found| found.name("name"));
    if error.fault == Fault::Failure
        && let Some(name) = names().find(|name| !ONLY_SAYS_MORE.is_match(name.as_bytes()))
    {
        (error.fault, error.setting) =
            (Fault::Misconfigured, Some(String::from_utf8_lossy(name.as_bytes()).into_owned()));
    }
}

/// Whether only a program's own mistake raises an exception of this class.
pub fn is_always_a_bug(class: &str) -> bool {
    ALWAYS_A_BUG.is_match(class.as_bytes())
}
