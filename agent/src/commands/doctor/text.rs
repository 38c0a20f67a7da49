//! The report as a person reads it.

use bytesize::ByteSize;
use fabricwatch_core::model::LinkLayer;

use super::adapter::{Adapter, Port};
use super::{Report, Server};
use crate::commands::node::printable;
use crate::platform::pcie::PcieLink;

pub fn render(report: &Report) -> String {
    let sections = [
        ("Devices", devices(report)),
        ("Sources", sources(report)),
        ("Memory", memory(report)),
        ("Server", vec![server(&report.server)]),
        ("Problems", problems(report)),
    ];
    let mut text = format!("{}, as seen by user {}", printable(&report.host), report.uid);
    for (title, lines) in sections {
        text += &format!("\n\n{title}");
        for line in if lines.is_empty() { vec!["none".into()] } else { lines } {
            text += &format!("\n  {}", printable(&line));
        }
    }
    text
}

fn devices(report: &Report) -> Vec<String> {
    let lines = |adapter: &Adapter| {
        let watched = adapter.reason.map_or("watched".into(), |reason| format!("not watched: {reason}"));
        let took = adapter.read_ms.map(|ms| format!("read in {ms:.1} ms"));
        let info = adapter.ports.first().map(|port| &port.info);
        let model = info.and_then(|info| info.model.clone());
        let firmware = info.and_then(|info| Some(format!("firmware {}", info.firmware.as_ref()?)));
        let parent = info.and_then(|info| Some(format!("a virtual function of {}", info.physical_device.as_ref()?)));
        let mut lines = vec![format!("{:<11} {}", adapter.name, list([Some(watched), took, model, firmware, parent]))];
        let is_on_pci = info.is_some_and(|info| info.pci_address.is_some());
        let pcie =
            adapter.pcie.as_ref().map(pcie).or_else(|| is_on_pci.then(|| "width and speed are not shown".into()));
        for each in &adapter.ports {
            lines.push(format!("  port {:<4} {}", each.port, port(each)));
            let member =
                |it: &Port| format!("  member    {}: {}", it.info.netdev.as_deref().unwrap_or_default(), port(it));
            lines.extend(each.members.iter().map(member));
        }
        lines.extend(pcie.map(|pcie| format!("  PCIe      {pcie}")));
        lines
    };
    report.devices.iter().flat_map(lines).collect()
}

fn port(port: &Port) -> String {
    let info = &port.info;
    let layer = match info.link_layer {
        LinkLayer::InfiniBand => Some("InfiniBand".into()),
        LinkLayer::Ethernet => Some("Ethernet".into()),
        LinkLayer::Unknown => None,
    };
    // A port that is down shows a rate that means nothing.
    let detail =
        if info.state.is_up() { info.rate.as_ref().map(ToString::to_string) } else { info.physical_state.clone() };
    let count = |number: usize, what: &str| (number > 0).then(|| format!("{number} {what}"));
    list([
        Some(info.state.as_str().into()),
        detail,
        layer,
        count(port.readable_counters, "counters").or_else(|| Some("no counters".into())),
        count(port.unreadable_counters, "unreadable"),
        count(port.saturated.len(), "saturated"),
    ])
}

fn pcie(link: &PcieLink) -> String {
    if link.current == link.maximum {
        return format!("{}, its maximum", link.current);
    }
    let slot = link.slot_maximum.map(|slot| format!(", and its slot's {slot}")).unwrap_or_default();
    format!("{}; its maximum is {}{slot}", link.current, link.maximum)
}

fn sources(report: &Report) -> Vec<String> {
    let lines = report.sources.iter().map(|trial| {
        let took = trial.read_ms.map(|ms| format!("{ms:.1} ms")).unwrap_or_default();
        let (status, reason) = (&trial.status, trial.status.reason.as_deref().unwrap_or_default());
        format!("{:<11} {:<11} {took:>9}  {reason}", status.name, status.state.as_str()).trim_end().to_owned()
    });
    lines.collect()
}

fn memory(report: &Report) -> Vec<String> {
    let size = |bytes: Option<u64>| bytes.map_or("unknown".into(), |bytes| ByteSize(bytes).to_string());
    let mut lines = vec![format!("installed   {}", size(report.memory_bytes))];
    lines.extend(report.memlock.iter().map(|limit| {
        let pid = limit.pid.map(|pid| format!(" (PID {pid})")).unwrap_or_default();
        let hard =
            if limit.hard == limit.soft { String::new() } else { format!(", which it may raise to {}", limit.hard) };
        format!("memlock     {} for {}{pid}{hard}", limit.soft, limit.process)
    }));
    if report.memlock.is_empty() {
        lines.push("memlock     unknown".into());
    }
    lines.extend(report.registrable.iter().map(|table| {
        let bound = if table.is_lower_bound { "at least " } else { "" };
        format!("registrable {bound}{} on {} ({})", size(table.bytes), table.driver, table.basis)
    }));
    if report.registrable.is_empty() {
        lines.push("registrable up to memlock: no mlx4 or mthca device is watched".into());
    }
    lines
}

fn server(server: &Server) -> String {
    let Some(url) = &server.url else { return "not asked: give --server or set FABRICWATCH_SERVER".into() };
    let Some(ms) = server.reply_ms else { return format!("{url}: {}", server.reason.as_deref().unwrap_or_default()) };
    let agent = if server.agent_reporting == Some(true) { "gets" } else { "gets no" };
    format!("{url} answers in {ms:.1} ms and takes the token. It {agent} reports from this node's agent.")
}

fn problems(report: &Report) -> Vec<String> {
    let mut lines = Vec::new();
    for problem in &report.problems {
        lines.push(format!("- {}", problem.text));
        lines.extend(problem.advice.iter().map(|advice| format!("  {advice}")));
        lines.extend(problem.command.iter().map(|command| format!("    {command}")));
    }
    lines
}

fn list(parts: impl IntoIterator<Item = Option<String>>) -> String {
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}
