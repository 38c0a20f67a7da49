//! The two ends were set up so that they could not talk.

use crate::model::Confidence::{High, Medium};
use crate::model::EvidenceKind::{Counters, Events, Settings};
use crate::model::{AsyncEvent, LinkLayer, NextStep, PortInfo, Signal, Suspect, Verdict};
use crate::verdict::candidate::{Candidate, Kind, Place, When};
use crate::verdict::commands::PARTITIONS;
use crate::verdict::facts::RuleContext;
use crate::verdict::facts::pairs::{ConnectionSide, Pair};
use crate::verdict::finding::Finding;
use crate::verdict::shell;

const FULL_MEMBER: u16 = 0x8000;

struct Setting {
    name: &'static str,
    /// Whether two ports that differ so can never talk, or only sometimes fail to.
    is_fatal: bool,
    clash: fn(&PortInfo, &PortInfo) -> bool,
    show: fn(&PortInfo) -> String,
    command: &'static str,
}

const SETTINGS: [Setting; 3] = [
    Setting {
        name: "link layer",
        is_fatal: true,
        clash: |a, b| a.link_layer != b.link_layer && ![a.link_layer, b.link_layer].contains(&LinkLayer::Unknown),
        show: |port| format!("{:?}", port.link_layer),
        command: "grep . /sys/class/infiniband/*/ports/*/link_layer",
    },
    Setting { name: "P_Key", is_fatal: true, clash: share_no_partition, show: show_pkeys, command: PARTITIONS },
    Setting {
        name: "MTU",
        is_fatal: false,
        clash: |a, b| a.path_mtu().zip(b.path_mtu()).is_some_and(|(a, b)| a != b),
        show: |port| port.mtu.unwrap_or(0).to_string(),
        command: "ip link",
    },
];

pub fn find<'c>(context: &'c RuleContext<'c>) -> Vec<Candidate<'c>> {
    let mismatch = context.pairs.iter().find_map(|pair| mismatch(context, pair)).or_else(|| with_any_peer(context));
    let finding = mismatch
        .or_else(|| odd_subnet(context))
        .or_else(|| context.pairs.iter().find_map(|pair| partition_trouble(context, pair)));
    Vec::from_iter(finding.map(|finding| Candidate::new(Kind::SettingMismatch, Place::Job, When::Throughout, finding)))
}

/// The log names no peer, but the sender could not have talked to one of the job's hosts.
fn with_any_peer(context: &RuleContext) -> Option<Finding> {
    let pair = Some(&context.pairs[0]).filter(|pair| pair.peer.host.is_none())?;
    let finding = context.hosts.iter().filter(|host| pair.own.host.as_ref() != Some(host)).find_map(|host| {
        let peer = ConnectionSide { host: Some(host.clone()), links: context.usage.links_of(&context.case, host) };
        mismatch(context, &Pair { own: pair.own.clone(), peer })
    })?;
    Some(finding.although(Medium, Settings, "The log does not say that this was the peer."))
}

fn mismatch(context: &RuleContext, pair: &Pair) -> Option<Finding> {
    let (host, peer) = pair.own.host.as_deref().zip(pair.peer.host.as_deref())?;
    let infos = |party: &ConnectionSide| -> Vec<&PortInfo> {
        let versions = context.ports(party).into_iter().filter_map(|port| port.version_at(context.timing.cause.to));
        versions.map(|version| &version.info).filter(|info| info.state.is_up()).collect()
    };
    let (own, other) = (infos(&pair.own), infos(&pair.peer));
    let shown = own.first().zip(other.first())?;
    // Where the rail is unknown, any two ports that agree could have been the ones in use.
    let setting = SETTINGS.iter().find(|setting| own.iter().all(|a| other.iter().all(|b| (setting.clash)(a, b))))?;
    let (name, values) = (setting.name, [(setting.show)(shown.0), (setting.show)(shown.1)]);
    let confidence = if setting.is_fatal { High } else { Medium };
    let mut finding = Finding::new(
        Verdict::Configuration,
        confidence,
        format!("the {name} settings of {host} and {peer} do not fit"),
    )
    .suspect(Suspect::Setting { name: name.to_owned() })
    .because(Settings, format!("{name} is {} on {host}, and {} on {peer}.", values[0], values[1]));
    // The host that differs from the rest of the job is the one to fix.
    let like = |value: &String| {
        let ports = context.hosts.iter().flat_map(|host| context.case.seen.ports_of(host));
        let versions = ports.filter_map(|(_, port)| port.version_at(context.timing.cause.to));
        versions.filter(|version| (setting.show)(&version.info) == *value).count()
    };
    for host in if like(&values[0]) < like(&values[1]) { [host, peer] } else { [peer, host] } {
        finding = finding.suspect(Suspect::Host { name: host.to_owned() }).then(
            NextStep::run(format!("Read the {name} setting of {host}."), shell::on_host(host, setting.command))
                .for_admin(),
        );
    }
    Some(finding)
}

