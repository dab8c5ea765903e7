use super::{edges, files, imported, refusal, texts};
use crate::graph::import::{Triple, import_triples};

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
fn triples_are_read_in_order_and_keep_their_templates() {
    let csv = "subject,relation,object\nzoe_b,{} lives in,Oslo\nAl,homePage,https://a.example/x_y";
    let expected = [["zoe b", "{} lives in", "Oslo"], ["Al", "home page", "https://a.example/x_y"]]
        .map(|parts| parts.map(String::from))
        .map(|[subject, relation, object]| Triple { subject, relation, object });
    assert_eq!(import_triples(&files(&[("f.csv", csv)])).unwrap(), expected);
    let error = import_triples(&files(&[("f.csv", "id,text\na,b")])).unwrap_err();
    assert!(error.message.contains("no triples"), "{error}");
}

#[test]
fn malformed_triples_name_their_line() {
    let message = refusal("kb.nt", "<a:a> <a:b> <a:c> .\n<a:a> \"b\" <a:c> .");
    assert!(message.starts_with("kb.nt, line 2: "), "{message}");
    assert_eq!(refusal("kb.txt", "a\tb\tc\nd\te\n"), "kb.txt, line 2: the object is missing");
}
