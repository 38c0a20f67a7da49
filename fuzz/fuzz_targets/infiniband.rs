//! `ibnetdiscover` in each layout, and node-name maps.

#![no_main]

fabricwatch_fuzz::target!(fabricwatch_fuzz::topology::check);
