//! Known operators, equations and schemes, recovered from data.

mod discovery;
mod integration;
mod learning;
mod progress;
mod stepping;
