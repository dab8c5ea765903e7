//! Tests of the public API on both backends. They form one binary because linking is slow.

#[macro_use]
mod support;
mod oracle;
mod tiny;

mod cache;
mod errors;
mod graphs;
mod loading;
mod quantisation;
mod real_model;
mod sampling;
mod sensitivity;
mod text;
