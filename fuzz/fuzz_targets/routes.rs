//! Forwarding tables, and the routes that they give.

#![no_main]

fabricwatch_fuzz::target!(fabricwatch_fuzz::topology::check);
