//! The names of UFM's fields. They differ by release, endpoint and counter set, so case and punctuation are ignored.

use crate::model::Counter;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    Timestamp,
    NodeGuid,
    PortGuid,
    Port,
    Description,
    DeviceId,
    Lid,
    State,
    PhysicalState,
    Speed,
    Width,
    PartnerGuid,
    PartnerPort,
    Count(Counter),
    WideCount(Counter),
    /// A count of data in bytes, where the counter is in words.
    Bytes(Counter),
    Fec,
    RawBer,
    EffectiveBer,
    SymbolBer,
    Bin(u8),
    Vendor,
    Part,
    Serial,
    CableType,
    CableTechnology,
    Length,
    Lane(Sensor, u8),
    Low(Sensor),
    High(Sensor),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sensor {
    Temperature,
    RxPower,
    TxPower,
    Bias,
}

/// Each counter with its names in the specification and in UFM. With `ext` or `extended` they mean the wide register.
const COUNTERS: [(&str, &[&str]); 20] = [
    ("symbol_error", &["symbolerrorcounter"]),
    ("link_error_recovery", &["linkerrorrecoverycounter", "linkrecovers"]),
    ("link_downed", &["linkdownedcounter", "linkdowned", "linkdown"]),
    ("port_rcv_errors", &["portrcverrors", "rcverrors"]),
    ("port_rcv_remote_physical_errors", &["portrcvremotephysicalerrors", "rcvremotephyserrors"]),
    ("port_rcv_switch_relay_errors", &["portrcvswitchrelayerrors", "rcvswrelayerrors"]),
    ("port_xmit_discards", &["portxmitdiscards", "xmtdiscards"]),
    ("port_xmit_constraint_errors", &["portxmitconstrainterrors", "xmtconstrainterrors"]),
    ("port_rcv_constraint_errors", &["portrcvconstrainterrors", "rcvconstrainterrors"]),
    ("local_link_integrity_errors", &["locallinkintegrityerrors", "linkintegrityerrors"]),
    ("excessive_buffer_overrun_errors", &["excessivebufferoverrunerrors", "excbufoverrunerrors"]),
    ("VL15_dropped", &["vl15dropped"]),
    ("port_xmit_wait", &["portxmitwait", "xmitwait"]),
    ("port_xmit_data", &["portxmitdata"]),
    ("port_rcv_data", &["portrcvdata"]),
    ("port_xmit_packets", &["portxmitpkts", "pckout"]),
    ("port_rcv_packets", &["portrcvpkts", "pckin"]),
    ("phy_corrected_bits", &["phycorrectedbits"]),
    ("phy_effective_errors", &["phyeffectiveerrors", "effectiveerrors"]),
    ("phy_received_bits", &["phyreceivedbits"]),
];

const SENSORS: [(&str, Sensor); 4] = [
    ("temperature", Sensor::Temperature),
    ("rxpower", Sensor::RxPower),
    ("txpower", Sensor::TxPower),
    ("txbias", Sensor::Bias),
];

impl Field {
    pub fn named(name: &str) -> Option<Field> {
        // Such as `Infiniband_SymbolErrors_u_Errors`, where a unit follows `_u_`.
        let name = name.split("_u_").next()?.to_ascii_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "");
        let name = ["infiniband", "cableinfo"].iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or(&name);
        Some(match name {
            "timestamp" | "ts" => Field::Timestamp,
            "nodeguid" => Field::NodeGuid,
            "portguid" => Field::PortGuid,
            "portnum" | "portnumber" => Field::Port,
            "nodedescription" | "nodedesc" => Field::Description,
            "deviceid" => Field::DeviceId,
            "lid" => Field::Lid,
            "logicalstate" | "portstate" => Field::State,
            "phystate" => Field::PhysicalState,
            "linkspeedactive" => Field::Speed,
            "linkwidthactive" => Field::Width,
            "linkpartnernodeguid" => Field::PartnerGuid,
            "linkpartnerportnum" => Field::PartnerPort,
            "symbolerrors" | "physymbolerrors" => Field::WideCount(Counter::named("symbol_error")?),
            "linkdownib" => Field::WideCount(Counter::named("link_downed")?),
            "mbout" => Field::Bytes(Counter::named("port_xmit_data")?),
            "mbin" => Field::Bytes(Counter::named("port_rcv_data")?),
            "activefec" | "fecmodeactive" => Field::Fec,
            "totalrawber" | "rawber" => Field::RawBer,
            "effectiveber" => Field::EffectiveBer,
            "symbolber" => Field::SymbolBer,
            "cablevendor" | "vendorname" => Field::Vendor,
            "cablepn" | "vendorpn" => Field::Part,
            "cablesn" | "vendorsn" => Field::Serial,
            "cabletype" => Field::CableType,
            "cabletechnology" => Field::CableTechnology,
            "cablelength" => Field::Length,
            "moduletemperature" | "temperature" => Field::Lane(Sensor::Temperature, 0),
            _ => return Field::of_counter(name).or_else(|| Field::numbered(name)).or_else(|| Field::of_limit(name)),
        })
    }

    fn of_counter(name: &str) -> Option<Field> {
        let stem = name.strip_suffix("extended").or(name.strip_suffix("ext"));
        let (counter, _) = COUNTERS.iter().find(|(_, names)| names.contains(&stem.unwrap_or(name)))?;
        Counter::named(counter).map(if stem.is_some() { Field::WideCount } else { Field::Count })
    }

    fn numbered(name: &str) -> Option<Field> {
        let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
        let number = name[stem.len()..].parse().ok()?;
        match stem {
            "hist" => Some(Field::Bin(number)),
            "rawerrorslane" | "phyrawerrorslane" => {
                Counter::named(&format!("phy_raw_errors_lane{number}")).map(Field::Count)
            }
            _ => Some(Field::Lane(sensor(stem.strip_suffix("lane")?)?, number)),
        }
    }

    fn of_limit(name: &str) -> Option<Field> {
        let low = name.strip_suffix("lowth").and_then(sensor).map(Field::Low);
        low.or_else(|| name.strip_suffix("highth").and_then(sensor).map(Field::High))
    }
}

fn sensor(name: &str) -> Option<Sensor> {
    SENSORS.iter().find(|(known, _)| *known == name).map(|(_, sensor)| *sensor)
}
