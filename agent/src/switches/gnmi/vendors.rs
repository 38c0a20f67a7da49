//! What each system is asked for over gNMI, and what its values mean.

use fabricwatch_core::physical::{Levels, Module};

use crate::switches::reading::Count::{self, Whole};
use crate::switches::reading::{ECN_MARKS, PFC_RECEIVED, PFC_SENT, QUEUE_DROPS, WATCHDOG};

/// Each path with its target, which only SONiC's databases have. A switch refuses a whole subscription for one path that
/// it lacks, so each is a subscription of its own.
pub const PATHS: &[(&str, &str)] = &[
    // OpenConfig
    ("", "interfaces/interface/state"),
    ("", "interfaces/interface/ethernet/state"),
    ("", "qos/interfaces/interface"),
    ("", "lldp/interfaces/interface/neighbors"),
    ("", "lldp/state"),
    ("", "system/state/hostname"),
    ("", "components/component/transceiver"),
    // Arista
    ("", "interfaces/interface/ethernet/pfc"),
    // Cumulus before 5.15, and from then on
    ("", "interfaces/interface/ethernet/phy"),
    ("", "interfaces/interface/phy"),
    // SONiC
    ("COUNTERS_DB", "COUNTERS/Ethernet*"),
    ("COUNTERS_DB", "COUNTERS/Ethernet*/Queues"),
    ("COUNTERS_DB", "COUNTERS/Ethernet*/Pfcwd"),
];

#[derive(Clone, Copy)]
pub enum Field {
    Counter(Count),
    State,
    AdminState,
    LastChange,
    Speed,
    RawBer,
    /// The name of the port's component.
    Transceiver,
    NeighbourName,
    NeighbourChassis,
    NeighbourPort,
    NeighbourPortDescription,
    SwitchName,
    SwitchChassis,
    ModuleText(fn(&mut Module) -> &mut String),
    Lane(fn(&mut Module) -> &mut Levels),
    /// A warning or an alarm. The outermost are the alarms.
    Limit(fn(&mut Module) -> &mut Levels),
}

use Field::*;

