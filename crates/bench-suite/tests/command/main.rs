//! The `sciml` command, run as a user runs it.

mod bench;
mod compare;
mod derive;
mod dmd;
mod files;
mod help;
mod learn;
mod network;
mod reproduce;
mod safety;
mod shell;
mod simulate;
mod threads;
mod tutorial;
