use super::{edges, files, imported, refusal, texts};
use crate::ErrorCode;
use crate::graph::import::import_facts;
use crate::kb::Fact;

const FACTS: &str = "ada_byron\tplace_of_birth\tlondon\nlondon\tlocatedIn\tengland\n\
                     ada_byron\tname\tAda\n";

#[test]
fn an_entity_reads_the_entities_that_its_facts_name() {
    let import = imported(&[("kb.txt", FACTS)]);
    let ada = "The name of ada byron is Ada.\nThe place of birth of ada byron is london.";
    assert_eq!(texts(&import), [ada, "london located in england."]);
    assert_eq!(edges(&import), ["london -> ada_byron"]);
}

#[test]
fn headers_row_order_and_repeats_change_nothing() {
    let csv = "Head,Relation,Tail\nada_byron,name,Ada\nlondon,locatedIn,england\n\
               ada_byron,place_of_birth,london\nada_byron,name,Ada";
    assert_eq!(imported(&[("kb.csv", csv)]), imported(&[("kb.tsv", FACTS)]));
}

#[test]
fn facts_join_the_node_that_has_their_subject() {
    let import =
        imported(&[("n.csv", "id,name,text\nq1,Ada,A poet.\nq2,Mary,"), ("t.csv", "q1,knows,q2")]);
    assert_eq!(texts(&import), ["Ada\nA poet.\nAda knows Mary.", "Mary"]);
    assert_eq!(edges(&import), ["q2 -> q1"]);
}

#[test]
fn turtle_uses_english_labels_and_numbers_its_blank_nodes() {
    let turtle = r#"@prefix : <http://example.org/> .
        @prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
        :P1 rdfs:label "employer" .
        :Q1 rdfs:label "Aachen"@de, "Aix"@en ; :P1 :BigCompany ; :motto "snake_case" ;
            :ownedBy [ a :Bank ] ."#;
    let import = imported(&[("kb.ttl", turtle)]);
    let aix = "The employer of Aix is Big Company.\nThe motto of Aix is snake_case.\n\
               Aix is owned by unnamed 1.";
    assert_eq!(texts(&import), ["The type of unnamed 1 is Bank.", aix]);
    assert_eq!(edges(&import), ["_unnamed_1 -> http://example.org/Q1"]);
}

#[test]
fn facts_keep_their_order_text_ids_and_aliases_in_every_format() {
    let aliases = Some(vec!["Zed".to_owned(), "B, Zoe".to_owned()]);
    let expected = [
        Fact { id: Some("7".into()), aliases, ..Fact::new("zoe_b", "{} logs in as", "z_b") },
        Fact::new("Al", "homePage", "https://a.example/x_y"),
    ];
    let first = r#"{"id": 7, "subject": "zoe_b", "relation": "{} logs in as", "object": "z_b", "aliases": ["Zed", "B, Zoe"]}"#;
    let second = r#"{"Subject": "Al", "predicate": "homePage", "object": "https://a.example/x_y"}"#;
    let csv = "ID,subject,relation,object,Aliases\n7,zoe_b,{} logs in as,z_b,\"Zed | B, Zoe\"\n,Al,homePage,https://a.example/x_y";
    for (name, text) in [
        ("f.csv", csv.to_owned()),
        ("f.jsonl", format!("{first}\n{second}")),
        ("f.json", format!("[{first}, {second}]")),
        ("f.json", format!(r#"{{"facts": [{first}, {second}]}}"#)),
    ] {
        assert_eq!(import_facts(&files(&[(name, &text)])).unwrap(), expected, "{text}");
    }
    let turtle = r#"@prefix : <http://example.org/> .
        :Q1 <http://www.w3.org/2000/01/rdf-schema#label> "Aachen"@de, "Aix"@en ; :ownedBy :BigCompany ."#;
    let aix = Fact {
        aliases: Some(vec!["Aachen".into()]),
        ..Fact::new("Aix", "owned by", "Big Company")
    };
    assert_eq!(import_facts(&files(&[("f.ttl", turtle)])).unwrap(), [aix]);
}

#[test]
fn a_bad_fact_is_named_by_line_and_cause() {
    for (name, text, message) in [
        ("f.csv", "subject,relation,object\na,b,c\nd,e,", "f.csv, line 3: the object is missing"),
        (
            "f.csv",
            "id,text\na,b",
            "f.csv, line 1: no facts; give each a subject, a relation and an object",
        ),
        (
            "f.jsonl",
            "\n{\"id\": 1, \"subject\": \"a\", \"object\": 2}",
            "f.jsonl, line 2: the relation is missing",
        ),
        ("f.tsv", "a\tb\tc\n-\te\tf", "f.tsv, line 2: the name \"-\" must have from 1 to 40 words"),
    ] {
        assert_eq!(
            import_facts(&files(&[(name, text)])).unwrap_err(),
            ErrorCode::InvalidFact.because(message)
        );
    }
}

#[test]
fn malformed_triples_name_their_line() {
    let message = refusal("kb.nt", "<a:a> <a:b> <a:c> .\n<a:a> \"b\" <a:c> .");
    assert!(message.starts_with("kb.nt, line 2: "), "{message}");
    assert_eq!(refusal("kb.txt", "a\tb\tc\nd\te\n"), "kb.txt, line 2: the object is missing");
}
