//! How programs die, in the words of the C library, language runtimes and the shell.

use crate::logs::Fault::{Consequence, Crash, Failure, FileSystem, Killed, Notice, OutOfMemory};
use crate::logs::Library;
use crate::logs::row::{Family, row};

pub static FAMILY: Family = Family {
    library: Library::Other,
    prefix: "",
    rows: &[
        row(Crash, "corrupted its memory")
            .on(
                &["free():", "alloc():", "munmap_chunk():", "consolidate():", "free or corruption", "corrupted", "glibc detected", "smashing detected", "overflow detected", "AddressSanitizer:"],
                concat!(
                    r"\b(free|malloc|realloc|munmap_chunk|malloc_consolidate)\(\): (invalid|corrupted|memory|double|unaligned|unsorted|smallbin|mismatching)",
                    r"|double free or corruption|corrupted (size vs|double-linked)|\*\*\* (glibc|stack smashing|buffer overflow) detected|ERROR: AddressSanitizer:"
                ),
            )
            .sample("free(): invalid next size (fast)", ""),
        row(OutOfMemory, "could not allocate memory")
            .on(
                &["bad_alloc", "MemoryError", "insufficient virtual memory", "fatal error: runtime: out of"],
                r"((terminate called after )?throwing an instance of '|what\(\): )std::bad_alloc|\b(\w*Array)?MemoryError(:|$)|fatal error: runtime: out of memory|forrtl: severe \(41\)",
            )
            .sample("terminate called after throwing an instance of 'std::bad_alloc'", ""),
        row(Consequence, "was asked to stop")
            .on(&["forrtl:"], r"forrtl: error \((78|69)\)")
            .sample("forrtl: error (78): process killed (SIGTERM)", ""),
        row(FileSystem, "got an I/O error from a file system")
            .on(&["forrtl:", "Fortran runtime error"], r"(forrtl:|Fortran runtime error:) (?<reason>Input/output error|Stale file handle)")
            .sample("Fortran runtime error: Input/output error", "reason=Input/output_error"),
        row(Crash, "had a Fortran runtime error")
            .on(&["forrtl:", "Fortran runtime error"], r"forrtl: (severe \(\d+\)|error \((65|7[2-5])\))|Fortran runtime error:")
            .sample("forrtl: severe (174): SIGSEGV, segmentation fault occurred", ""),
        row(Crash, "crashed")
            .on(
                &["received signal SIG", "Caught signal number", "Fatal Python error"],
                r"Program received signal (?<signal_words>SIG[A-Z]+)|(\[{rank}\]PETSC ERROR: )?Caught signal number {signal}|Fatal Python error: {signal_words}",
            )
            .sample("Program received signal SIGSEGV: Segmentation fault - invalid memory reference.", "signal=11"),
        row(Killed, "was killed")
            .on(&["is killed by signal"], r"(RuntimeError: )?DataLoader worker \(pid {pid}\) is killed by signal: (?<signal_words>Killed|Aborted|Segmentation fault|Terminated)")
            .library(Library::PyTorch)
            .sample("RuntimeError: DataLoader worker (pid 4127) is killed by signal: Killed.", "pid=4127 signal=9"),
        row(Killed, "was killed")
            .on(
                &["Killed", "Segmentation fault", "(core dumped)", "Bus error", "Aborted", "Terminated", "Illegal instruction", "Floating point exception"],
                r"line \d+: {pid} {signal_words}( \(core dumped\))?|{signal_words} \(core dumped\)(\x20?$|\x20[./\w-]*/)|^(?<signal_words>Killed|Segmentation fault|Bus error|Aborted|Terminated|Illegal instruction|Floating point exception)\x20?$",
            )
            .sample("/tmp/slurmd/job603995/slurm_script: line 9:  4727 Killed  ./solver", "pid=4727 signal=9"),
        row(Crash, "failed an assertion")
            .on(&["Assertion"], r": Assertion `[^\n]*' failed")
            .beside(&["failed"])
            .sample("solver: mesh.c:88: refine: Assertion `n > 0' failed.", ""),
        row(Crash, "could not load a library")
            .on(&["loading shared libraries"], "error while loading shared libraries")
            .sample("./solver: error while loading shared libraries: libmpi.so.40: cannot open shared object file", ""),
        // Lustre's kernel messages only look like exceptions.
        row(Notice, "logged an error of its Lustre file system")
            .on(&["LustreError:"], "LustreError:")
            .sample("LustreError: 11-0: scratch-OST0004-osc: operation ost_write failed: rc = -107", ""),
        row(Failure, "logged an error of Lustre's network layer")
            .on(&["LNetError:"], "LNetError:")
            .library(Library::Lustre)
            .sample("LNetError: 105-4: Error -100 starting up LNI o2ib", ""),
    ],
};
