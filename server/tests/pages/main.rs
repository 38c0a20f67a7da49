//! The pages, from an agent's readings to the HTML that a browser gets.

mod access;
mod arrays;
mod fabric;
mod fabric_views;
mod forms;
mod job;
mod job_account;
mod job_lists;
mod navigation;
mod outcomes;
mod paste;
mod search;
mod site;
