use super::{edges, files, ids, import, imported, refusal, texts};
use crate::error::ErrorCode;

#[test]
fn a_native_graph_is_kept_exactly() {
    let json = r#"{"blocks": [{"id": "z", "text": " e\u0301\r\n"}, {"id": "a", "text": "", "title": "A"}],
                   "edges": [{"source": "z", "target": "a"}]}"#;
    assert_eq!(imported(&[("g.json", json)]).graph, serde_json::from_str(json).unwrap());
}

#[test]
fn a_native_edge_must_name_known_blocks() {
    let json = "{\"blocks\": [],\n\"edges\": [{\"source\": \"a\", \"target\": \"b\"}]}";
    let error = import(&files(&[("g.json", json)])).unwrap_err();
    assert_eq!(error.code, ErrorCode::UnknownBlock);
    assert_eq!(error.message, "g.json, line 2: an edge names the unknown block \"a\"");
}

#[test]
fn node_link_json_has_numeric_ids_attributes_and_undirected_edges() {
    let json = r#"{"directed": false,
        "nodes": [{"id": 1, "name": "Ada", "birthYear": 1815}, {"id": 2, "name": "Mary", "text": "A scientist."}],
        "links": [{"source": 1, "target": 2.0, "relation": "knows"}, {"source": 1, "target": 9}]}"#;
    let import = imported(&[("g.json", json)]);
    assert_eq!(texts(&import), ["Ada\nbirth year: 1815\nAda knows Mary.", "Mary\nA scientist."]);
    assert_eq!(edges(&import), ["1 -> 2", "2 -> 1"]);
    assert_eq!(import.missing_links, 1);
}

#[test]
fn nodes_without_ids_are_linked_by_their_place() {
    let json =
        r#"{"nodes": [{"name": "A"}, {"name": "B"}], "edges": [{"source": 1, "target": 0}]}"#;
    assert_eq!(edges(&imported(&[("g.json", json)])), ["1 -> 0"]);
}

#[test]
fn json_lines_mix_nodes_and_edges() {
    let lines = r#"{"source": "a", "target": "b"}
                   {"id": "a", "text": "One", "references": ["b"]}
                   {"id": "b", "text": "Two"}"#;
    let import = imported(&[("g.jsonl", lines)]);
    assert_eq!(texts(&import), ["One", "Two"]);
    assert_eq!(edges(&import), ["a -> b", "b -> a"]);
}

#[test]
fn a_citing_paper_reads_the_cited_one() {
    let import = imported(&[
        ("x.csv", "citing,cited\np1,p2\np1,p9"),
        ("y.tsv", "id\ttitle\tabstract\np1\tNew\tIt builds.\np2\tOld\t"),
    ]);
    assert_eq!(texts(&import), ["New\nIt builds.", "Old"]);
    assert_eq!(edges(&import), ["p2 -> p1"]);
    assert_eq!(import.missing_links, 1);
}

#[test]
fn an_edge_list_alone_names_its_blocks() {
    let gephi = imported(&[("e.csv", "Source,Target,Type\nred_fox,hen,Undirected")]);
    assert_eq!(texts(&gephi), ["red fox", "hen"]);
    assert_eq!(edges(&gephi), ["red_fox -> hen", "hen -> red_fox"]);
    assert_eq!(edges(&imported(&[("e.tsv", "1\t2\n2\t3")])), ["1 -> 2", "2 -> 3"]);
}

#[test]
fn untidy_tables_equal_the_clean_one() {
    let clean = imported(&[("n.csv", "id,text\né,\"One, two\"\nb,Three")]);
    assert_eq!(ids(&clean), ["é", "b"]);
    for untidy in [
        "\u{feff}ID;Text\r\ne\u{301};One, two\r\n\r\n;\r\nb;Three\r\n",
        "Exported today, by Ada\n\n Text \tNode ID\t\nOne, two\té\t\nThree\tb\t",
        "Name,\nid,text\né,\"One, two\"\nid,text\nb,Three",
    ] {
        assert_eq!(imported(&[("n.csv", untidy)]), clean, "{untidy}");
    }
}

#[test]
fn graphml_has_keys_defaults_labels_and_directions() {
    let xml = r#"<graphml xmlns:y="y">
        <key id="d0" for="node" attr.name="text"/>
        <key id="d1" for="node" attr.name="colour"><default>red</default></key>
        <graph edgedefault="undirected">
          <node id="a"><data key="d0">Tea &amp; <![CDATA[<cake>]]></data><data key="d1">blue</data></node>
          <node id="b"><data key="g"><y:ShapeNode><y:NodeLabel>Bee</y:NodeLabel></y:ShapeNode></data></node>
          <edge source="a" target="b"/><edge source="b" target="a" directed="true"/>
        </graph></graphml>"#;
    let import = imported(&[("g.graphml", xml)]);
    assert_eq!(texts(&import), ["Tea & <cake>\ncolour: blue", "Bee\ncolour: red"]);
    assert_eq!(edges(&import), ["a -> b", "b -> a", "b -> a"]);
}

#[test]
fn a_malformed_file_names_its_line_and_the_cause() {
    for (path, text, expected) in [
        ("g.json", "{\"nodes\": [\n{\"id\": NaN}]}", "line 2: not valid JSON at `NaN"),
        ("g.json", "{\"blocks\": [\n\n{\"id\": \"a\"}]}", "line 3: missing field `text`"),
        ("g.json", " ", "line 1: the file is empty"),
        ("g.jsonl", "{\"id\": 1}\n{\"id\": 1}", "line 2: the id \"1\" is used twice"),
        ("g.jsonl", "{\"id\": 1}\n{\"size\": 1}", "line 2: expected id and text"),
        ("n.csv", "id,text\n\na,b,c", "line 3: 3 cells for 2 columns"),
        ("n.csv", "id,text\na,\"b\nc,d\n", "line 2: a quote is never closed"),
        ("e.csv", "source,target\na,b\nc,", "line 3: the target is missing"),
        ("e.csv", "\nleft,right\na,b", "line 2: expected a header"),
        ("g.graphml", "<graphml>\n<node/></graphml>", "line 2: <node> has no id"),
        ("g.graphml", "<graphml>\n<graph>", "line 2: <graph> is never closed"),
        ("g.graphml", "<svg/>", "line 1: expected <graphml>"),
    ] {
        let message = refusal(path, text);
        assert!(message.starts_with(&format!("{path}, {expected}")), "{message}");
    }
}
