//! The pages, from an agent's readings to the HTML that a browser gets.

mod access;
mod fabric;
mod fabric_views;
mod job;
mod site;
