//! Tests of the public API on both backends. They form one binary because linking is slow.

#[macro_use]
mod support;
mod oracle;
mod tiny;

mod bench;
mod cache;
mod command;
mod constraint;
mod embedding;
mod errors;
mod facts;
mod families;
mod graphs;
mod loading;
mod quantisation;
mod reading;
mod real_model;
mod sampling;
mod sensitivity;
mod store;
mod text;
mod trace;
mod unfold;
