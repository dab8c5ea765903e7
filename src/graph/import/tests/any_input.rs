//! Whatever a file holds, importing it gives a sound graph or an error that names the file.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::{files, import};

/// Each format's notation, with `~` between the pieces.
const PIECES: [(&str, &str); 6] = [
    (
        "a.md",
        "[[~]]~![[~[~]~(~)~|~#~ ^~\\~`~*~\n~\n\n~---\n~: ~- ~> ~ ~a~é~../~%C3~[a]: a.md\n~[^a]~<~&",
    ),
    ("a.smi", "C~c~Cl~[~]~(~)~1~2~%10~%~=~.~@~H~+~é~\n~ ~*"),
    ("a.csv", "id~text~source~target~,~,~;~\t~\"~\n~\n~1~é~ ~\u{feff}"),
    ("a.json", "{~}~[~]~,~\"id\":~\"nodes\":~\"blocks\":~{\"id\":1}~\"é\"~1~\n"),
    ("a.ttl", "<a:a> ~<é> ~[~]~(~)~;~ .~\"é\"~@en~_:a ~\n"),
    ("a.graphml", "<graphml>~</graphml>~<node id='é'>~</node>~<data>~</data>~<edge/>~&~;~<~é"),
];

fn any_file() -> impl Strategy<Value = (&'static str, String)> {
    select(&PIECES[..]).prop_flat_map(|(path, pieces)| {
        let piece = select(pieces.split('~').collect::<Vec<_>>());
        prop::collection::vec(piece, 0..24).prop_map(move |pieces| (path, pieces.concat()))
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn a_sound_graph_or_a_named_error((path, text) in any_file()) {
        match import(&files(&[(path, &text)])) {
            Ok(import) => prop_assert!(import.graph.sources().is_ok()),
            Err(error) => prop_assert!(error.message.starts_with(&[path, ", line "].concat())),
        }
    }
}
