//! Management datagrams as bytes. Only `Get` can be encoded, so the sweep cannot change or reset anything.

use fabricwatch_core::model::Guid;

pub const SIZE: usize = 256;
pub type Datagram = [u8; SIZE];
/// Where the attribute starts, in both classes.
const DATA: usize = 64;
const DIRECTED_PATH: usize = 128;
const MOST_HOPS: usize = 63;
const GET: u8 = 0x01;
const GET_RESPONSE: u8 = 0x81;
const PERMISSIVE_LID: u16 = 0xffff;
const BUSY: u16 = 1;

/// The port by which to leave each node, from our own on. It works with no LIDs and no routes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Hops {
    ports: Vec<u8>,
    /// The GUID of the port that they lead to, if that is known. It chooses the M_Key.
    pub end: Option<Guid>,
}

impl Hops {
    pub fn then(&self, port: u8) -> Option<Hops> {
        (self.ports.len() < MOST_HOPS).then(|| Hops { ports: [&self.ports[..], &[port]].concat(), end: None })
    }

    pub fn ending_at(self, end: Option<Guid>) -> Hops {
        Hops { end, ..self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Class {
    DirectedSubnet = 0x81,
    Performance = 0x04,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SubnetAttribute {
    NodeDescription,
    NodeInfo,
    SwitchInfo,
    PortInfo(u8),
    TableBlock(u16),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PerformanceAttribute {
    ClassPortInfo,
    Counters(u8),
    ExtendedCounters(u8),
    FecCounters(u8),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Request {
    Subnet(Hops, SubnetAttribute),
    /// To a LID.
    Performance(u16, PerformanceAttribute),
}

impl Request {
    pub fn class(&self) -> Class {
        match self {
            Request::Subnet(..) => Class::DirectedSubnet,
            Request::Performance(..) => Class::Performance,
        }
    }

    pub fn lid(&self) -> u16 {
        match self {
            Request::Subnet(..) => PERMISSIVE_LID,
            Request::Performance(lid, _) => *lid,
        }
    }

    /// Equal for the requests that go to one node by the same way.
    pub fn address(&self) -> (u16, &[u8]) {
        match self {
            Request::Subnet(hops, _) => (PERMISSIVE_LID, &hops.ports),
            Request::Performance(lid, _) => (*lid, &[]),
        }
    }

    pub fn encode(&self, transaction: u32, m_key: u64) -> Datagram {
        let mut bytes = [0; SIZE];
        let mut put = |at: usize, field: &[u8]| bytes[at..at + field.len()].copy_from_slice(field);
        let (attribute, modifier): (u16, u32) = match self {
            Request::Subnet(Hops { ports: hops, .. }, attribute) => {
                put(7, &[hops.len() as u8]);
                put(24, &m_key.to_be_bytes());
                put(32, [PERMISSIVE_LID.to_be_bytes(); 2].as_flattened());
                put(DIRECTED_PATH + 1, hops);
                match *attribute {
                    SubnetAttribute::NodeDescription => (0x10, 0),
                    SubnetAttribute::NodeInfo => (0x11, 0),
                    SubnetAttribute::SwitchInfo => (0x12, 0),
                    SubnetAttribute::PortInfo(port) => (0x15, port.into()),
                    SubnetAttribute::TableBlock(block) => (0x19, block.into()),
                }
            }
            Request::Performance(_, attribute) => {
                let (attribute, port) = match *attribute {
                    PerformanceAttribute::ClassPortInfo => (0x01, 0),
                    PerformanceAttribute::Counters(port) => (0x12, port),
                    PerformanceAttribute::ExtendedCounters(port) => (0x1d, port),
                    PerformanceAttribute::FecCounters(port) => (0x1f, port),
                };
                put(DATA + 1, &[port]);
                (attribute, 0)
            }
        };
        put(0, &[1, self.class() as u8, 1, GET]);
        // The kernel owns the upper half of the transaction's id.
        put(12, &transaction.to_be_bytes());
        put(16, &attribute.to_be_bytes());
        put(20, &modifier.to_be_bytes());
        bytes
    }
}

/// An attribute's bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Data(pub [u8; SIZE - DATA]);

impl Data {
    /// A field by its offset and width in bits, as the specification's tables give them.
    pub fn field(&self, offset: usize, width: usize) -> u64 {
        let (first, past) = (offset / 8, (offset + width).div_ceil(8));
        let mut word = [0; 8];
        word[8 - (past - first)..].copy_from_slice(&self.0[first..past]);
        (u64::from_be_bytes(word) >> (past * 8 - offset - width)) & (u64::MAX >> (64 - width))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// Another try may do better.
    Unanswered,
    /// The node does not support the request, or redirects it.
    Refused,
}

pub type Answer = Result<Data, Failure>;

/// Which request a datagram belongs to, and what it says. A request that timed out comes back as itself.
pub fn decode(bytes: &Datagram) -> (u32, Answer) {
    let transaction = u32::from_be_bytes([bytes[12], bytes[13], bytes[14], bytes[15]]);
    // The top bit is a directed datagram's direction.
    let status = u16::from_be_bytes([bytes[4], bytes[5]]) & 0x7fff;
    let answer = match status {
        _ if bytes[3] != GET_RESPONSE || status & BUSY != 0 => Err(Failure::Unanswered),
        0 => Ok(Data(*bytes.last_chunk().expect("the attribute is the datagram's end"))),
        _ => Err(Failure::Refused),
    };
    (transaction, answer)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_directed_request_carries_its_path_and_key() {
        let hops = Hops::default().then(1).and_then(|hops| hops.then(35)).unwrap();
        let bytes = Request::Subnet(hops, SubnetAttribute::TableBlock(0x102)).encode(0xaabb_ccdd, 7);
        assert_eq!(bytes[..16], [1, 0x81, 1, 1, 0, 0, 0, 2, 0, 0, 0, 0, 0xaa, 0xbb, 0xcc, 0xdd]);
        assert_eq!(bytes[16..36], [0, 0x19, 0, 0, 0, 0, 1, 2, 0, 0, 0, 0, 0, 0, 0, 7, 0xff, 0xff, 0xff, 0xff]);
        assert_eq!(bytes[128..132], [0, 1, 35, 0]);
    }

    #[test]
    fn a_counter_request_is_a_get_that_selects_nothing_to_reset_and_holds_no_key() {
        let bytes = Request::Performance(9, PerformanceAttribute::ExtendedCounters(17)).encode(5, 7);
        let set: Vec<_> = bytes.into_iter().enumerate().filter(|(_, byte)| *byte != 0).collect();
        assert_eq!(set, [(0, 1), (1, 4), (2, 1), (3, 1), (15, 5), (17, 0x1d), (65, 17)]);
    }

    #[test]
    fn a_path_ends_where_its_field_does() {
        let longest = std::iter::successors(Some(Hops::default()), |hops| hops.then(2)).last().unwrap();
        assert_eq!(Request::Subnet(longest, SubnetAttribute::NodeInfo).encode(0, 0)[190..193], [2, 2, 0]);
    }

    #[test]
    fn only_a_response_with_a_clean_status_is_data() {
        let outcome = |method, status: u16| {
            let mut bytes = Request::Subnet(Hops::default(), SubnetAttribute::NodeInfo).encode(77, 0);
            (bytes[3], [bytes[4], bytes[5]], bytes[8], bytes[64]) = (method, status.to_be_bytes(), 0xee, 42);
            let (transaction, answer) = decode(&bytes);
            assert_eq!(transaction, 77);
            answer.map(|data| data.field(0, 8))
        };
        assert_eq!([outcome(0x81, 0), outcome(0x81, 0x8000)], [Ok(42); 2]);
        assert_eq!([outcome(0x01, 0), outcome(0x81, 1)], [Err(Failure::Unanswered); 2]);
        assert_eq!([outcome(0x81, 0x800c), outcome(0x81, 2)], [Err(Failure::Refused); 2]);
    }
}
