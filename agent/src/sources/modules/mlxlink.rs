//! Runs mlxlink on one port, with options that only read.

use std::path::Path;

use fabricwatch_core::model::{PortInfo, PortName};
use fabricwatch_core::physical::mlxlink::{self, Report};
use fabricwatch_system::command::{command, run};

const SECONDS: &str = "60";

pub fn can_read(name: &PortName, info: &PortInfo) -> bool {
    info.bond.as_ref().map_or(name, |bond| &bond.rdma_port).device.starts_with("mlx5_")
        || info.board.as_ref().is_some_and(|it| it.starts_with("MT_"))
}

pub fn read(program: &Path, name: &PortName, info: &PortInfo) -> Result<Report, String> {
    let ask = |more: &[&str]| {
        let mut timed = command("timeout");
        timed
            .args(["--kill-after=5", SECONDS])
            .arg(program)
            .args(["-d", info.pci_address.as_ref().unwrap_or(&name.device)]);
        let text = run(timed.args(["--show_module", "--show_counters", "--json"]).args(more));
        mlxlink::read_json(&text.map_err(|error| format!("{error:#}").replacen("timeout", "mlxlink", 1))?)
    };
    // A link that is down, or has no FEC, refuses the whole question if it includes the histogram.
    ask(&["--rx_fec_histogram", "--show_histogram"]).or_else(|_| ask(&[]))
}
