//! Parses the chains, branches and rings of a SMILES string.

use std::collections::{BTreeMap, HashSet};

use petgraph::graph::{NodeIndex, UnGraph};

use super::atom::Atom;
use crate::graph::import::limits::MAX_ATOMS;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Bond {
    Single,
    Double,
    Triple,
    Quadruple,
    Aromatic,
}

/// A bond that was not written is `None`: it is single or aromatic, by where it lies.
pub type Molecule = UnGraph<Atom, Option<Bond>>;

#[derive(Default)]
struct Parser {
    molecule: Molecule,
    /// The atom that the next one is bonded to.
    previous: Option<NodeIndex>,
    written_bond: Option<Bond>,
    branches: Vec<NodeIndex>,
    open_rings: BTreeMap<u8, (NodeIndex, Option<Bond>)>,
    bonded: HashSet<(NodeIndex, NodeIndex)>,
}

pub fn parse(smiles: &str) -> Result<Molecule, String> {
    let mut parser = Parser::default();
    let mut rest = smiles;
    while !rest.is_empty() {
        let column = smiles.len() - rest.len() + 1;
        rest = parser.step(rest).map_err(|cause| format!("{cause} at character {column}"))?;
    }
    if let Some(ring) = parser.open_rings.keys().next() {
        return Err(format!("ring {ring} is never closed"));
    }
    if !parser.branches.is_empty() {
        return Err("a branch is never closed".into());
    }
    parser.finished_atom().map_err(|cause| format!("{cause} at the end"))?;
    Ok(parser.molecule)
}

impl Parser {
    /// Reads one token and returns what follows it.
    fn step<'a>(&mut self, text: &'a str) -> Result<&'a str, String> {
        match text.as_bytes() {
            [b'(', b')', ..] => return Err("an empty branch".into()),
            [b'(', ..] => self.branches.push(self.finished_atom()?),
            [b')', ..] => {
                self.finished_atom()?;
                self.previous = Some(self.branches.pop().ok_or("a ) with no (")?);
            }
            [b'.', ..] => self.previous = self.finished_atom().map(|_| None)?,
            [b'-' | b'/' | b'\\', ..] => self.write_bond(Bond::Single)?,
            [b'=', ..] => self.write_bond(Bond::Double)?,
            [b'#', ..] => self.write_bond(Bond::Triple)?,
            [b'$', ..] => self.write_bond(Bond::Quadruple)?,
            [b':', ..] => self.write_bond(Bond::Aromatic)?,
            [digit @ b'0'..=b'9', ..] => self.ring(digit - b'0')?,
            [b'%', tens @ b'0'..=b'9', units @ b'0'..=b'9', ..] => {
                self.ring((tens - b'0') * 10 + (units - b'0'))?;
                return Ok(&text[3..]);
            }
            _ => return self.atom(text),
        }
        Ok(&text[1..])
    }

    /// The previous atom, where no bond waits for its other end.
    fn finished_atom(&self) -> Result<NodeIndex, &'static str> {
        self.previous.filter(|_| self.written_bond.is_none()).ok_or("an atom is missing")
    }

    fn write_bond(&mut self, bond: Bond) -> Result<(), String> {
        self.finished_atom()?;
        self.written_bond = Some(bond);
        Ok(())
    }

    fn atom<'a>(&mut self, text: &'a str) -> Result<&'a str, String> {
        if self.molecule.node_count() == MAX_ATOMS {
            return Err(format!("over the limit of {MAX_ATOMS} atoms"));
        }
        let (atom, rest) = Atom::parse(text)?;
        let atom = self.molecule.add_node(atom);
        if let Some(previous) = self.previous.replace(atom) {
            let bond = self.written_bond.take();
            self.join(previous, atom, bond)?;
        }
        Ok(rest)
    }

    fn ring(&mut self, number: u8) -> Result<(), String> {
        let bond = self.written_bond.take();
        let atom = self.finished_atom()?;
        match self.open_rings.remove(&number) {
            None => self.open_rings.extend([(number, (atom, bond))]),
            Some((_, Some(opened))) if bond.is_some_and(|closed| closed != opened) => {
                return Err(format!("the ends of ring {number} have different bonds"));
            }
            Some((start, opened)) => self.join(start, atom, bond.or(opened))?,
        }
        Ok(())
    }

    fn join(&mut self, a: NodeIndex, b: NodeIndex, bond: Option<Bond>) -> Result<(), String> {
        if a == b || !self.bonded.insert((a.min(b), a.max(b))) {
            return Err("a ring of fewer than 3 atoms".into());
        }
        self.molecule.add_edge(a, b, bond);
        Ok(())
    }
}
