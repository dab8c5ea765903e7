use super::{edges, imported, refusal, texts};

fn atom(smiles: &str, number: usize) -> String {
    texts(&imported(&[("m.smi", smiles)]))[number - 1].replace(" of molecule 1", "")
}

#[test]
fn atoms_state_their_bonds_and_read_their_neighbours() {
    let import = imported(&[("m.smi", "SMILES Name\n\nC(=O)Cl formyl chloride")]);
    let carbon = "Atom 1 of formyl chloride is carbon. It has a double bond to atom 2 (oxygen). \
                  It has a single bond to atom 3 (chlorine). It carries 1 hydrogen.";
    assert_eq!(texts(&import)[0], carbon);
    let expected = [(1, 2), (2, 1), (1, 3), (3, 1)];
    assert_eq!(edges(&import), expected.map(|(a, b)| format!("m.smi#1.{a} -> m.smi#1.{b}")));
}

#[test]
fn the_bond_between_two_aromatic_rings_is_single() {
    let expected = "Atom 6 is aromatic carbon, in a ring. It has an aromatic bond to atom 1 (carbon). \
                    It has an aromatic bond to atom 5 (carbon). It has a single bond to atom 7 (carbon).";
    assert_eq!(atom("c1ccccc1c%12ccccc%12", 6), expected);
}

#[test]
fn brackets_give_isotopes_charges_and_hydrogens() {
    let expected = "Atom 1 is carbon-13 with charge +1. It carries 3 hydrogens.";
    assert_eq!(atom("[13C@@H3+:7].[Fe--]", 1), expected);
    assert_eq!(atom("[13C@@H3+:7].[Fe--]", 2), "Atom 2 is iron with charge -2.");
    assert!(atom("Sc1ccccc1", 1).starts_with("Atom 1 is sulfur."));
    assert!(atom("C=1CC1", 3).contains("a double bond to atom 1"));
}

#[test]
fn malformed_molecules_name_the_cause() {
    for (smiles, cause) in [
        ("C1CC", "ring 1 is never closed"),
        ("C(C", "a branch is never closed"),
        ("CC)", "a ) with no ( at character 3"),
        ("C=", "an atom is missing at the end"),
        ("C[Xx]", "[Xx] is no atom at character 2"),
        ("Cé", "an unexpected \"é\" at character 2"),
        ("C1C1", "a ring of fewer than 3 atoms at character 4"),
        ("C=1CC#1", "the ends of ring 1 have different bonds at character 7"),
    ] {
        assert_eq!(refusal("m.smi", &format!("O\n{smiles}")), format!("m.smi, line 2: {cause}"));
    }
}
