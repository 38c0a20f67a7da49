//! Intel MPI and DAPL. The bracket holds rank then host, and `status=0x8` is a DAT code that no verbs status follows from.

use crate::logs::Fault::{ConnectionSetup, Consequence, ResourceRefused, TransportTimeout};
use crate::logs::row::{Family, Role, async_event, completion, harmless, layout, row};
use crate::logs::{Library, Reason};

pub const PREFIX: &str = concat!(
    r"(\b(?<host>[A-Za-z][\w.-]*):([A-Z]{3}:)?{pid_hex}: ([0-9a-f]+: \d+ us\(\d+ us!*\):)?",
    r"|\[{rank}:{host}\]( \[[\w./-]+:\d+\])?) "
);

pub static FAMILY: Family = Family {
    library: Library::IntelMpi,
    prefix: PREFIX,
    rows: &[
        completion()
            .on(
                &["DTO completion ERR"],
                r"DTO completion ERR: status {status}\b(, op [\w\s?]+, vendor_err 0x{vendor_hex}( - (?<peer_addr>[\d.]+))?)?",
            )
            .sample(
                "n1:UCM:d600:37cc880: 1890740163 us(1890740163 us!!!): DTO completion ERR: status 12, op OP_RDMA_READ, \
                 vendor_err 0x81 - 192.0.2.30",
                "host=n1 pid=54784 wc_status=12 vendor_err=129 peer_addr=192.0.2.30",
            ),
        completion()
            .on(&["DTO completion ERR"], "DTO completion ERROR: {status}:")
            .role(Role::Echo)
            .sample("n1:2c70:  DTO completion ERROR: 12: op 0xff", "host=n1 pid=11376 wc_status=12"),
        async_event()
            .on(&["async_event"], r"dapl async_event(: DEV ERR| [A-Z]+ \(\w+\) (Event|ERR)) {event}")
            .sample("n1:4a1f: dapl async_event: DEV ERR 12", "host=n1 pid=18975 async_event=IBV_EVENT_PKEY_CHANGE"),
        completion()
            .on(
                &["DTO operation posted"],
                r"Intel MPI fatal error: (ofa-v2-{device}\S*|\S+) DTO operation( posted for \[{peer_rank}:{peer}\])?",
            )
            .sample(
                "[1:n1][../../dapl_module_poll.c:3972] Intel MPI fatal error: ofa-v2-mlx4_0-1 DTO operation posted for [0:n2] \
                 completed with error. status=0x8. cookie=0x40000",
                "host=n1 rank=1 device=mlx4_0 peer_host=n2 peer_rank=0",
            ),
        row(ResourceRefused, "may lock too little memory")
            .on(&["RLIMIT_MEMLOCK too small"], r"(\[{rank}\] )?(DAPL|MPI) startup(\(\))?: RLIMIT_MEMLOCK too small")
            .reason(&Reason::LowMemlock)
            .sample("[12] DAPL startup: RLIMIT_MEMLOCK too small", "rank=12 reason=the_memlock_limit_is_too_low"),
        row(ResourceRefused, "could not register memory or create a queue")
            .on(
                &["reg_mr", "create_cq", "create_qp", "DAT_INSUFFICIENT_RESOURCES"],
                r"DAPL ERR (reg_mr|create_cq|create_qp)( {errno})?|(error\(\w+\): [^\[\]]*?)?DAT_INSUFFICIENT_RESOURCES",
            )
            .sample(
                "n1:UCM:10c7c:73c03540: 7393885 us(7393885 us!!!):  DAPL ERR reg_mr Cannot allocate memory",
                "host=n1 pid=68732 reason=Cannot_allocate_memory",
            ),
        row(TransportTimeout, "got no answer while connecting")
            .on(&["RETRIES EXHAUSTED"], r"\w+( \w+)?:? RETRIES EXHAUSTED")
            .sample("n1:UCM:10d8:b99cc700: 474920649 us(5 us):  CM_REPLY: RETRIES EXHAUSTED (lid port qpn) 167", "host=n1 pid=4312"),
        row(Consequence, "lost a DAPL connection")
            .on(
                &["unexpected DAPL", "unexpected disconnect", "DAPL conn event"],
                r"unexpected ((ep_handle=\w+ in )?DAPL (conn\w* )?event 0x\w+|disconnect completion event)( from (\[{peer_rank}:{peer}\]|{peer_rank}))?",
            )
            .sample("[35:n1] unexpected DAPL connection event 0x4006 from 305", "host=n1 rank=35 peer_rank=305"),
        row(ConnectionSetup, "could not use the requested fabric")
            .on(&["fabric is not available"], r"MPI startup\(\): \w+ fabric is not available and fallback")
            .sample("[1] MPI startup(): ofi fabric is not available and fallback fabric is not enabled", "rank=1"),
        // DAPL tries every provider in its registry.
        harmless()
            .on(&["open_hca:"], r"open_hca: [^\n]*")
            .sample("n1:CMA:4a1f:2c700: 7 us(7 us): open_hca: getaddr_netdev ERROR: No such device. Is ib1 configured?", ""),
        layout()
            .on(&["MPI startup():"], r"MPI startup\(\): {rank}\x20+{pid}\x20+{host}\x20+[\{+\d]")
            .sample("[0] MPI startup(): 3       41877    n2   {0,1,2,3}", "3=n2"),
    ],
};
