//! The parts of `gnmi.proto` (0.10) that a subscription needs. A field that is left out here is skipped.

use prost::Message;

pub const SAMPLE: i32 = 2;
pub const PROTO: i32 = 2;
pub const JSON_IETF: i32 = 4;

#[derive(Clone, PartialEq, Message)]
pub struct SubscribeRequest {
    #[prost(message, optional, tag = "1")]
    pub subscribe: Option<SubscriptionList>,
}

/// Its mode is left at STREAM.
#[derive(Clone, PartialEq, Message)]
pub struct SubscriptionList {
    #[prost(message, optional, tag = "1")]
    pub prefix: Option<Path>,
    #[prost(message, repeated, tag = "2")]
    pub subscription: Vec<Subscription>,
    #[prost(int32, tag = "8")]
    pub encoding: i32,
}

#[derive(Clone, PartialEq, Message)]
pub struct Subscription {
    #[prost(message, optional, tag = "1")]
    pub path: Option<Path>,
    #[prost(int32, tag = "2")]
    pub mode: i32,
    /// In nanoseconds.
    #[prost(uint64, tag = "3")]
    pub sample_interval: u64,
}

#[derive(Clone, PartialEq, Message)]
pub struct Path {
    #[prost(string, tag = "2")]
    pub origin: String,
    #[prost(message, repeated, tag = "3")]
    pub elem: Vec<PathElem>,
    #[prost(string, tag = "4")]
    pub target: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct PathElem {
    #[prost(string, tag = "1")]
    pub name: String,
    /// A map has this form on the wire.
    #[prost(message, repeated, tag = "2")]
    pub key: Vec<Key>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Key {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(string, tag = "2")]
    pub value: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct SubscribeResponse {
    #[prost(message, optional, tag = "1")]
    pub update: Option<Notification>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Notification {
    #[prost(message, optional, tag = "2")]
    pub prefix: Option<Path>,
    #[prost(message, repeated, tag = "4")]
    pub update: Vec<Update>,
    #[prost(message, repeated, tag = "5")]
    pub delete: Vec<Path>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Update {
    #[prost(message, optional, tag = "1")]
    pub path: Option<Path>,
    #[prost(message, optional, tag = "3")]
    pub val: Option<TypedValue>,
}

/// At most one of these is present.
#[derive(Clone, PartialEq, Message)]
pub struct TypedValue {
    #[prost(string, optional, tag = "1")]
    pub string: Option<String>,
    #[prost(int64, optional, tag = "2")]
    pub int: Option<i64>,
    #[prost(uint64, optional, tag = "3")]
    pub uint: Option<u64>,
    #[prost(bytes = "vec", optional, tag = "5")]
    pub bytes: Option<Vec<u8>>,
    #[prost(float, optional, tag = "6")]
    pub float: Option<f32>,
    #[prost(message, optional, tag = "7")]
    pub decimal: Option<Decimal>,
    #[prost(bytes = "vec", optional, tag = "10")]
    pub json: Option<Vec<u8>>,
    #[prost(bytes = "vec", optional, tag = "11")]
    pub json_ietf: Option<Vec<u8>>,
    #[prost(double, optional, tag = "14")]
    pub double: Option<f64>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Decimal {
    #[prost(int64, tag = "1")]
    pub digits: i64,
    #[prost(uint32, tag = "2")]
    pub precision: u32,
}
