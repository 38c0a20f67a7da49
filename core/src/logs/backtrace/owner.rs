//! Tells the user's frames from those of MPI, its transports and the language's runtime.

use std::sync::LazyLock;

use cpp_demangle::{DemangleOptions, Symbol};
use regex::bytes::Regex;

use super::formats::shorten;
use crate::logs::clean::compile;
use crate::model::StackFrame;

static LIBRARY_OBJECT: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r"(?:^|/)(?: mca_\w+\.so | ld-[\w.-]+\.so | linux-vdso | python[\d.]*$ | MPI\.\S*so
          | lib(?: mpi(?:_|ch|fort|cxx|gf|\+|\.) | open-(?:pal|rte) | pmix? | mca_ | uc[cmpst][._] | hcoll | sharp | mxm
                 | fabric | \w+-fi\. | psm | infinipath | ibverbs | rdmacm | mlx\d | mthca | da(?:t|pl) | nccl | rccl | cuda
                 | torch | c10 | python | gfortran | ifcore | irc\. | intlc | i?omp\d?\. | gomp | stdc\+\+ | gcc_s | [at]san
                 | (?:c|m|rt|dl|pthread)[.-] | event[_.-] ))[^/]*$",
    )
});

static LIBRARY_FUNCTION: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r"^(?: (?:ompi|opal|orte|prte|pmix|mca|uc[cmpst]|hmca|hcoll|mxm|ofi|rxm|vrb|psm[23i]?|ibv|mlx\d|dapl|btl_openib)_
             | P?MPI[A-Z]+\d?_ | PMPI_ | MPL_ | I_MPI_ | MRAILI_ | nccl[A-Z] | c10d?:: | std:: | _gfortran | _?_?gnu_cxx
             | for_(?:_|write|read|open|close|alloc|dealloc|stop|emit) | __(?:libc|GI|pthread|cxa|assert|mem|str|intel|kmp)
             | _int_(?:free|malloc) | _Unwind | _?Py[A-Z_]
             | (?: _start | start_thread | _*clone3? | g?signal | raise | abort | killpg | __restore_rt | __sigaction
                 | c?free | malloc(?:_printerr|_consolidate)? | mem(?:cpy|move|set) | error_sighandler | print_backtrace )$)",
    )
});

static LIBRARY_SOURCE: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r"(?:^|/)(?: src/uc[mpst] | (?:ompi|opal|orte)/(?:mca|mpi|runtime|request|util|errhandler) | src/(?:mpid?|mpl|binding)
                   | sysdeps | csu | nptl | libgfortran | (?:site|dist)-packages | lib(?:64)?/python[\d.]+ | mpi4py )/
        | ^<frozen | /bin/(?:torchrun|accelerate|deepspeed)$",
    )
});

static MPI_NAME: LazyLock<Regex> = LazyLock::new(|| {
    compile(r"^(?i:p?mpi_)(?<name>[A-Za-z]\w*?)(?:_f08(?:ts)?)?_*$ | ^mpi4py\.MPI\.\w+\.(?<method>\w+)$")
});

/// Fortran programs often name their own routines `mpi_something`, so a bare lower-case name must be one of MPI's.
static STANDARD_NAME: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r"^(?: i?[bsr]?send | i?m?recv | sendrecv(?:_replace)? | (?:wait|test)(?:all|any|some)? | i?m?probe | start(?:all)?
             | i?(?:barrier | bcast | (?:all)?gatherv? | scatterv? | alltoall[vw]? | (?:all)?reduce | reduce_scatter | (?:ex)?scan)
             | init(?:_thread)? | finalize | abort | r?(?:put|get|accumulate) | comm_(?:split|dup|create|free)
             | win_(?:create|allocate|free|fence|lock|unlock|flush)(?:_all)? | file_(?:open|close|(?:read|write)(?:_at)?(?:_all)?) )$",
    )
});

static NCCL_CALL: LazyLock<Regex> = LazyLock::new(|| {
    compile(r"^nccl(?:AllReduce|AllGather|Broadcast|Reduce|ReduceScatter|Send|Recv|GroupEnd|CommInitRank(?:Config)?)$")
});

/// The outermost communication call, since collectives make others, and the user's first frame outside it.
pub fn call_and_caller(innermost_first: &[StackFrame]) -> (Option<String>, Option<StackFrame>) {
    let call = innermost_first.iter().enumerate().rev().find_map(|(at, frame)| Some((at + 1, call(frame)?)));
    let outside = &innermost_first[call.as_ref().map_or(0, |(after, _)| *after)..];
    // With no call to go by, a bare address may be a signal handler that was linked into the program.
    let tells = |frame: &StackFrame| {
        frame.function.is_some() || frame.offset.is_some() || (call.is_some() && frame.object.is_some())
    };
    let named =
        outside.iter().map(|frame| StackFrame { function: frame.function.as_deref().map(demangle), ..frame.clone() });
    let caller = named.filter(tells).find(|frame| !is_library(frame));
    (call.map(|(_, name)| name), caller)
}

fn holds(pattern: &Regex, text: &Option<String>) -> bool {
    text.as_ref().is_some_and(|text| pattern.is_match(text.as_bytes()))
}

fn is_library(frame: &StackFrame) -> bool {
    holds(&LIBRARY_OBJECT, &frame.object)
        || holds(&LIBRARY_SOURCE, &frame.source)
        || holds(&LIBRARY_FUNCTION, &frame.function)
}

fn call(frame: &StackFrame) -> Option<String> {
    let function = frame.function.as_deref()?;
    if frame.source.as_ref().is_some_and(|source| source.ends_with("torch/distributed/distributed_c10d.py")) {
        return (!function.starts_with(['_', '<']) && function != "wrapper")
            .then(|| format!("torch.distributed.{function}"));
    }
    if NCCL_CALL.is_match(function.as_bytes()) {
        return Some(function.to_owned());
    }
    let found = MPI_NAME.captures(function.as_bytes())?;
    let name = found.name("name").or(found.name("method"))?.as_bytes();
    let has_c_spelling = function.starts_with("MPI_") && name.iter().any(u8::is_ascii_lowercase);
    let name = name.to_ascii_lowercase();
    let is_mpi =
        has_c_spelling || function.starts_with(['p', 'P']) || is_library(frame) || STANDARD_NAME.is_match(&name);
    let name = String::from_utf8(name).ok().filter(|_| is_mpi)?;
    Some(format!("MPI_{}{}", name[..1].to_uppercase(), &name[1..]))
}

fn demangle(symbol: &str) -> String {
    if symbol.starts_with("_Z") {
        let options = DemangleOptions::new().no_params().no_return_type();
        let mut name = Bounded(String::new());
        if Symbol::new(symbol).is_ok_and(|symbol| symbol.structured_demangle(&mut name, &options).is_ok()) {
            return shorten(&name.0);
        }
    }
    // A routine in a Fortran module, from gfortran or from Intel's compiler.
    let gnu = symbol.strip_prefix("__").and_then(|rest| rest.split_once("_MOD_"));
    match gnu.or_else(|| symbol.strip_suffix('_')?.split_once("_mp_")) {
        Some((module, routine)) => format!("{module}::{routine}"),
        None => symbol.to_owned(),
    }
}

/// Back-references let a short symbol stand for an enormous name.
struct Bounded(String);

impl std::fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> std::fmt::Result {
        self.0.push_str(text);
        if self.0.len() > 4096 { Err(std::fmt::Error) } else { Ok(()) }
    }
}
