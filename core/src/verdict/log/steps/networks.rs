//! Steps for the networks that have none of InfiniBand's counters: TCP, EFA and Slingshot.

use std::sync::LazyLock;

use regex::Regex;

use super::hosts::{self, on};
use super::settings::{self, SettingPurpose};
use super::subsystem::pattern;
use crate::model::NextStep;
use crate::verdict::log::Case;
use crate::verdict::log::cause::Cause;
use crate::verdict::shell;

const READ_PEER: &str = "Read the other ranks' output first: a peer that has ended gives this same error.";

static WAS_CONNECTED: LazyLock<Regex> = LazyLock::new(|| pattern("(?i)reset by peer|closed by|broken pipe"));

pub fn tcp(case: &Case) -> Vec<NextStep> {
    let first = case.first;
    let mut steps = Vec::new();
    if WAS_CONNECTED.is_match(&first.text) {
        steps.push(NextStep::advice("The connection had worked, and the peer closed it. Read the peer's own output."));
        steps.extend(hosts::find_peer(case));
        steps.push(hosts::peer_fate(case));
        return steps;
    }
    if first.text.contains("refused") {
        steps.push(NextStep::advice(
            "Nothing listened there. Read the output of the process that should have, and check the address and port.",
        ));
        steps.push(on(case, case.peer(), "While the job starts, see what listens at the peer", "ss -ltnp").for_user());
    } else if let Some(address) = hosts::peer_address(case) {
        let text = "See which interface leads to the peer. If ping works, look for a firewall";
        steps.push(on(case, case.host(), text, &format!("ip route get {address}; ping -c 3 {address}")));
    } else if let Some(peer) = case.peer().map(shell::word) {
        let text = "See what the peer's name resolves to. If ping works, look for a firewall";
        steps.push(on(case, case.host(), text, &format!("getent hosts {peer}; ping -c 3 {peer}")));
    } else {
        steps.push(NextStep::advice(
            "Check that the other side was running, and that no firewall is between them. Read its own output.",
        ));
    }
    if let Some(choose) = settings::step(case, SettingPurpose::ChooseInterface) {
        let text = "Find an interface that reaches every host: not lo, nor a container's bridge";
        steps.extend([on(case, case.host(), text, "ip -brief address").for_user(), choose]);
    }
    steps
}

pub fn efa(case: &Case) -> Vec<NextStep> {
    let counters = "grep -sH . /sys/class/infiniband/*/ports/1/hw_counters/{rx_drops,retrans_*,*_remote_*}";
    let provider =
        on(case, case.host(), "See that libfabric finds the EFA devices", "fi_info -p efa -t FI_EP_RDM").for_user();
    if case.cause == Cause::Refused {
        return vec![provider];
    }
    let mut steps = vec![NextStep::advice(READ_PEER)];
    if case.first.advice.steps.is_empty() {
        steps.push(
            NextStep::advice(
                "If no run has worked: the security group must allow all traffic to and from itself, and the instances \
             must share a subnet.",
            )
            .for_admin(),
        );
    }
    steps
        .extend([provider, on(case, case.host(), "Read EFA's own drops and timeouts twice, a minute apart", counters)]);
    steps
}

pub fn slingshot(case: &Case) -> Vec<NextStep> {
    let host = case.host();
    if case.cause == Cause::Refused {
        return vec![on(case, host, "Compare what is in use on the adapter with its limits", "cxi_service list -v")];
    }
    vec![
        NextStep::advice(READ_PEER),
        on(case, host, "See whether each Slingshot link is up", "cxi_stat"),
        on(case, host, "Read what the adapters' retry handlers gave up on", "journalctl -u \"cxi_rh@*\" -n 100"),
    ]
}

pub fn libfabric(case: &Case) -> Vec<NextStep> {
    let text = "See which providers libfabric finds: verbs or mlx for InfiniBand, efa for EFA, cxi for Slingshot";
    let providers = on(case, case.host(), text, "fi_info | grep provider: | sort -u").for_user();
    if case.cause != Cause::ConnectionSetup {
        return vec![NextStep::advice(READ_PEER), providers];
    }
    vec![providers, NextStep::run("See whether the job asks for one that is not there.", "env | grep PROVIDER=")]
}
