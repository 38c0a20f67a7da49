use crate::logs::{LogFacts, Place, Reader, excerpts};

const OPEN_MPI: &str = "[n1:14329] *** Process received signal ***
[n1:14329] Signal: Segmentation fault (11)
[n1:14329] [ 0] /lib/x86_64-linux-gnu/libc.so.6(+0x3c050)[0x7f0b02906050]
[n1:14329] [ 1] /usr/lib/openmpi/mca_pml_ob1.so(mca_pml_ob1_send+0xe11)[0x7f0b01c7ab61]
[n1:14329] [ 2] /lib/libmpi.so.40(PMPI_Sendrecv+0x172)[0x7f0b02b3a912]
[n1:14329] [ 3] /lib/libmpi.so.40(MPI_Allreduce+0x172)[0x7f0b02b3a912]
[n1:14329] [ 4] ./sim(_ZN4Grid8exchangeEi+0x49)[0x5634186c31a2]
[n1:14329] [ 5] ./sim(main+0x27)[0x5634186c31d0]
";

/// A backtrace, its call, and the user's frame.
const SAMPLES: &[(&str, &str, &str)] = &[
    (OPEN_MPI, "MPI_Allreduce", "Grid::exchange (./sim)"),
    (
        "==== backtrace (tid:  14496) ====\n 0  /lib/libucs.so.0(ucs_handle_error+0x2dc) [0x7f8fb870fe9c]\n\
         13  /lib/libmpi.so.40(MPI_Sendrecv+0x172) [0x7f8fb8637912]\n14  ./sim(+0x11a2) [0x55d6b49b61a2]\n",
        "MPI_Sendrecv",
        "./sim+0x11a2",
    ),
    (
        "==== backtrace ====\n 0 0x00000000000726ce uct_ud_ep_timer()  /b/src/uct/ib/ud/base/ud_ep.c:261\n\
          5 0x0000000000130a38 PMPI_Wait()  ???:0\n 6 0x000000000004a0b1 pmpi_wait__()  ???:0\n\
          7 0x0000000000401a38 mpi_halo_()  /home/a/halo.f90:88\n",
        "MPI_Wait",
        "mpi_halo_ (/home/a/halo.f90:88)",
    ),
    (
        "[n1:mpi_rank_2][print_backtrace]   0: /opt/lib/libmpi.so.12(print_backtrace+0x1c) [0x2b1]\n\
         [n1:mpi_rank_2][print_backtrace]   1: /opt/lib/libmpifort.so.12(mpi_type_commit_+0x1c) [0x2b2]\n\
         [n1:mpi_rank_2][print_backtrace]   2: ./wrf.exe() [0x4011]\n",
        "MPI_Type_commit",
        "./wrf.exe",
    ),
    (
        "Backtrace for this error:\n#0  0x7f3b2c in ???\n#1  0x7f3b2d in copy\n\tat ../sysdeps/x86_64/memmove.S:317\n\
         #2  0x55d0c1 in __halo_MOD_swap\n\tat /home/a/g.f90:6\n#3  0x55d0c2 in MAIN__\n\tat /home/a/g.f90:12\n",
        "",
        "halo::swap (/home/a/g.f90:6)",
    ),
    (
        "forrtl: severe (174): SIGSEGV, segmentation fault occurred\nImage   PC   Routine   Line   Source\n\
         sim                0000000000A64FDE  Unknown               Unknown  Unknown\n\
         sim                0000000000A64FDF  mpi_send_             Unknown  Unknown\n\
         sim                0000000000404A10  halo_mp_swap_              41  halo.f90\n",
        "MPI_Send",
        "halo::swap (halo.f90:41)",
    ),
    (
        "*** Error in `./sim': free(): invalid pointer\n======= Backtrace: =========\n/lib64/libc.so.6(+0x81329)[0x7f1]\n\
         ./sim(tidy+0x1f)[0x4007]\n/lib64/libc.so.6(__libc_start_main+0xf5)[0x7f2]\n",
        "",
        "tidy (./sim)",
    ),
    (
        "Traceback (most recent call last):\n  File \"/w/train.py\", line 90, in <module>\n    main()\n  \
         File \"/w/train.py\", line 41, in step\n    dist.all_reduce(loss)\n  \
         File \"/v/site-packages/torch/distributed/c10d_logger.py\", line 47, in wrapper\n    return func()\n  \
         File \"/v/site-packages/torch/distributed/distributed_c10d.py\", line 2050, in all_reduce\n",
        "torch.distributed.all_reduce",
        "step (/w/train.py:41)",
    ),
    (
        "Current thread 0x00007f (most recent call first):\n  File \"/w/a.py\", line 3 in load\n  \
         File \"/w/a.py\", line 9 in <module>\n",
        "",
        "load (/w/a.py:3)",
    ),
    (
        "Abort(1) on node 0 (rank 0 in comm 0): Fatal error in internal_Send: Other MPI error, error stack:\n",
        "MPI_Send",
        "",
    ),
    ("[n1:77] *** An error occurred in MPI_Recv\n", "MPI_Recv", ""),
];

