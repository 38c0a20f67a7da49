//! JSON schemas of the types that are written as text.

use utoipa::openapi::RefOr;
use utoipa::openapi::schema::{KnownFormat, ObjectBuilder, Schema, SchemaFormat, Type};
use utoipa::{PartialSchema, ToSchema};

use super::{AsyncEvent, Counter, Guid, Hostlist, Time};

macro_rules! text {
    ($name:ty, $format:expr, $description:literal) => {
        impl PartialSchema for $name {
            fn schema() -> RefOr<Schema> {
                let text = ObjectBuilder::new().schema_type(Type::String);
                text.format($format.map(SchemaFormat::KnownFormat)).description(Some($description)).into()
            }
        }

        impl ToSchema for $name {}
    };
}

text!(Time, Some(KnownFormat::DateTime), "A time in RFC 3339, such as `2026-03-01T09:00:00Z`.");
text!(Guid, None, "A GUID, in hexadecimal.");
text!(Hostlist, None, "A Slurm hostlist, such as `n[01-04],gpu7`.");
text!(Counter, None, "A counter's name, such as `symbol_error`.");
text!(AsyncEvent, None, "An `ibv_event_type`, such as `IBV_EVENT_QP_FATAL`.");
