//! Breaks the programs' surroundings, and compares what was sent with what is stored.

mod clocks;
mod corrupt_spool;
mod durability;
mod full_disk;
mod hangs;
mod identity;
mod site;
mod soak;
mod storms;
