//! One atom of a SMILES string, bare (`C`, `Cl`, `n`) or in brackets (`[13CH3+]`).

use std::fmt;

use super::elements;

/// The symbols that need no brackets, longest first, with their usual valences.
const BARE: [(&str, &[usize]); 11] = [
    ("Cl", &[1]),
    ("Br", &[1]),
    ("B", &[3]),
    ("C", &[4]),
    ("N", &[3, 5]),
    ("O", &[2]),
    ("P", &[3, 5]),
    ("S", &[2, 4, 6]),
    ("F", &[1]),
    ("I", &[1]),
    ("*", &[]),
];
const AROMATIC: &[&str] = &["b", "c", "n", "o", "p", "s", "as", "se", "te"];

#[derive(Default)]
pub struct Atom {
    pub element: &'static str,
    pub aromatic: bool,
    isotope: Option<usize>,
    charge: isize,
    written_hydrogens: usize,
    /// Empty in brackets, where no hydrogens are implied.
    valences: &'static [usize],
}

impl Atom {
    /// Reads the atom at the start of `text` and returns what follows it.
    pub fn parse(text: &str) -> Result<(Self, &str), String> {
        if let Some(bracketed) = text.strip_prefix('[') {
            let (inside, rest) = bracketed.split_once(']').ok_or("a [ is never closed")?;
            let atom =
                Self::bracketed(inside).ok_or_else(|| format!("[{inside:.20}] is no atom"))?;
            return Ok((atom, rest));
        }
        let bare = BARE.iter().find_map(|&(symbol, valences)| {
            let (written, rest) = text.split_at_checked(symbol.len())?;
            let atom = written.eq_ignore_ascii_case(symbol).then(|| Self::of(written))??;
            Some((Self { valences, ..atom }, rest))
        });
        bare.ok_or_else(|| format!("an unexpected \"{text:.1}\""))
    }

    fn of(symbol: &str) -> Option<Self> {
        let aromatic = AROMATIC.contains(&symbol);
        let is_symbol =
            |known: &str| known == symbol || (aromatic && known.eq_ignore_ascii_case(symbol));
        let (_, element) = elements::all().find(|(known, _)| is_symbol(known))?;
        Some(Self { element, aromatic, ..Self::default() })
    }

    /// Isotope, symbol, chirality, hydrogens, charge and class, in that order.
    fn bracketed(mut rest: &str) -> Option<Self> {
        let isotope = take_number(&mut rest);
        let mut atom = [2, 1].into_iter().find_map(|length| {
            let (symbol, after) = rest.split_at_checked(length)?;
            Self::of(symbol).inspect(|_| rest = after)
        })?;
        atom.isotope = isotope;
        if take(&mut rest, &["@TH", "@AL", "@SP", "@TB", "@OH", "@@", "@"]).is_some() {
            take_number(&mut rest);
        }
        if take(&mut rest, &["H"]).is_some() {
            atom.written_hydrogens = take_number(&mut rest).unwrap_or(1);
        }
        if let Some(signs) = take(&mut rest, &["+++", "++", "+", "---", "--", "-"]) {
            let size = take_number(&mut rest).unwrap_or(signs.len()) as isize;
            atom.charge = if signs.starts_with('+') { size } else { -size };
        }
        if take(&mut rest, &[":"]).is_some() {
            take_number(&mut rest)?;
        }
        rest.is_empty().then_some(atom)
    }

    /// A bare atom has the hydrogens that fill its valence. An aromatic ring takes one more bond.
    pub fn hydrogens(&self, bond_orders: usize) -> usize {
        let implied = match self.valences.first() {
            Some(lowest) if self.aromatic => Some(lowest.saturating_sub(bond_orders + 1)),
            _ => self.valences.iter().find_map(|valence| valence.checked_sub(bond_orders)),
        };
        implied.unwrap_or(self.written_hydrogens)
    }
}

impl fmt::Display for Atom {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}{}", if self.aromatic { "aromatic " } else { "" }, self.element)?;
        if let Some(isotope) = self.isotope {
            write!(formatter, "-{isotope}")?;
        }
        if self.charge != 0 {
            write!(formatter, " with charge {:+}", self.charge)?;
        }
        Ok(())
    }
}

fn take(rest: &mut &str, options: &[&'static str]) -> Option<&'static str> {
    let found = options.iter().find(|&&option| rest.starts_with(option))?;
    *rest = &rest[found.len()..];
    Some(found)
}

fn take_number(rest: &mut &str) -> Option<usize> {
    let (digits, after) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
    let number: u16 = digits.parse().ok()?;
    *rest = after;
    Some(number.into())
}
