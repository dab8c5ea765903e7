//! Formats that list nodes, edges or triples as records of named fields. The names mean the same
//! in all of them.

mod fields;
pub mod graphml;
pub mod json;
mod layout;
mod record;
mod rows;
pub mod table;

/// How surely a file is part of a graph, as opposed to data that happens to lie among notes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Evidence {
    None,
    /// It could be read as one, but so could a budget or an address book.
    Weak,
    Strong,
}
