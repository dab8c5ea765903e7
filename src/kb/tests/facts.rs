use crate::kb::{Fact, Facts, Phrase};
use crate::{ErrorCode, Problem, ProblemKind};

fn ids<'a>(facts: impl IntoIterator<Item = &'a Fact>) -> Vec<&'a str> {
    facts.into_iter().map(Fact::id).collect()
}

fn table() -> Facts {
    let ada =
        Fact { aliases: Some(vec!["A. King".into()]), ..Fact::new(" Ada ", "father", "George") };
    vec![ada, Fact::new("ADA", "born in", "London"), Fact::new("Bo", "age", "7")]
        .try_into()
        .unwrap()
}

#[test]
fn an_alias_serves_all_the_subjects_facts_until_it_is_removed() {
    let mut facts = table();
    assert_eq!(ids(facts.about("a king")), ["1", "2"]);
    facts.remove("1").unwrap();
    assert!(facts.about("a king").is_empty());
    assert_eq!(ids(facts.about("Áda")), ["2"]);
}

#[test]
fn a_bad_row_is_named_and_changes_nothing() {
    let mut facts = table();
    let before = facts.to_file();
    let with_id = |id: &str| Fact { id: Some(id.into()), ..Fact::new("Cy", "age", "9") };
    for (bad, cause) in [
        (Fact::new("Cy", "age", " "), "row 2: the object is empty"),
        (Fact::new("?!", "age", "9"), "row 2: the name \"?!\" must have from 1 to 40 words"),
        (Fact::new("Cy", &"x".repeat(401), "9"), "row 2: the relation is over 400 bytes"),
        (with_id("3"), "row 2: the id \"3\" is taken"),
        (with_id("90"), "row 2: the id \"90\" is taken"),
    ] {
        let error = facts.add(vec![with_id("90"), bad]).unwrap_err();
        assert_eq!((error.code, &*error.message), (ErrorCode::InvalidFact, cause));
    }
    assert!(facts.update("1", Fact::new("Ada", "", "x")).is_err());
    assert_eq!(facts.remove("8").unwrap_err().code, ErrorCode::UnknownFact);
    assert_eq!(facts.to_file(), before);
}

#[test]
fn a_saved_kb_keeps_its_text_and_never_reuses_an_id() {
    let mut facts = table();
    facts.remove("3").unwrap();
    let file = r#"{"format":"weftlm-kb","version":1,"last_number":3,"facts":[
{"id":"1","subject":"Ada","relation":"father","object":"George","aliases":["A. King"]},
{"id":"2","subject":"ADA","relation":"born in","object":"London"}
]}
"#;
    assert_eq!(facts.to_file(), file);
    let mut loaded = Facts::from_file(file).unwrap();
    assert!(loaded.iter().eq(facts.iter()));
    assert_eq!(loaded.add(vec![Fact::new("Cy", "age", "9")]).unwrap(), ["4"]);
    let newer = Facts::from_file(&file.replace("\"version\":1", "\"version\":2")).unwrap_err();
    assert!(newer.message.contains("version 2"), "{newer}");
}

#[test]
fn older_rivals_are_reported_against_the_newest() {
    let mut facts = table();
    facts
        .add(vec![Fact::new("ada", "Born In", "Paris"), Fact::new("Bo", "The age of {} is", "7")])
        .unwrap();
    let found = |facts: &Facts| -> Vec<_> {
        Problem::find_in(facts)
            .into_iter()
            .map(|it| (it.kind, it.id + ">" + &it.other.unwrap()))
            .collect()
    };
    assert_eq!(
        found(&facts),
        [(ProblemKind::Contradiction, "2>4".into()), (ProblemKind::Duplicate, "3>5".into())]
    );
    facts.update("2", Fact::new("Ada", "born in", "Rome")).unwrap();
    assert_eq!(found(&facts)[1], (ProblemKind::Contradiction, "4>2".into()));
}

#[test]
fn a_relation_is_a_noun_a_verb_a_template_or_a_question() {
    let phrase = |relation| Fact::new("ada_byron", relation, "x").phrase();
    assert_eq!(
        phrase("place_of_birth"),
        Phrase::Cloze("The place of birth of ada byron is".into())
    );
    assert_eq!(phrase("price/unit"), Phrase::Cloze("The price/unit of ada byron is".into()));
    assert_eq!(phrase("lives in"), Phrase::Cloze("ada byron lives in".into()));
    assert_eq!(phrase("Born to {}:"), Phrase::Cloze("Born to ada byron:".into()));
    assert_eq!(phrase("Who taught {}?"), Phrase::Question("Who taught ada byron?".into()));
}
