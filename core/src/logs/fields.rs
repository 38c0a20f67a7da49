//! The fields that a row can capture: how each looks, and where it goes.

use super::{LogError, Reason, dump, words};
use crate::model::{AsyncEvent, Time, WcStatus};

pub struct Field {
    pub name: &'static str,
    pub shape: Shape,
    pub store: fn(&mut LogError, &str),
}

pub enum Shape {
    Like(&'static str),
    OneOf(&'static [&'static str]),
}

impl Shape {
    pub fn notation(&self) -> String {
        match self {
            Shape::Like(notation) => (*notation).to_owned(),
            Shape::OneOf(list) => format!("(?i:{})", list.join("|")),
        }
    }
}

const NUMBER: Shape = Shape::Like(r"\d+");
const HEX: Shape = Shape::Like("[0-9a-fA-F]+");
const HOST: Shape = Shape::Like(r"[A-Za-z0-9]([\w.-]*\w)?");
const ADDRESS: Shape = Shape::Like(r"[\w:]([\w:.%-]*[\w:])?");
const CONSTANT: Shape = Shape::Like("[A-Z][A-Z_]+");
/// The names that drivers and udev give to RDMA adapters, for a line that does not say where its device stands.
const ADAPTER: Shape = Shape::Like(
    r"(mlx[45]_(bond_)?|mthca|hfi1_|qib|bnxt_re|irdma|erdma_|ionic_|efa_|rxe_?|siw)\d+|(roce|ib|rdma)(P\d+)?p\d+s\d+(f\d+)?",
);
const MAX_NAME_LENGTH: usize = 255;

const fn field(name: &'static str, shape: Shape, store: fn(&mut LogError, &str)) -> Field {
    Field { name, shape, store }
}

static FIELDS: &[Field] = &[
    field("host", HOST, |error, text| error.host = host(text)),
    field("rank", NUMBER, |error, text| error.rank = text.parse().ok()),
    field("group_rank", NUMBER, |error, text| error.rank = error.rank.or(text.parse().ok())),
    field("pid_hex", HEX, |error, text| error.pid = hex(text)),
    field("pid", NUMBER, |error, text| error.pid = text.parse().ok().filter(|pid| *pid != 0)),
    field("peer", HOST, |error, text| error.peer_host = host(text)),
    field("peer_rank", NUMBER, |error, text| error.peer_rank = text.parse().ok()),
    field("peer_addr", ADDRESS, |error, text| {
        error.peer_addr = name(text).filter(|address| !matches!(address.as_str(), "0.0.0.0" | "::"));
    }),
    // UCX prints 0 or a multicast LID on RoCE, which has none.
    field("peer_lid", NUMBER, |error, text| error.peer_lid = text.parse().ok().filter(|lid| (1..0xc000).contains(lid))),
    field("device", Shape::Like(r"[A-Za-z]\w*"), |error, text| error.device = name(text)),
    field("adapter", ADAPTER, |error, text| error.device = name(text)),
    field("port", NUMBER, |error, text| error.port = text.parse().ok()),
    field("status", NUMBER, |error, text| error.wc_status = text.parse().ok().map(WcStatus).or(error.wc_status)),
    field("status_name", CONSTANT, |error, text| error.wc_status = words::status_named(text).or(error.wc_status)),
    field("status_words", Shape::OneOf(words::STATUSES), |error, text| {
        error.wc_status = words::status_worded(text);
    }),
    field("syndrome", HEX, |error, text| error.wc_status = hex(text).map(words::status_of_syndrome)),
    field("qp_hex", HEX, dump::qp),
    field("mlx5_entry", HEX, dump::mlx5),
    field("mlx4_entry", HEX, dump::mlx4),
    field("mlx4_opcode", HEX, dump::mlx4_opcode),
    field("mthca_opcode", HEX, dump::mthca_opcode),
    field("vendor", NUMBER, |error, text| error.vendor_err = text.parse().ok()),
    field("vendor_hex", HEX, |error, text| error.vendor_err = hex(text)),
    field("event", NUMBER, |error, text| error.async_event = text.parse::<u8>().ok().map(|n| AsyncEvent(n.into()))),
    field("event_name", CONSTANT, |error, text| error.async_event = words::event_named(text)),
    field("event_words", Shape::OneOf(words::EVENTS), |error, text| {
        error.async_event = words::event_worded(text);
    }),
    field("signal", NUMBER, |error, text| error.signal = text.parse().ok()),
    field("signal_words", Shape::OneOf(words::SIGNALS), |error, text| error.signal = words::signal_named(text)),
    field("shell_status", NUMBER, |error, text| {
        error.signal = text.parse().ok().and_then(words::signal_of_shell_status)
    }),
    field("wait_status", NUMBER, |error, text| error.signal = text.parse().ok().and_then(words::signal_of_wait_status)),
    field("errno", Shape::OneOf(words::ERRNOS), |error, text| {
        error.reason =
            words::position(words::ERRNOS, text).map(|known| Reason::Printed(words::ERRNOS[known].to_owned()));
    }),
    field("reason", Shape::Like(".+"), |error, text| {
        error.reason = Some(Reason::Printed(text.chars().take(120).collect()))
    }),
    field("setting", Shape::Like("[A-Z][A-Z0-9]*_[A-Z0-9_]+"), |error, text| error.setting = name(text)),
    field("memlock", Shape::Like(""), |error, _| error.reason = Some(Reason::LowMemlock)),
    field("epoch", Shape::Like(r"\d{10}\.\d+"), |error, text| {
        error.time = text.parse::<f64>().ok().map(|seconds| Time((seconds * 1000.0) as i64));
    }),
    // Stores nothing, but makes a match that gets this far beat one that stops at a line break.
    field("seen", Shape::Like(""), |_, _| {}),
];

pub fn by_name(name: &str) -> Option<&'static Field> {
    FIELDS.iter().find(|field| field.name == name)
}

fn hex(text: &str) -> Option<u32> {
    u32::from_str_radix(text, 16).ok()
}

fn name(text: &str) -> Option<String> {
    (text.len() <= MAX_NAME_LENGTH).then(|| text.to_owned())
}

fn host(text: &str) -> Option<String> {
    // The last three begin the next field of a help block whose host is blank.
    const PLACEHOLDERS: [&str; 8] =
        ["localhost", "localhost.localdomain", "unknown", "host_unknown", "null", "MPI", "Local", "Peer"];
    name(text).filter(|_| !PLACEHOLDERS.contains(&text))
}
