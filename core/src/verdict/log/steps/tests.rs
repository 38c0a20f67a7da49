use super::settings::SETTINGS;
use crate::logs::Reader;
use crate::verdict::Diagnosis;

fn judged(text: &str) -> Diagnosis {
    let mut reader = Reader::default();
    reader.feed(text.as_bytes());
    crate::verdict::log::judge(&reader.finish(), crate::model::Outcome::Unknown)
}

fn commands(text: &str) -> String {
    judged(text).next_steps.into_iter().filter_map(|step| step.command).map(|command| command + "\n").collect()
}

fn evidence(text: &str) -> String {
    judged(text).evidence.into_iter().map(|evidence| evidence.text + "\n").collect()
}

fn openib(status: &str, number: u8) -> String {
    format!(
        "[[7,1],0][btl_openib_component.c:1:handle_wc] from n1 to: n2 error polling LP CQ with status {status} status \
         number {number}\n"
    )
}

const MVAPICH: &str = "[n1:mpi_rank_0][handle_cqe] Got completion with error 10, vendor code=0x88, dest rank=1\n";
const UCX: &str = "[n1:7:0:7] a.c:1  Remote access on mlx5_0:1/IB (synd 0x13 vend 0x88 hw_synd 0/0)\n";

#[test]
fn the_manual_lists_every_setting() {
    let manual = include_str!("../../../../../docs/reference/logs.md");
    for variable in SETTINGS.iter().flat_map(|setting| setting.variables.split_whitespace()) {
        assert!(manual.contains(variable), "{variable}");
    }
}

#[test]
fn settings_follow_the_version_that_the_log_shows() {
    for (banner, error, expected) in [
        ("MVAPICH2 Version : 2.3.7\n", MVAPICH, "export MV2_USE_LAZY_MEM_UNREGISTER=0\n"),
        ("MVP_SHOW_ENV_INFO=1\n", MVAPICH, "export MVP_USE_LAZY_MEM_UNREGISTER=0\n"),
        ("", MVAPICH, "export MV2_USE_LAZY_MEM_UNREGISTER=0 MVP_USE_LAZY_MEM_UNREGISTER=0\n"),
        ("Open MPI v1.6.5\n", &openib("X", 10), "OMPI_MCA_mpi_abort_print_stack=1"),
        ("Open MPI v4.1.4\n", &openib("X", 10), "OMPI_MCA_opal_abort_print_stack=1"),
        ("", &openib("X", 9), "btl_openib_receive_queues=P,"),
    ] {
        let commands = commands(&format!("{banner}{error}"));
        assert!(commands.contains(expected), "{banner}{commands}");
    }
}

#[test]
fn the_cache_to_turn_off_is_the_transports() {
    let stack = "==== backtrace (tid: 7) ====\n0 /o/ucx-1.17.0/libucs.so.0(+0x1) [0x7f]\n\
                 1 /o/openmpi-4.1.5/libmpi.so.40(MPI_Put+0x1) [0x7f]\n2 ./a;b(+0x11a2) [0x55]\n";
    assert_eq!(commands(&format!("{UCX}{stack}")), "addr2line -Cfie './a;b' 0x11a2\nexport UCX_RCACHE_ENABLE=n\n");
}

#[test]
fn retries_give_each_end_its_own_counters() {
    let commands = commands(&openib("X", 12));
    let reads = |host, counter| commands.lines().any(|line| line.starts_with(host) && line.contains(counter));
    assert!(reads("ssh n2 ", "out_of_sequence") && reads("ssh n1 ", "local_ack_timeout_err"), "{commands}");
}

#[test]
fn the_call_site_is_that_of_the_process_that_failed_first() {
    let stack = |tid, name| format!("==== backtrace (tid: {tid}) ====\n0 /l/libmpi.so(MPI_{name}+0x1) [0x7f]\n");
    let site = judged(&format!("{UCX}{}{}", stack(8, "Recv"), stack(7, "Put"))).call_site.unwrap();
    assert_eq!((site.call.as_deref(), site.host.as_deref(), site.place.line), (Some("MPI_Put"), Some("n1"), 4));
    assert_eq!(judged(&format!("{UCX}{}", stack(8, "Recv"))).call_site, None);

    let stopped = "forrtl: error (78): process killed (SIGTERM)\nsim 0000000000404A10 MAIN__ 41 a.f90\n";
    assert_eq!(judged(&format!("{}{stopped}", openib("X", 12))).call_site, None);
}

#[test]
fn a_kernel_dump_in_bytes_is_decoded() {
    let row = |offset, bytes| format!("[  408.380187] cqe_dump: 000000{offset}0: {bytes}\n");
    let zeros: String = (0..3).map(|offset| row(offset, ["00"; 16].join(" "))).collect();
    let last = row(3, "00 00 00 00 9d 00 88 13 08 00 15 42 00 19 b0 d2".to_owned());
    let header = "[  408.380181] infiniband mlx5_0: dump_cqe:277:(pid 0): WC error: 10, Message: remote access error\n";
    let evidence = evidence(&format!("{header}{zeros}{last}"));
    assert!(evidence.contains("failed RDMA write on QP 0x1542: status 10, vendor code 0x88 (136)"), "{evidence}");
}

#[test]
fn a_dump_without_its_rows_takes_no_other_hosts_status() {
    let zeros = "00000000 00000000 00000000 00000000\n".repeat(3);
    let header = |host| format!("mlx5: {host}: got completion with error:\n");
    let text = format!("{}{}{zeros}00000000 00008813 08001542 0019b0d2\n", header("n1"), header("n2"));
    let statuses: Vec<_> = judged(&text).errors.iter().map(|error| error.wc_status.map(|status| status.0)).collect();
    assert_eq!(statuses, [None, Some(10)]);
}

#[test]
fn misleading_words_are_corrected_only_where_they_mislead() {
    let event = |n| format!("The OpenFabrics stack has reported a network error event.\nError number: {n}\n");
    assert!(evidence(&event(3)).contains("connectivity problems"));
    assert!(!evidence(&event(10)).contains("connectivity problems"));
    assert!(evidence(&openib("X", 12)).contains("blames the fabric"));
    assert!(!evidence(&(event(10) + &openib("X", 12))).contains("blames the fabric"));
    assert!(evidence(&openib("LOCAL PROTOCOL ERROR", 4)).contains("protection error, from"));
}
