use crate::kb::retrieval::{Passage, naming};
use crate::kb::{Fact, Facts};

/// The objects of the facts that are admitted after a prompt and a reply.
fn admitted(prompt: &str, reply: &str) -> String {
    let rows = [
        ("York", "Ouse"),
        ("Mara Voss", "old"),
        ("Mara Voss", "Oslo"),
        ("Mara", "Ely"),
        ("C++", "plus"),
        ("Straße", "road"),
        ("東京", "日本"),
        ("WHO", "Geneva"),
        ("Kingdom of Italy", "Italy"),
        ("Apple", "Apple Park"),
    ];
    let facts: Facts = Vec::from(rows.map(|(subject, object)| Fact::new(subject, "home", object)))
        .try_into()
        .unwrap();
    let mut passage = Passage::new(prompt.to_owned());
    passage.push(reply);
    let objects = passage
        .retrieve(&facts)
        .concat()
        .iter()
        .map(|fact| fact.object.clone())
        .collect::<Vec<_>>();
    objects.join(" ")
}

#[test]
fn a_subject_is_matched_whole_in_any_case() {
    for (text, expected) in [
        ("MARA VOSS lives in", "Oslo"),
        ("mara_voss's home is", "Oslo"),
        ("Mara lives in", "Ely"),
        ("In York, the river is", "Ouse"),
        ("New York lies on", ""),
        ("Yorkshire lies on", ""),
        ("C was made by", ""),
        ("c++ was made by", "plus"),
        ("Who is there", ""),
        ("The WHO is in", "Geneva"),
        ("STRASSE means", "road"),
        ("首都の東京は", "日本"),
    ] {
        assert_eq!(admitted(text, ""), expected, "{text}");
    }
}

#[test]
fn a_subject_lasts_until_a_later_sentence_names_something_else() {
    for (text, expected) in [
        ("Mara Voss paints. She lives in", "Oslo"),
        ("Mara Voss paints. Voss lives in", "Oslo"),
        ("Mara Voss paints. Tom lives in", ""),
        ("Mara Voss paints. york lies on", "Ouse"),
        ("Unlike Mara Voss, York lies on", "Ouse Oslo"),
        ("What is the river of York? It is", "Ouse"),
        ("Where is Mara Voss? Reply in one word. Keep it short. Thanks!\n", "Oslo"),
        ("Mara Voss paints. The home of the USA is", ""),
    ] {
        assert_eq!(admitted(text, ""), expected, "{text}");
    }
}

#[test]
fn a_fact_that_was_just_stated_waits_for_its_subject_to_be_named_again() {
    for (prompt, reply, expected) in [
        ("Mara Voss lives in", " Oslo,", ""),
        ("Mara Voss lives in Oslo,", "", ""),
        ("Mara Voss lives in", " Oslo. Mara Voss lives in", "Oslo"),
        ("Does Mara Voss live in Oslo or Rome?\n", "", "Oslo"),
        ("Mara Voss left Oslo and now lives in", "", "Oslo"),
        ("The Kingdom of Italy", " lies in", "Italy"),
        ("Apple is based in", " Apple Park", ""),
    ] {
        assert_eq!(admitted(prompt, reply), expected, "{prompt}{reply}");
    }
}

#[test]
fn only_a_pronoun_carries_a_subject_to_the_next_question_and_an_alias_never_displaces_one() {
    let hilton =
        Fact { aliases: Some(vec!["Paris".into()]), ..Fact::new("Paris Hilton", "country", "USA") };
    let facts = Facts::try_from(vec![Fact::new("Paris", "country", "France"), hilton]).unwrap();
    let objects = |next| -> Vec<String> {
        let admitted = Passage::of_questions(&["What is Paris?", next]).retrieve(&facts).concat();
        admitted.iter().map(|fact| fact.object.clone()).collect()
    };
    assert_eq!(objects("which country is it in?"), ["France"]);
    assert!(objects("which country is lima in?").is_empty());
}

#[test]
fn a_follow_up_gets_its_subject_in_the_place_of_its_pronoun() {
    for (question, named) in [
        ("Where was she born?", "Where was Zoë born?"),
        ("Café? What is her job, and who pays her?", "Café? What is Zoë's job, and who pays her?"),
        ("Who pays her?", "Who pays Zoë?"),
        ("Who lives there", "Who lives in Zoë"),
        ("Is the shed open?", "Is the shed open?"),
    ] {
        assert_eq!(naming("Zoë", question), named);
    }
}
