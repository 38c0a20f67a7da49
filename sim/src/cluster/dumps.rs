//! What the management tools would print of a subnet. What has no live link is out of their reach.

use super::network::{Owner, PortIndex, facing, ports_of};
use super::{FatTree, Subnet, Technology};

impl Subnet<'_> {
    pub fn ibnetdiscover(&self) -> String {
        let switches = self.live_switches().map(|switch| self.switch_record(switch));
        let adapters = self.live_adapters().map(|port| self.adapter_record(port));
        let banner = "#\n# Topology file: simulated by fabricwatch-sim\n#\n".to_owned();
        [banner].into_iter().chain(switches).chain(adapters).collect()
    }

    /// The list of cables that an Ethernet site keeps by hand.
    pub fn cabling_csv(&self) -> String {
        let row = |link| {
            let [lower, upper] = ports_of(link).map(|port| self.network.end(port));
            let plug = lower.device.unwrap_or_else(|| format!("swp{}", lower.port));
            format!("{},{plug},{},swp{}\n", lower.node, upper.node, upper.port)
        };
        format!("host,device,switch,port\n{}", self.network.links().map(row).collect::<String>())
    }

    /// `dump_fts -n`, which leaves out the destinations' names.
    pub fn dump_fts(&self) -> String {
        self.live_switches().map(|switch| self.table(switch)).collect()
    }

    fn live_switches(&self) -> impl Iterator<Item = usize> {
        (0..self.network.switches.len()).filter(|switch| self.live_ports(*switch).next().is_some())
    }

    fn live_adapters(&self) -> impl Iterator<Item = PortIndex> {
        self.network.ports().filter(|port| self.network.host_of(*port).is_some() && self.is_up(*port))
    }

    fn table(&self, switch: usize) -> String {
        let (network, tree) = (self.network, self.network.tree);
        // Each LID, with its last switch and the port that it leaves that by.
        let switches = self.live_switches().map(|last| (last as u32 + 1, last, 0));
        let adapters = self.live_adapters().filter_map(|port| {
            Some((network.lid(port), network.switch_of(facing(port))?, network.number(facing(port))))
        });
        let entry = |(lid, last, last_port)| {
            let port = if last == switch { last_port } else { network.number(self.exit(switch, last, lid)?) };
            Some(format!("{lid:#06x} {port:03} \n"))
        };
        let entries: Vec<String> = switches.chain(adapters).filter_map(entry).collect();
        format!(
            "Unicast lids [0x0-{:#x}] of switch Lid {} guid {} ({}):\n  Lid  Out   Destination\n       Port     Info \n\
             {}{} valid lids dumped \n",
            tree.lid(tree.hosts - 1, tree.rails - 1),
            switch + 1,
            tree.switch_guid(switch),
            tree.switch_name(switch),
            entries.concat(),
            entries.len()
        )
    }

    fn switch_record(&self, switch: usize) -> String {
        let tree = self.network.tree;
        let (guid, name, lid) = (tree.switch_guid(switch).0, tree.switch_name(switch), switch + 1);
        let ports = self.network.switches[switch].len().max(40);
        let row = |port| format!("[{}]\t{}", self.network.number(port), self.far_end(port, ""));
        format!(
            "{}switchguid={guid:#x}({guid:x})\nSwitch\t{ports} \"S-{guid:016x}\"\t\t# \"{name}\" base port 0 lid {lid} lmc 0\n{}",
            identity(if tree.technology == Technology::Hdr { 0xd2f0 } else { 0xd2f2 }, guid),
            self.live_ports(switch).map(row).collect::<String>()
        )
    }

    fn adapter_record(&self, port: PortIndex) -> String {
        let (guid, description) = (self.network.guid(port).0, self.description(port));
        let far_end = self.far_end(port, &format!("lid {} lmc 0 ", self.network.lid(port)));
        let identity = identity(if self.network.tree.technology == Technology::Hdr { 0x101b } else { 0x1021 }, guid);
        format!("{identity}caguid={guid:#x}\nCa\t1 \"H-{guid:016x}\"\t\t# \"{description}\"\n[1]({guid:x}) \t{far_end}")
    }

    fn description(&self, port: PortIndex) -> String {
        match self.network.owner(port) {
            Owner::Host { host, rail } => format!("{} {}", self.network.tree.host_name(host), FatTree::device(rail)),
            Owner::Switch(switch) => self.network.tree.switch_name(switch),
        }
    }

    fn far_end(&self, near: PortIndex, of_near_end: &str) -> String {
        let port = facing(near);
        let (guid, lid, number) = (self.network.guid(port).0, self.network.lid(port), self.network.number(port));
        let plug = match self.network.owner(port) {
            Owner::Host { .. } => format!("\"H-{guid:016x}\"[{number}]({guid:x}) "),
            Owner::Switch(_) => format!("\"S-{guid:016x}\"[{number}]"),
        };
        let speed = self.network.tree.technology.generation();
        format!("{plug}\t\t# {of_near_end}\"{}\" lid {lid} 4x{speed}\n", self.description(port))
    }
}

fn identity(device: u16, guid: u64) -> String {
    format!("\nvendid=0x2c9\ndevid={device:#x}\nsysimgguid={guid:#x}\n")
}
