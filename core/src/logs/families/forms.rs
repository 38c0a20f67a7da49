//! Failures that are known by their form, whoever printed them. A row here matches only a line that no other explains.

use crate::logs::Fault::{Consequence, Crash, Failure, Notice};
use crate::logs::row::{Family, Role, Row, row};
use crate::logs::{Library, mail};

const fn exception() -> Row {
    row(Crash, "raised an exception").role(Role::Exception)
}

const fn fatal(meaning: &'static str) -> Row {
    row(Failure, meaning).role(Role::Form)
}

/// These come before the rows for unrecognised RDMA errors: an exception's class is better evidence than a keyword.
pub static EXCEPTIONS: Family = Family {
    library: Library::Other,
    prefix: "",
    rows: &[
        row(Notice, "")
            .on(&["most recent call last", "\", line "], r#"File "\S+", line \d+"#)
            .role(Role::Context)
            .sample("  File \"train.py\", line 3, in <module>", ""),
        // These lines of a mail begin another copy of a log.
        row(Notice, "")
            .on(&mail::SEPARATORS, "Original Message|Forwarded message")
            .beside(&["--"])
            .role(Role::Context)
            .sample("-----Original Message-----", ""),
        // A program that catches an exception and logs it puts words of its own first.
        exception()
            .on(
                &["Error:", "Exception:"],
                r"^[\x20^]*(ERROR:\x20)?(LoadError:\x20)*(?<reason>([a-z_]\w*\.)*([A-Z]\w+Error|[a-z]+[A-Z]\w*Error|\w*Exception)):",
            )
            .only_if(r"\wError:\s*(?:$|[^\s\d.]|\d+\D\D)|Exception:")
            .sample("FileNotFoundError: [Errno 2] No such file or directory: 'run.yaml'", "reason=FileNotFoundError"),
        exception()
            .on(&["Exception in thread \""], r#"Exception in thread "[^"\n]*" (?<reason>[\w.$]+)"#)
            .sample("Exception in thread \"main\" java.lang.NullPointerException", "reason=java.lang.NullPointerException"),
        exception()
            .on(&["Caused by: "], r"^\x20?Caused by: (?<reason>[a-z]\w*(\.[\w$]+)+)")
            .sample("Caused by: java.lang.IllegalArgumentException: no", "reason=java.lang.IllegalArgumentException"),
        exception()
            .on(
                &["after throwing an instance", "terminating due to uncaught", "terminating with uncaught"],
                r"(terminate called after throwing an instance of '|uncaught exception of type\x20)(?<reason>\w+(::\w+)*)([^\n]*\n what\(\):[^\n]*)?",
            )
            .sample("terminate called after throwing an instance of 'std::out_of_range'", "reason=std::out_of_range"),
        exception()
            .on(&["' panicked at", ") panicked at"], r"thread '[^'\n]*' (\(\d+\) )?(?<reason>panic)ked at ([^\n]*:\n)?[^\n]*")
            .sample("thread 'main' panicked at src/main.rs:4:5:\nindex out of bounds: the len is 3", "reason=panic"),
        exception()
            .on(&["panic: "], r"^\x20?(?<reason>panic):\x20")
            .sample("panic: runtime error: index out of range [5] with length 3", "reason=panic"),
    ],
};

pub static FORMS: Family = Family {
    library: Library::Other,
    prefix: "",
    rows: &[
        fatal("failed a check")
            .on(
                &["Check failed", "CHECK failed", "ssertion fail", "ssertion Fail", "SSERTION FAIL", "SSERT FAIL", "ssert failed"],
                r"^.*((Check|CHECK) failed:|\b(?i:assert(ion)? fail(ed|ure))\b).*",
            )
            .sample("solver.cc:88] Check failed: rows > 0 (0 vs. 0)", ""),
        fatal("logged a fatal error")
            .on(
                &["F0", "F1", ": F ", "FATAL", "CRITICAL", "ritical]", "ritical\"", "fatal\"", "panic\"", "[NeMo C"],
                r"^\x20?\S.*",
            )
            .only_if(r#"\bF\d{4}(?:\d{4})? \d\d:|: F \S+:\d+\]|FATAL|CRITICAL|critical\]|(?:critical|fatal|panic)\\?"|NeMo C"#)
            .role(Role::FatalLevel)
            .sample("F0512 06:33:46.083428 23050 main.cc:41] cannot go on", ""),
        fatal("logged a fatal error")
            .on(
                &["FATAL", "CRITICAL", "Fatal", "fatal error", "fatal:", "=fatal", "=panic", "fatal\""],
                concat!(
                    r"^(.*[\x20\[<*:|])?(FATAL\b|Fatal [Ee]rror\b|Fatal:|Fatal\x20Python).*|^(.*:\x20)?\x20?fatal( error)?:.*",
                    r"|^[^a-z\n]*\bCRITICAL( ERROR)?\]? [:|\]-].*|^.*\blevel=(fatal|panic)\b.*",
                    r#"|^\{.*"(level\w*|severity)": "(?i:fatal|critical)".*"#
                ),
            )
            .only_if(concat!(
                r"(?:^|[\s\[<*:|])FATAL(?:\s?[:\]|>!-]|\s+(?:ERROR|[Ee]rror|IO ERROR|CALLED|from|\[)\b|\s+[A-Za-z\[])",
                r"|CRITICAL(?: ERROR)?\]? ?[:|\]-]|[Ff]atal(?: [Ee]rror\b[^s]|:)|level=(?:fatal|panic)",
                r#"|"(?i:fatal|critical)""#
            ))
            .sample("--> FOAM FATAL ERROR: cannot find file \"points\"", ""),
        fatal("stopped with an error")
            .on(
                &["Execution halted", "ERROR STOP", "Error termination", "terminate called", "Unhandled exception"],
                r"^\x20?(Execution halted|ERROR STOP\b|Error termination\b|terminate called\b|Unhandled exception\b).*",
            )
            .sample("ERROR STOP mesh is not closed", ""),
        row(Consequence, "aborted")
            .on(
                &["borting", "ABORTING"],
                r"^(.*[.,:;!-]\x20)?\x20?(Aborting|ABORTING|aborting)( (job|run|program|now|execution|the \w+))?[.!\x20]*$",
            )
            .role(Role::Form)
            .sample("The mesh is not closed. Aborting.", ""),
        row(Consequence, "exited with an error")
            .on(
                &["xit code", "xit Code", "xit status", "xit Status", "xit_status", "xit_code", "exitcode", "ExitCode", "eturn code", "returncode", "xited with", "make: ***", "]: *** ["],
                concat!(
                    r"^.*?\b((?i:exit(ed)?[_\x20]?(with )?(exit )?(code|status)|return\x20?code)[\x20:=]+((?<shell_status>[1-9]\d*)|-[1-9]\d*)\b",
                    r"|make(\[\d+\])?: \*\*\* .*Error \d+)"
                ),
            )
            .only_if(r"(?i:code|status)[\s:=]+-?[1-9]|Error \d")
            .role(Role::Form)
            .sample("command terminated with exit code 3", ""),
    ],
};
