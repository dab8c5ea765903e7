//! Molecules in SMILES: one block an atom, which reads the atoms that it is bonded to.

mod atom;
mod elements;
mod molecule;

use std::collections::HashSet;

use petgraph::algo::bridges;
use petgraph::graph::{EdgeIndex, NodeIndex};
use petgraph::visit::EdgeRef;

use super::document::Document;
use super::draft::Draft;
use super::wording::composed;
use crate::error::Result;
use crate::graph::Block;
use molecule::{Bond, Molecule};

pub fn read(document: &Document, draft: &mut Draft) -> Result<()> {
    let lines = document.text.lines().map(str::trim);
    let entries = lines
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .map(|line| line.split_once(char::is_whitespace).unwrap_or((line, "")))
        .filter(|(smiles, _)| !smiles.eq_ignore_ascii_case("smiles"));
    for (number, (smiles, name)) in (1..).zip(entries) {
        let place = document.place_of(smiles);
        let molecule = molecule::parse(smiles).map_err(|cause| place.error(cause))?;
        let name = match name.trim().split('\t').next() {
            None | Some("") => format!("molecule {number}"),
            Some(name) => composed(name).into_owned(),
        };
        let open_bonds = bridges(&molecule).map(|bond| bond.id()).collect();
        let mut blocks = Vec::with_capacity(molecule.node_count());
        for atom in molecule.node_indices() {
            let id = format!("{}#{number}.{}", document.path, atom.index() + 1);
            let text = describe(&molecule, &open_bonds, atom, &name);
            blocks.push(draft.add_block(Block { id, text, title: None }, place)?);
        }
        for bond in molecule.edge_references() {
            let (first, second) = (blocks[bond.source().index()], blocks[bond.target().index()]);
            draft.add_edge(first, second, place)?;
            draft.add_edge(second, first, place)?;
        }
    }
    Ok(())
}

/// `open_bonds` are those that are part of no ring.
fn describe(
    molecule: &Molecule,
    open_bonds: &HashSet<EdgeIndex>,
    index: NodeIndex,
    molecule_name: &str,
) -> String {
    let atom = &molecule[index];
    let mut bonds: Vec<_> = molecule.edges(index).collect();
    bonds.sort_by_key(|bond| bond.target());
    let in_ring = bonds.iter().any(|bond| !open_bonds.contains(&bond.id()));
    let mut text = format!("Atom {} of {molecule_name} is {atom}", index.index() + 1);
    text += if in_ring { ", in a ring." } else { "." };
    let mut bond_orders = 0;
    for bond in bonds {
        let neighbour = &molecule[bond.target()];
        let is_aromatic = atom.aromatic && neighbour.aromatic && !open_bonds.contains(&bond.id());
        let kind = bond.weight().unwrap_or(if is_aromatic { Bond::Aromatic } else { Bond::Single });
        let (words, order) = match kind {
            Bond::Single => ("a single", 1),
            Bond::Aromatic => ("an aromatic", 1),
            Bond::Double => ("a double", 2),
            Bond::Triple => ("a triple", 3),
            Bond::Quadruple => ("a quadruple", 4),
        };
        bond_orders += order;
        let (number, element) = (bond.target().index() + 1, neighbour.element);
        text += &format!(" It has {words} bond to atom {number} ({element}).");
    }
    match atom.hydrogens(bond_orders) {
        0 => text,
        1 => text + " It carries 1 hydrogen.",
        count => text + &format!(" It carries {count} hydrogens."),
    }
}