/// Each field by the end of its path, without keys and modules' names. The first that fits counts.
#[rustfmt::skip]
pub const FIELDS: &[(&str, Field)] = &[
    // OpenConfig
    ("interface/state/oper-status", State),
    ("interface/state/admin-status", AdminState),
    ("interface/state/last-change", LastChange),
    ("interface/state/transceiver", Transceiver),
    ("interface/state/counters/in-octets", Counter(Whole("switch_rx_bytes"))),
    ("interface/state/counters/out-octets", Counter(Whole("switch_tx_bytes"))),
    ("interface/state/counters/in-errors", Counter(Whole("switch_in_errors"))),
    ("interface/state/counters/out-errors", Counter(Whole("switch_out_errors"))),
    ("interface/state/counters/in-discards", Counter(Whole("switch_in_discards"))),
    ("interface/state/counters/out-discards", Counter(Whole("switch_out_discards"))),
    ("interface/state/counters/in-fcs-errors", Counter(Whole("switch_fcs_errors"))),
    ("ethernet/state/counters/in-crc-errors", Counter(Whole("switch_fcs_errors"))),
    ("ethernet/state/counters/in-symbol-error", Counter(Whole("switch_symbol_errors"))),
    ("ethernet/state/counters/in-mac-pause-frames", Counter(Whole("switch_rx_pause"))),
    ("ethernet/state/counters/out-mac-pause-frames", Counter(Whole("switch_tx_pause"))),
    ("ethernet/state/counters/fec-corrected-blocks", Counter(Whole("switch_fec_corrected_blocks"))),
    ("ethernet/state/counters/fec-uncorrectable-blocks", Counter(Whole("switch_fec_uncorrectable_blocks"))),
    ("ethernet/state/pre-fec-ber/instant", RawBer),
    ("ethernet/state/negotiated-port-speed", Speed),
    ("ethernet/state/port-speed", Speed),
    ("output/queues/queue/state/ecn-marked-pkts", Counter(ECN_MARKS)),
    ("output/queues/queue/state/dropped-pkts", Counter(QUEUE_DROPS)),
    ("neighbor/state/system-name", NeighbourName),
    ("neighbor/state/chassis-id", NeighbourChassis),
    ("neighbor/state/port-id", NeighbourPort),
    ("neighbor/state/port-description", NeighbourPortDescription),
    ("system/state/hostname", SwitchName),
    ("lldp/state/system-name", SwitchName),
    ("lldp/state/chassis-id", SwitchChassis),
    ("transceiver/state/serial-no", ModuleText(|module| &mut module.serial)),
    ("transceiver/state/vendor", ModuleText(|module| &mut module.vendor)),
    ("transceiver/state/vendor-part", ModuleText(|module| &mut module.part)),
    ("channel/state/input-power/instant", Lane(|module| &mut module.rx_power)),
    ("channel/state/output-power/instant", Lane(|module| &mut module.tx_power)),
    ("channel/state/laser-bias-current/instant", Lane(|module| &mut module.bias)),
    ("threshold/state/input-power-lower", Limit(|module| &mut module.rx_power)),
    ("threshold/state/input-power-upper", Limit(|module| &mut module.rx_power)),
    ("threshold/state/output-power-lower", Limit(|module| &mut module.tx_power)),
    ("threshold/state/output-power-upper", Limit(|module| &mut module.tx_power)),
    // Arista
    ("pfc/priorities/priority/state/in-frames", Counter(PFC_RECEIVED)),
    ("pfc/priorities/priority/state/out-frames", Counter(PFC_SENT)),
    // Cumulus
    ("phy/state/corrected-bits", Counter(Whole("switch_fec_corrected_bits"))),
    ("phy/fec/state/corrected-bits", Counter(Whole("switch_fec_corrected_bits"))),
    ("phy/state/symbol-errors", Counter(Whole("switch_symbol_errors"))),
    ("switch-priority/counters/in-pause-pkts", Counter(PFC_RECEIVED)),
    ("switch-priority/counters/out-pause-pkts", Counter(PFC_SENT)),
    ("switch-priority/state/counters/in-pause-pkts", Counter(PFC_RECEIVED)),
    ("switch-priority/state/counters/out-pause-pkts", Counter(PFC_SENT)),
    // SONiC. `#` stands for the priority.
    ("SAI_PORT_STAT_IF_IN_OCTETS", Counter(Whole("switch_rx_bytes"))),
    ("SAI_PORT_STAT_IF_OUT_OCTETS", Counter(Whole("switch_tx_bytes"))),
    ("SAI_PORT_STAT_IF_IN_ERRORS", Counter(Whole("switch_in_errors"))),
    ("SAI_PORT_STAT_IF_IN_DISCARDS", Counter(Whole("switch_in_discards"))),
    ("SAI_PORT_STAT_IF_OUT_DISCARDS", Counter(Whole("switch_out_discards"))),
    ("SAI_PORT_STAT_IF_IN_FEC_CORRECTABLE_FRAMES", Counter(Whole("switch_fec_corrected_blocks"))),
    ("SAI_PORT_STAT_IF_IN_FEC_NOT_CORRECTABLE_FRAMES", Counter(Whole("switch_fec_uncorrectable_blocks"))),
    ("SAI_PORT_STAT_PFC_#_RX_PKTS", Counter(PFC_RECEIVED)),
    ("SAI_PORT_STAT_PFC_#_TX_PKTS", Counter(PFC_SENT)),
    ("SAI_QUEUE_STAT_DROPPED_PACKETS", Counter(QUEUE_DROPS)),
    ("SAI_QUEUE_STAT_WRED_ECN_MARKED_PACKETS", Counter(ECN_MARKS)),
    ("PFC_WD_QUEUE_STATS_DEADLOCK_DETECTED", Counter(WATCHDOG)),
];
