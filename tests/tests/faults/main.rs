//! Breaks the programs' surroundings, and compares what was sent with what is stored.

mod durability;
mod full_disk;
mod site;
