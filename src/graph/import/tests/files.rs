use std::fs;

use super::{File, edges, ids, import, imported, refusal};
use crate::error::ErrorCode;
use crate::graph::import::import_path;
use crate::graph::import::limits::{FileTally, MAX_ATOMS, MAX_BYTES, MAX_FIELDS, MAX_NESTING};

#[test]
fn the_order_of_files_changes_nothing() {
    let mut files = [
        ("a/x.md", ""),
        ("b/x.md", ""),
        ("c.md", "[[x]]"),
        ("d.ttl", "[] <a:b> 1 ."),
        ("e.ttl", "[] <a:b> 2 ."),
    ];
    let forwards = imported(&files);
    files.reverse();
    assert_eq!(imported(&files), forwards);
}

#[test]
fn strays_among_notes_are_skipped_and_graphs_are_not() {
    let import = imported(&[
        ("a.md", ""),
        ("budget.csv", "id,name,amount\n1,Rent,900"),
        ("broken.json", "{oops"),
        ("editor.json", r#"{"blocks": [{"id": "x", "data": {"text": "y"}}]}"#),
        ("package.json", r#"{"name": "site"}"#),
        ("trips.csv", "from,to\nOslo,Rome"),
        (".trash/old.md", ""),
        ("people/edges.csv", "source,target\nann,a.md"),
        ("people/nodes.csv", "id,age\nann,30"),
    ]);
    assert_eq!(ids(&import), ["ann", "a.md"]);
    assert_eq!((edges(&import), import.missing_links), (vec!["ann -> a.md".into()], 0));
}

#[test]
fn a_damaged_graph_among_notes_is_reported() {
    let error = import(&super::files(&[("a.md", ""), ("g.json", "{\"nodes\": [")])).unwrap_err();
    assert!(error.message.starts_with("g.json, line 1: "), "{error}");
}

#[test]
fn a_readme_beside_data_is_not_a_block() {
    assert_eq!(ids(&imported(&[("README.md", "Hi"), ("e.csv", "source,target\na,b")])), ["a", "b"]);
    assert_eq!(ids(&imported(&[("README.md", "Hi"), ("package.json", "{}")])), ["README.md"]);
}

#[test]
fn utf16_is_read_and_other_encodings_are_refused() {
    let table = "id\ttext\r\na\tCafé\r\n";
    let bytes = format!("\u{feff}{table}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let utf16 = import(&[File { path: "n.txt".into(), bytes }]).unwrap();
    assert_eq!(utf16, imported(&[("n.tsv", table)]));
    let latin1 = import(&[File { path: "a.md".into(), bytes: b"\nCaf\xe9".into() }]).unwrap_err();
    assert_eq!(latin1.message, "a.md, line 2: not UTF-8 text; save the file as UTF-8");
}

#[test]
fn inputs_past_a_limit_are_refused() {
    let nested = format!("{{\"id\": {}{}}}", "[".repeat(MAX_NESTING), "]".repeat(MAX_NESTING));
    for (path, text) in [
        ("g.json", nested),
        (&("a/".repeat(MAX_NESTING + 1) + "b.md"), String::new()),
        ("g.graphml", "<graphml>".repeat(MAX_NESTING + 1)),
        ("n.csv", format!("id,text\n{}", ",".repeat(MAX_FIELDS))),
        ("m.smi", "C".repeat(MAX_ATOMS + 1)),
    ] {
        assert!(refusal(path, &text).contains("limit"), "{path}");
    }
    let mut tally = FileTally::default();
    tally.add("a.md", MAX_BYTES as u64).unwrap();
    assert!(tally.add("b.md", 1).unwrap_err().message.starts_with("b.md: "));
}

#[test]
fn a_folder_is_read_without_its_hidden_folders_images_and_loops() {
    let root = tempfile::Builder::new().prefix(".vault").tempdir().unwrap();
    for path in ["my notes/a.md", "b.MD", ".obsidian/c.md", "cat.png"] {
        let path = root.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, "text").unwrap();
    }
    #[cfg(unix)]
    std::os::unix::fs::symlink(root.path(), root.path().join("loop.md")).unwrap();
    assert_eq!(ids(&import_path(root.path()).unwrap()), ["b.MD", "my notes/a.md"]);
    assert_eq!(ids(&import_path(&root.path().join("my notes/a.md")).unwrap()), ["a.md"]);
    let code = |name| import_path(&root.path().join(name)).unwrap_err().code;
    assert_eq!([code("cat.png"), code("gone")], [ErrorCode::InvalidGraph, ErrorCode::Io]);
}