/// RoCE can be routed, so two subnets are a fault only where one port stands out from its peers.
fn odd_subnet(context: &RuleContext) -> Option<Finding> {
    let mut on_path = context.examined.iter().filter(|examined| examined.is_on_path());
    on_path.find_map(|examined| {
        let (host, mismatch) =
            (examined.link.host()?, examined.link.remarks.mismatches.iter().find(|odd| odd.setting == "subnet")?);
        Some(
            Finding::new(Verdict::Configuration, Medium, format!("host {host} is in another subnet than its peers"))
                .suspect(Suspect::Setting { name: "subnet".into() })
                .suspect(Suspect::Host { name: host.to_owned() })
                .because(Settings, format!("At {}, {mismatch}.", examined.link.ends[0].end))
                .then(
                    NextStep::run(format!("Read the addresses of {host}."), shell::on_host(host, "ip address"))
                        .for_admin(),
                ),
        )
    })
}

/// The ports still share a partition, but perhaps not the one that the job used.
fn partition_trouble(context: &RuleContext, pair: &Pair) -> Option<Finding> {
    let window = context.timing.cause;
    context.ports_of_pair(pair).into_iter().find_map(|port| {
        let (host, name) = (&*port.reporter, &port.name);
        let mut changes =
            port.versions.windows(2).filter(|pair| window.contains(pair[1].time) && pair[1].info.state.is_up());
        let removed = changes.find_map(|pair| pair[0].info.pkeys.iter().find(|key| !pair[1].info.pkeys.contains(key)));
        let removed = removed.map(|key| (Settings, format!("{host} {name} lost P_Key {key:#06x} while the job ran.")));
        let drops = port.rises_in(window).find(|rise| rise.counter.signal() == Signal::PartitionDrops);
        let drops = drops.map(|rise| (Counters, format!("{} rose by {} at {host} {name}.", rise.counter, rise.amount)));
        let (kind, text) = removed.or(drops)?;
        let mut finding =
            Finding::new(Verdict::Configuration, Medium, format!("the partition table of {host} blocked its traffic"))
                .suspect(Suspect::Setting { name: "P_Key".into() })
                .suspect(Suspect::Host { name: host.to_owned() })
                .because(kind, text)
                .then(
                    NextStep::run(format!("List the partitions of {host}."), shell::on_host(host, PARTITIONS))
                        .for_admin(),
                );
        if let Some(event) =
            context.reporter(host)?.events_in(window).iter().find(|event| event.kind == AsyncEvent::PKEY_CHANGE)
        {
            finding = finding
                .because_shareable(Events, format!("{host} saw {} at {}.", event.kind, event.time.time_of_day()));
        }
        Some(finding)
    })
}

/// Two ports can talk in a partition of which both are members, and at least one a full member.
fn share_no_partition(a: &PortInfo, b: &PortInfo) -> bool {
    let fits = |a: u16, b: u16| a | FULL_MEMBER == b | FULL_MEMBER && (a | b) & FULL_MEMBER != 0;
    !a.pkeys.is_empty() && !b.pkeys.is_empty() && !a.pkeys.iter().any(|a| b.pkeys.iter().any(|b| fits(*a, *b)))
}

fn show_pkeys(port: &PortInfo) -> String {
    port.pkeys.iter().map(|key| format!("{key:#06x}")).collect::<Vec<_>>().join(" ")
}
