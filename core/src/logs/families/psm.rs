//! PSM, PSM2 and PSM3. Nothing separates PSM2's pid from its message, and its error 23 covers every failure to open.

use crate::logs::Fault::{ConnectionSetup, Consequence, Hardware, LinkDown, Notice, ResourceRefused, TransportTimeout};
use crate::logs::row::{Family, row};
use crate::logs::{Library, Reason};

pub const PREFIX: &str = r"(\b(?<host>[A-Za-z][\w.-]*)\.(?<pid>\d{3,7})|{host}:(pid{pid}|rank{rank})(\.[\w.-]+)?:) ";

pub static FAMILY: Family = Family {
    library: Library::Psm,
    prefix: PREFIX,
    rows: &[
        row(ConnectionSetup, "could not open an adapter")
            .on(
                &["units are active", "Network is down", "network down", "psm2_ep_open:", "psm_ep_open:"],
                concat!(
                    r"PSM[23]? no (hfi|nic) units are active|(hfi|ipath)_userinit\w*: assign_context command failed: Network is down",
                    r"|can't open /dev/ipath, network down|Can't get \w+ [LG]ID in psm2?_ep_open"
                ),
            )
            .reason(&Reason::NoActivePort)
            .sample("m014.27311PSM2 no hfi units are active (err=23)", "host=m014 pid=27311 reason=no_port_is_active"),
        row(ResourceRefused, "could not map a PSM context")
            .on(&["_userinit"], r"(hfi|ipath)_userinit\w*: mmap of [\w\s\(\)]+ failed:( {errno})?")
            .sample(
                "n1.210558hfi_userinit: mmap of rcvhdrq at dabbad00040b0000 failed: Resource temporarily unavailable",
                "host=n1 pid=210558 reason=Resource_temporarily_unavailable",
            ),
        row(ConnectionSetup, "was refused a PSM context")
            .on(
                &["assign_context", "0 available contexts"],
                r"(hfi|ipath)_userinit\w*: (Warning: )?assign_context command failed:( {errno})?|PSM2 found 0 available contexts",
            )
            .sample(
                "n1.304088hfi_userinit_internal: assign_context command failed: Device or resource busy",
                "host=n1 pid=304088 reason=Device_or_resource_busy",
            ),
        row(Consequence, "tried again to open its adapter")
            .on(&["failed, trying again"], r"(hfp_gen1|psmi)_context_open: \w+: failed, trying again")
            .sample("n1.210558hfp_gen1_context_open: hfi_userinit: failed, trying again (1/3)", "host=n1 pid=210558"),
        row(ResourceRefused, "could not create a queue")
            .on(&["Unable to create "], r"Unable to create [\w\s]*(CQ|QP)[\w\s]* on {device}: {errno}")
            .sample(
                "n1.example.edu:pid502724.hello: Unable to create send CQ of size 5080 on mlx5_0: Cannot allocate memory",
                "host=n1.example.edu pid=502724 device=mlx5_0 reason=Cannot_allocate_memory",
            ),
        row(ConnectionSetup, "could not open an adapter")
            .on(
                &["can't open hfi unit", "can't open nic unit", "units are available", "to open an endpoint", "specify a valid pkey"],
                r"PSM[23]? (can't open (hfi|nic) unit|no (hfi|nic) units are available|was unable to open an endpoint)|(Wrong|Limited Member) pkey 0x",
            )
            .sample("n1:rank3: PSM3 can't open nic unit: 0 (err=23)", "host=n1 rank=3"),
        row(Notice, "waited for an Omni-Path device that never appeared")
            .on(&["_wait_for_device"], r"(hfi|ipath)_wait_for_device: The \S+ device failed to appear")
            .sample("n1.2871hfi_wait_for_device: The /dev/hfi1_0 device failed to appear after 15.0 seconds", "host=n1 pid=2871"),
        row(Hardware, "reported a fault of its adapter")
            .on(&["Hardware problem:"], r"\b(?<host>[A-Za-z][\w.-]*)\.{pid}Hardware problem:")
            .sample("n1.2871Hardware problem: freeze (err=23)", "host=n1 pid=2871"),
        row(LinkDown, "saw its link go down")
            .on(&["Network down", "down (err=26)"], r"\b(?<host>[A-Za-z][\w.-]*)\.{pid}Network down")
            .sample("n1.2871Network down (err=26)", "host=n1 pid=2871"),
        row(TransportTimeout, "got no answer while connecting")
            .on(&["Detected connection timeout", "Couldn't connect to"], r"Detected connection timeout|Couldn't connect to {peer} \(and \d+ others\)")
            .sample("n1.2871Couldn't connect to n2 (and 3 others). Time elapsed 00:01:00.", "host=n1 pid=2871 peer_host=n2"),
    ],
};
