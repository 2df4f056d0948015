//! The integration tests. They drive the real binary and real libraries against a scripted model.

mod abi;
mod agent;
mod authoring;
mod context;
mod front;
mod generated;
mod habits;
mod host;
mod lab;
mod manage;
mod manual;
mod models;
mod permissions;
mod points;
mod programs;
mod sessions;
mod standard;
mod terminal;
mod tools;
