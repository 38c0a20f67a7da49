//! Gloo, and PyTorch's TCP store and rendezvous. All use TCP, so none of these says anything of RDMA.

use super::nccl_setup::INTERFACES;
use crate::logs::Fault::{Abort, ConnectionSetup, Consequence, Misconfigured, NoAnswer, Notice};
use crate::logs::row::{Family, Subject, row};
use crate::logs::{Library, Reason, Step};

const CHOOSE_INTERFACE: Step = Step::say("Set GLOO_SOCKET_IFNAME to an interface on which the hosts reach each other.")
    .naming(&["GLOO_SOCKET_IFNAME"]);
const FIND_ABSENT: Step =
    Step::say("Check that every host started its ranks, with the same MASTER_ADDR, MASTER_PORT and number of ranks.")
        .naming(&["MASTER_ADDR", "MASTER_PORT"]);

macro_rules! gloo_file {
    () => {
        r"\[[^\[\]\s]*gloo/[^\[\]\s]*\]"
    };
}

pub static FAMILY: Family = Family {
    library: Library::Gloo,
    prefix: concat!(r"(\[rank{rank}\]: )?(", exception!(), r")?(\[c10d\] )?"),
    rows: &[
        // A client tries each address family in turn, and tries again until the server is up.
        row(Notice, "tried again to reach the TCP store")
            .on(
                &["[c10d]"],
                r"\[c10d\] (The (\w+ ){1,2}(socket (cannot be initialized|has failed to (connect|listen on [\[\d]|bind)|on \S+ (has timed out, will|is not yet))|network addresses of|of the client socket)|The hostname of)[^\n]*",
            )
            .beside(&["cannot be", "has failed to", "will retry", "not yet"])
            .sample("[c10d] The client socket has failed to connect to [n1]:29500 (errno: 97 - Address family not supported by protocol).", ""),
        row(Misconfigured, "could not listen on the TCP store's port")
            .on(&["failed to listen on any", "EADDRINUSE"], r"The server socket has failed to listen on any local network address[^\n]*")
            .setting("MASTER_PORT")
            .why("another process has that port, often a second job or what is left of an earlier one")
            .then(&[Step::on_host("See which process listens on it", "ss -ltnp"), Step::say("Give each job a MASTER_PORT of its own, or torchrun's --master-port.").naming(&["MASTER_PORT"])])
            .sample("torch.distributed.DistNetworkError: The server socket has failed to listen on any local network address.", "setting=MASTER_PORT"),
        row(Misconfigured, "was started without a variable that PyTorch needs")
            .on(&["env:// rendezvous"], r"Error initializing torch\.distributed using env:// rendezvous: environment variable (?<setting>[A-Z_]+) expected")
            .then(&[Step::say("Start the program with torchrun, or set RANK, WORLD_SIZE, MASTER_ADDR and MASTER_PORT for each rank.").naming(&["MASTER_ADDR", "MASTER_PORT", "WORLD_SIZE"])])
            .sample(
                "ValueError: Error initializing torch.distributed using env:// rendezvous: environment variable RANK expected, but not set",
                "setting=RANK",
            ),
        row(Misconfigured, "found no address for Gloo to use")
            .on(&["Unable to find address for", "Unable to find interface for"], "Unable to find (address|interface) for:?")
            .beside(&["gloo"])
            .setting("GLOO_SOCKET_IFNAME")
            .why("GLOO_SOCKET_IFNAME, or the host's name, matches no interface with an address")
            .then(&[INTERFACES, CHOOSE_INTERFACE])
            .sample(
                "RuntimeError: [enforce fail at gloo/transport/tcp/device.cc:83] ifa != nullptr. Unable to find address for: eth0",
                "setting=GLOO_SOCKET_IFNAME",
            ),
        row(ConnectionSetup, "could not connect to the other ranks over TCP")
            .on(&["connectFullMesh"], concat!("Gloo connectFullMesh failed( with ", gloo_file!(), r"[^\n]*)?"))
            .setting("GLOO_SOCKET_IFNAME")
            .why("the usual cause is that Gloo chose an address that the other hosts cannot reach, such as 127.0.1.1")
            .then(&[Step::on_host("See which address the host's name gives", "getent hosts \"$(hostname)\"")])
            .sample("RuntimeError: Gloo connectFullMesh failed", "setting=GLOO_SOCKET_IFNAME"),
        // The rank with the smaller tensor gets this, whichever rank is wrong.
        row(Abort, "was sent a larger tensor than it expected")
            .on(
                &["op.preamble.length", "EnforceNotMet"],
                concat!(
                    r"(terminate called after throwing an instance of 'gloo::EnforceNotMet' what\(\): )?",
                    r"(\[enforce fail at \S+\] )?op\.preamble\.length <= op\.nbytes"
                ),
            )
            .reason(&Reason::SizesDiffer)
            .then(&[Step::run("Run again, and have PyTorch compare the ranks' calls.", "export TORCH_DISTRIBUTED_DEBUG=DETAIL")
                .naming(&["TORCH_DISTRIBUTED_DEBUG"])])
            .sample("[enforce fail at gloo/transport/tcp/pair.cc:464] op.preamble.length <= op.nbytes. 512 vs 256", "reason=the_ranks'_sizes_differ"),
        row(Consequence, "lost its TCP connection")
            .on(
                &["gloo/transport"],
                concat!(
                    gloo_file!(),
                    r" (Connection closed by peer|Read error|writev?|Socket (unexpectedly )?closed|Application timeout caused pair closure)( \[{peer_addr}\])?"
                ),
            )
            .sample("RuntimeError: [../gloo/transport/tcp/pair.cc:534] Connection closed by peer [192.0.2.7]:4410", "peer_addr=192.0.2.7"),
        row(NoAnswer, "got no answer from another rank over TCP")
            .on(&["gloo/transport"], concat!(gloo_file!(), r" (Timed out|(Read|Write|Connect) timeout|connect)( \[{peer_addr}\])?"))
            .tells(Subject::Wait)
            .sample("RuntimeError: [../gloo/transport/tcp/unbound_buffer.cc:81] Timed out waiting 1800000ms for recv operation to complete", ""),
        row(NoAnswer, "waited at a barrier for a rank that did not come")
            .on(&["monitoredBarrier"], r"Ranks? {peer_rank}(, \d+)* failed to pass monitoredBarrier")
            .tells(Subject::Wait)
            .sample("Rank 3 failed to pass monitoredBarrier in 2000 ms", "peer_rank=3"),
        row(NoAnswer, "waited at a barrier for a rank that did not come")
            .on(&["successfully reached monitored"], r"Rank {group_rank} successfully reached monitoredBarrier")
            .sample("RuntimeError: Rank 1 successfully reached monitoredBarrier, but received errors", "rank=1"),
        row(NoAnswer, "could not reach the TCP store")
            .on(
                &["client socket has timed out", "connect to any network", "the C10d store"],
                concat!(
                    r"The client socket has (timed out after \w+ while trying to connect to|failed to connect to any network address of) \({peer_addr},",
                    r"|The connection to the C10d store has failed"
                ),
            )
            .then(&[Step::say("Check that rank 0 started, and that every host resolves MASTER_ADDR and reaches MASTER_PORT on it.").naming(&["MASTER_ADDR", "MASTER_PORT"])])
            .sample(
                "torch.distributed.DistNetworkError: The client socket has timed out after 600000ms while trying to connect to (192.0.2.1, 29500).",
                "peer_addr=192.0.2.1",
            ),
        row(NoAnswer, "waited for ranks that did not join")
            .on(
                &["waiting for clients.", "store based barrier", "RendezvousTimeoutError"],
                r"Timed out (after \d+ seconds waiting for clients|initializing process group in store based barrier)|\bRendezvousTimeoutError\b",
            )
            .then(&[FIND_ABSENT])
            .sample("torch.distributed.DistStoreError: Timed out after 601 seconds waiting for clients. 1/2 clients joined.", ""),
        row(Consequence, "lost its connection to the TCP store")
            .on(
                &["DistNetworkError", "DistStoreError", "store->get(", "RuntimeError:", "recvValue", "sendBytes", "should dump", "RendezvousClosedError", "gloo::"],
                concat!(
                    r"(\b(Dist(Network|Store)|Runtime)Error:|store->get\(\S+\) got error:) (Connection (reset|closed) by peer|Broken pipe|[Ff]ailed to recv)",
                    r"|\[c10d\] (recvValue|sendBytes) failed|Failed to check the .should dump. flag|\bRendezvousClosedError\b",
                    r"|terminate called after throwing an instance of 'gloo::IoException'"
                ),
            )
            .sample("[rank3]: torch.distributed.DistNetworkError: Connection reset by peer", "rank=3"),
        row(NoAnswer, "got no answer from the TCP store or another rank")
            .on(
                &["DistNetworkError", "DistStoreError", "RendezvousConnectionError", "store->get(", "RuntimeError:", "waitForInput"],
                concat!(
                    r"store->get\(\S+\) got error|\b(Dist(Network|Store)|RendezvousConnection)Error\b|RuntimeError: (Socket Timeout|Timed out)",
                    r"|\[c10d\] waitForInput: socket \S+[^\n]* timed out"
                ),
            )
            .sample("[rank3]: torch.distributed.DistStoreError: wait timeout after 600000ms, keys: /default_pg/0", "rank=3"),
    ],
};
