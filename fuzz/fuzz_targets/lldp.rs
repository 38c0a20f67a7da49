//! `lldpctl` in each format.

#![no_main]

fabricwatch_fuzz::target!(fabricwatch_fuzz::topology::check);
