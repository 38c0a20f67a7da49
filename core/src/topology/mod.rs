//! How the fabric is cabled and routed, as imports and sweeps report it. It knows nothing of counters.

mod cabling;
mod discovery;
pub mod formats;
mod names;
mod routes;
pub(crate) mod wiring;

pub use cabling::{Cable, CableEnd, Cabling, NodeId, NodeKind};
pub use discovery::Discovery;
pub use names::NodeNames;
pub use routes::Routes;
pub use wiring::{Wire, WireEnd, canonical_port, is_front_port, is_management_port};

/// FNV-1a. Ids made with it are stored, so it must never change.
pub fn stable_hash(parts: &[&[u8]]) -> u64 {
    let bytes = parts.iter().flat_map(|part| part.iter().chain(&[0xff]));
    bytes.fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(*byte)).wrapping_mul(0x100_0000_01b3))
}
