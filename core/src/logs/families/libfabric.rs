//! libfabric, and what MPICH says of it. `err: 5` is EIO, not a flush, and only the verbs provider's number is a status.

use crate::logs::Fault::{ConnectionSetup, Consequence, Misconfigured, ResourceRefused, TransportTimeout};
use crate::logs::row::{Family, Role, completion, row};
use crate::logs::{Library, Step, Tool};

pub const EFA_PEER: &[&str] = &[r"Peer EFA addr: fi_addr_efa://\[{peer_addr}\]", r"Peer host id: (N/A|(?<peer>i-\w+))"];

pub const EFA_UNREACHABLE: &str = "the usual cause is a security group or subnet that keeps EFA's traffic out";
pub const PROVIDERS: Step =
    Step::on_host("List the providers that libfabric can use", "fi_info | grep provider: | sort -u");

/// What the cxi provider prints before a message. Recent versions name the host.
macro_rules! cxi {
    () => {
        r"(libfabric:{pid}:\S*cxi:\S+ ({host}: )?([RT]XC [^\n]*?)?)?"
    };
}

pub static FAMILY: Family = Family {
    library: Library::Libfabric,
    prefix: "",
    rows: &[
        completion()
            .on(&["prov_err"], r"(fi_cq_readerr: err: [\w\s/\(\)-]+, )?prov_err(no)?: {status_words} \([1-9]\d*\)")
            .sample(
                "libfabric:ofi_rxm:cq:rxm_cq_read_write_error():700<warn> fi_cq_readerr: err: 5, prov_err: transport retry \
                 counter exceeded (12)",
                "wc_status=12",
            ),
        row(ConnectionSetup, "never got an answer from an EFA peer")
            .on(&["Unreachable remote"], r"(Libfabric error:[^\n]*?|fi_cq_readerr: err:[^\n]*?)?Unreachable remote( -|,| \() never received")
            .details(EFA_PEER)
            .library(Library::Efa)
            .why(EFA_UNREACHABLE)
            .sample("Unreachable remote - never received a response", ""),
        row(TransportTimeout, "had an EFA request fail")
            .on(&["_write_tx_error", "_write_rx_error", "xe_handle_error"], r":efa:cq:\S+ (\w+: )?err: \d+")
            .beside(&[":efa:"])
            .library(Library::Efa)
            .sample("libfabric:45:1668011255::efa:cq:rxr_cq_write_tx_error():243<warn> rxr_cq_write_tx_error: err: 20", ""),
        row(Misconfigured, "forked while EFA was in use")
            .on(&["EFA provider is operating"], "Libfabric EFA provider is operating in")
            .library(Library::Efa)
            .setting("FI_EFA_FORK_SAFE")
            .then(&[Step::run("Let the provider allow it.", "export FI_EFA_FORK_SAFE=1")])
            .sample("As a result, the Libfabric EFA provider is operating in", "setting=FI_EFA_FORK_SAFE"),
        row(TransportTimeout, "got no answer from an EFA peer")
            .library(Library::Efa)
            .on(&["My EFA addr", "fi_addr_efa"], r"My EFA addr: \S+ My host id: (N/A|(?<host>i-\w+))")
            .details(EFA_PEER)
            .sample(
                "Unresponsive receiver My EFA addr: fi_addr_efa://[fe80::1]:8:1 My host id: i-0a Peer EFA addr: \
                 fi_addr_efa://[fe80::2]:8:2 Peer host id: N/A",
                "host=i-0a peer_addr=fe80::2",
            ),
        row(TransportTimeout, "had a libfabric request fail")
            .on(
                &["fi_cq_readerr", "Unable to write to EQ", "Unresponsive receiver"],
                r"fi_cq_readerr: err:|Unable to write to EQ|(rror|prov_errno): (\d+ \()?Unresponsive receiver",
            )
            .sample("libfabric:71:1700000000::ofi_rxm:cq:rxm_handle_comp_error():1766<warn> fi_cq_readerr: err: Operation canceled (125)", ""),
        row(Consequence, "had EFA's provider fail")
            .on(&["provider has encountered"], "EFA provider has encountered an internal error")
            .role(Role::Head("efa"))
            .library(Library::Efa)
            .sample("Libfabric EFA provider has encountered an internal error:", ""),
        row(ResourceRefused, "could not get memory for EFA's buffers")
            .on(&["Libfabric error:"], r"Libfabric error: \(-?12\)( {errno})?")
            .role(Role::Tail("efa"))
            .sample("Libfabric error: (-12) Cannot allocate memory", "reason=Cannot_allocate_memory"),
        row(TransportTimeout, "had a libfabric request fail")
            .on(&["Libfabric error:"], r"Libfabric error: \(-?\d+\)( {errno})?")
            .role(Role::Tail("efa"))
            .sample("Libfabric error: (5) Input/output error", "reason=Input/output_error"),
        row(ResourceRefused, "was refused memory or a queue by libfabric")
            .on(&["OFI "], r"\bOFI [\w\s\(\)]{2,40} failed \((\S+:|default nic=\S+ )(?<reason>Cannot allocate memory|No space left on device|Bad address)")
            .beside(&["allocate", "No space", "Bad address"])
            .role(Role::Tail("stack"))
            .sample(
                "create_endpoint(2284): OFI EP enable failed (ofi_init.c:2284:create_endpoint:Cannot allocate memory)",
                "reason=Cannot_allocate_memory",
            ),
        row(Misconfigured, "has no Slingshot network in common with its peer")
            .on(&["VNI_NOT_FOUND"], r"OFI poll failed \([^\(\)]*- VNI_NOT_FOUND")
            .role(Role::Tail("stack"))
            .setting("SLINGSHOT_VNIS")
            .why("the two were started in job steps that share no VNI, or the peer's step had ended")
            .then(&[Step::say("Start ranks that talk to each other in one job step, or give the steps a VNI with srun --network=job_vni.").needs(Tool::Srun)])
            .sample("OFI poll failed (ofi_events.c:1061:MPIDI_OFI_handle_cq_error:Input/output error - VNI_NOT_FOUND)", "setting=SLINGSHOT_VNIS"),
        // The provider's word after the dash (UNDELIVERABLE, PTLTE_NOT_FOUND) is what a dead peer gives too.
        row(TransportTimeout, "had a libfabric request fail")
            .on(&["OFI poll failed"], r"OFI poll failed( \((\S+:|default nic=\S+ ) {errno})?")
            .role(Role::Tail("stack"))
            .sample(
                "MPIDI_OFI_handle_cq_error(604): OFI poll failed (ofi_events.c:606:MPIDI_OFI_handle_cq_error:Input/output error)",
                "reason=Input/output_error",
            ),
        row(Misconfigured, "found no libfabric provider to use")
            .on(&["addrinfo()", "fi_getinfo()"], r"\bOFI (addrinfo|fi_getinfo)\(\) failed")
            .role(Role::Tail("stack"))
            .setting("FI_PROVIDER")
            .why("the provider that the job asks for is not installed, or finds no adapter")
            .then(&[PROVIDERS, Step::say("Set FI_PROVIDER to one of them, or unset it. Intel MPI also reads I_MPI_OFI_PROVIDER and FI_PROVIDER_PATH.").naming(&["FI_PROVIDER", "FI_PROVIDER_PATH", "I_MPI_OFI_PROVIDER"])])
            .sample("MPIDI_NM_mpi_init_hook(689): OFI addrinfo() failed (ofi_init.h:689:hook:No data available)", "setting=FI_PROVIDER"),
        row(ConnectionSetup, "could not open a libfabric endpoint")
            .on(&["ofi_init.c"], r"\bOFI [\w\s\(\)]{2,40} failed \(\S*ofi_init\.c\S*: {errno}")
            .role(Role::Tail("stack"))
            .sample("MPIDI_OFI_mpi_init_hook(1602): OFI endpoint open failed (ofi_init.c:1602:hook:Invalid argument)", "reason=Invalid_argument"),
        row(TransportTimeout, "had a libfabric request fail")
            .on(&["OFI "], r"\bOFI [\w\s]{2,40} failed \(((\S+:|default nic=\S+ ){errno})?")
            .beside(&["failed"])
            .role(Role::Tail("stack"))
            .sample("MPIDI_OFI_send_normal(352): OFI tagged send failed (ofi_send.h:352:send:No route to host)", "reason=No_route_to_host"),
        row(Misconfigured, "used up its Slingshot adapter's room for unexpected messages")
            .on(
                &["resources not recovered", "endpoint mode required"],
                concat!(cxi!(), r"(LE resources not recovered|failure to append LE\. Software endpoint mode required)"),
            )
            .library(Library::Slingshot)
            .setting("FI_CXI_RX_MATCH_MODE")
            .why("more messages came before their receives than the adapter can match")
            .then(&[Step::run("Let the provider match in software when the adapter is full.", "export FI_CXI_RX_MATCH_MODE=hybrid")])
            .sample("LE resources not recovered during flow control.", "setting=FI_CXI_RX_MATCH_MODE"),
        row(Misconfigured, "overran its Slingshot adapter's event queue")
            .on(&["Event Queue overflow"], concat!(cxi!(), "Event Queue overflow detected"))
            .library(Library::Slingshot)
            .setting("FI_CXI_DEFAULT_CQ_SIZE")
            .then(&[Step::say("Raise FI_CXI_DEFAULT_CQ_SIZE.").naming(&["FI_CXI_DEFAULT_CQ_SIZE"])])
            .sample("H/W Event Queue overflow detected.", "setting=FI_CXI_DEFAULT_CQ_SIZE"),
        row(ResourceRefused, "ran into a limit of its Slingshot adapter")
            .library(Library::Slingshot)
            .on(
                &["cxil_map:", "failing to make progress"],
                r"(?<reason>cxil_map: write error)|(PE {rank}: )?MPICH WARNING: (?<reason>OFI is failing to make progress)",
            )
            .sample("cxil_map: write error", "reason=cxil_map:_write_error"),
    ],
};
