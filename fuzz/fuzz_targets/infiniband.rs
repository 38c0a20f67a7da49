//! `ibnetdiscover` and `iblinkinfo` in each layout, the topologies of ibdiagnet and OpenSM, and node-name maps.

#![no_main]

fabricwatch_fuzz::target!(fabricwatch_fuzz::topology::check);