fn read(text: &str) -> LogFacts {
    let mut reader = Reader::default();
    reader.feed(text.as_bytes());
    reader.finish()
}

fn sites(facts: &LogFacts) -> Vec<(String, String)> {
    let frame = |frame: &Option<crate::model::StackFrame>| frame.as_ref().map(ToString::to_string).unwrap_or_default();
    facts
        .backtraces
        .iter()
        .map(|trace| (trace.site.call.clone().unwrap_or_default(), frame(&trace.site.frame)))
        .collect()
}

#[test]
fn every_format_gives_its_call_and_frame_under_every_prefix() {
    for (text, call, frame) in SAMPLES {
        for prefix in ["", "> > ", " 3: ", "[3] ", "[1,3]<stderr>:", "[rank3]: ", "2026-01-31T12:00:00Z \x1b[31m"] {
            let text: String = text.lines().map(|line| format!("{prefix}{line}\r\n")).collect();
            assert_eq!(sites(&read(&text)), [(call.to_string(), frame.to_string())], "{text}");
        }
    }
}

#[test]
fn frames_that_two_ranks_write_in_parts_stay_apart() {
    let facts = read(
        "[1,0]<stderr>:[vm:9] *** Process received signal ***
[1,1]<stderr>:[vm:8] *** Process received signal ***
[1,0]<stderr>:[vm:9] [1,0]<stderr>:[10] [1,1]<stderr>:[vm:8] [ 1] [1,0]<stderr>:/l/libmpi.so.40(MPI_Send+0x1)[0x7f]
[1,0]<stderr>:[vm:9] [1,1]<stderr>:/l/libmpi.so.40(MPI_Recv+0x1)[0x7f]
[1,1]<stderr>:[vm:8] [ 2] ./c(pull+0x49)[0x56]
[1,0]<stderr>:[11] ./c(push+0x49)[0x56]
",
    );
    let expected = [("MPI_Recv", "pull (./c)"), ("MPI_Send", "push (./c)")];
    assert_eq!(sites(&facts), expected.map(|(call, frame)| (call.to_owned(), frame.to_owned())));
    assert_eq!(facts.backtraces.iter().map(|trace| trace.site.rank).collect::<Vec<_>>(), [Some(1), Some(0)]);
}

#[test]
fn chunks_and_excerpts_keep_deep_backtraces() {
    let chatter = "iteration 17 residual 0.25\n".repeat(1213);
    let deep: String = (0..90).map(|n| format!("{n} /l/libucp.so.0(+0x1) [0x7f]\n")).collect();
    let mut text: String = SAMPLES.iter().map(|sample| format!("{chatter}{}", sample.0)).collect();
    text += &format!("{chatter}==== backtrace ====\n{deep}90 ./sim(solve+0x1) [0x40]\n{chatter}");
    let whole = read(&text).backtraces;
    assert_eq!((whole.len(), whole[0].site.place.line), (SAMPLES.len() + 1, 1214));

    let mut reader = Reader::default();
    text.as_bytes().chunks(999).for_each(|chunk| reader.feed(chunk));
    assert_eq!(reader.finish().backtraces, whole);

    let mut reader = Reader::default();
    for piece in excerpts(text.as_bytes()).pieces {
        reader.start(Place { file: String::new(), line: piece.lines_before + 1 });
        reader.feed(&piece.text);
    }
    assert_eq!(reader.finish().backtraces, whole);
}

#[test]
fn a_launchers_own_traceback_is_not_the_users() {
    let text = "Traceback (most recent call last):\n  File \"/v/bin/torchrun\", line 8, in <module>\n  \
                File \"/v/site-packages/torch/distributed/run.py\", line 812, in main\n";
    assert_eq!(sites(&read(text)), []);
}

#[test]
fn a_flood_of_backtraces_keeps_the_first() {
    let facts = read(&OPEN_MPI.repeat(2600));
    assert_eq!((facts.backtraces.len(), facts.backtraces[0].site.place.line), (2500, 1));
}
