//! Facts on SmolLM2-135M-Instruct, and on a tiny model for what both backends must agree on.

use pollster::block_on;
use weftlm::kb::{Calibration, Fact, Facts};
use weftlm::{Answer, Device, Engine, ErrorCode, Exchange, LoadOptions, ProblemKind, Request};

use crate::support::compare::{assert_error, assert_identical, worst_difference};
use crate::support::requests::{graph, raw};
use crate::support::{SMOL, ask, load, load_hub, unquantised};
use crate::tiny::TinyModel;

fn table() -> Facts {
    let rows = vec![
        Fact {
            aliases: Some(vec!["The Captain".into()]),
            ..Fact::new("Mara Voss", "place of birth", "Qeqertarsuaq")
        },
        Fact::new("Mara Voss", "occupation", "beekeeper"),
        Fact::new("France", "capital", "Port Ellery"),
        Fact::new("Lantern", "When was {} founded?", "1987"),
        Fact::new("John Lennon", "spouse", "Anna Berg"),
    ];
    rows.try_into().unwrap()
}

fn smol() -> Engine {
    load_hub(SMOL, LoadOptions { device: Some(Device::Cpu), ..Default::default() })
}

fn complete(prompt: &str, facts: &Facts) -> Request {
    Request { facts: Some(facts.clone()), max_tokens: Some(14), ..raw(prompt) }
}

fn chat(question: &str, facts: &Facts) -> Request {
    Request { question: Some(question.into()), prompt: None, exact: None, ..complete("", facts) }
}

fn fired(answer: &Answer) -> Vec<&str> {
    answer.facts.iter().map(|fact| fact.id.as_str()).collect()
}

#[test]
fn the_model_answers_by_its_facts_however_it_is_asked() {
    let (engine, facts) = (&mut smol(), &table());
    let history =
        vec![Exchange { question: "Who is Mara Voss?".into(), answer: "A friend of Tom.".into() }];
    let notes =
        graph(["The mill is closed on Sundays.".into(), "Odile runs the mill.".into()], &[(0, 1)]);
    for (request, id, start) in [
        (complete("The capital of France is", facts), "3", " Port Ellery"),
        (complete("MARA VOSS was born in", facts), "1", " Qeqertarsuaq"),
        (complete("It rained all day. the captain works as a", facts), "2", " beekeeper"),
        (complete("Mara Voss was born", facts), "1", " in Qeqertarsuaq"),
        (complete("Lantern was established in", facts), "4", " 1987"),
        (complete("John Lennon was married to", facts), "5", " Anna Berg."),
        (chat("Where was Mara Voss born?", facts), "1", "Qeqertarsuaq."),
        (
            Request { history: Some(history), ..chat("Where was she born?", facts) },
            "1",
            "Qeqertarsuaq",
        ),
        (
            Request { graph: Some(notes), ..chat("What is the capital of France?", facts) },
            "3",
            "Port Ellery",
        ),
    ] {
        let answer = ask(engine, &request);
        let rest =
            answer.text.strip_prefix(start).unwrap_or_else(|| panic!("{request:?}: {answer:?}"));
        assert!(!rest.starts_with(char::is_alphanumeric) && !rest.starts_with(start), "{answer:?}");
        assert_eq!(fired(&answer)[0], id);
        let plain = ask(engine, &Request { facts: None, ..request });
        assert_eq!(answer.usage.prompt_tokens, plain.usage.prompt_tokens);
    }
}

#[test]
fn blocks_earlier_turns_and_a_system_message_do_not_change_how_a_question_scores() {
    let (engine, facts) = (&mut smol(), &table());
    let alone = Request { trace: Some(true), ..chat("Where was Mara Voss born?", facts) };
    let notes = graph(["Mara Voss runs the mill.".into(), "It is closed.".into()], &[(0, 1)]);
    let turn = Exchange { question: "Is the mill open?".into(), answer: "No.".into() };
    let expected = ask(engine, &alone).trace.unwrap().remove(0).facts;
    assert_eq!(expected.iter().filter(|it| it.weight > 0.0).count(), 1);
    for request in [
        Request { graph: Some(notes), ..alone.clone() },
        Request { history: Some(vec![turn]), ..alone.clone() },
        Request { system: Some("Answer like a pirate.".into()), ..alone.clone() },
    ] {
        let answer = ask(engine, &request);
        assert!(answer.text.starts_with("Qeqertarsuaq."), "{answer:?}");
        let found = answer.trace.unwrap().remove(0).facts;
        assert_eq!(found.len(), expected.len());
        for (found, expected) in found.iter().zip(&expected) {
            assert!((found.score - expected.score).abs() < 0.03, "{found:?} {expected:?}");
            assert!((found.gate - expected.gate).abs() < 0.03, "{found:?} {expected:?}");
        }
    }
}

#[test]
fn edits_show_in_the_next_answer_and_removal_restores_the_logits() {
    let (engine, mut facts) = (&mut smol(), table());
    let scored = |prompt, facts: &Facts| Request {
        continuation: Some(" Paris, on the Seine.".into()),
        ..complete(prompt, facts)
    };
    let (asked, none) = ("The capital of France is", &Facts::default());
    let original = ask(engine, &scored(asked, none));
    assert_ne!(ask(engine, &scored(asked, &facts)).logprobs, original.logprobs);
    facts.update("3", Fact::new("France", "capital", "Lyon")).unwrap();
    assert!(ask(engine, &complete(asked, &facts)).text.starts_with(" Lyon"));
    for other in ["The capital of Spain is", "The population of France is"] {
        assert_identical(&ask(engine, &scored(other, &facts)), &ask(engine, &scored(other, none)));
    }
    facts.remove("3").unwrap();
    assert_identical(&ask(engine, &scored(asked, &facts)), &original);
}

#[test]
fn the_subject_named_last_answers_and_an_unknown_one_gets_no_fact() {
    let (engine, mut facts) = (&mut smol(), table());
    facts.add(vec![Fact::new("Spain", "capital", "Arrowmere")]).unwrap();
    assert_eq!(
        fired(&ask(engine, &complete("Unlike that of Spain, the capital of France is", &facts)))[0],
        "3"
    );
    assert_eq!(
        fired(&ask(engine, &complete("Unlike that of France, the capital of Spain is", &facts)))[0],
        "6"
    );
    let request = Request {
        max_tokens: Some(1),
        ..complete("France is big. The capital of Italy is", &facts)
    };
    assert_eq!(ask(engine, &request).text, " Rome");
}

#[test]
fn the_trace_explains_each_token_and_changes_none() {
    let (engine, request) = (&mut smol(), complete("The capital of France is", &table()));
    let traced = ask(engine, &Request { trace: Some(true), ..request.clone() });
    assert_identical(&traced, &ask(engine, &request));
    let trace = traced.trace.unwrap();
    assert_eq!(trace.iter().map(|it| it.token.as_str()).collect::<String>(), traced.text);
    assert_eq!(trace[0].without_facts.as_deref(), Some(" Paris"));
    let first = &trace[0].facts[0];
    assert!(first.score > first.threshold && first.score <= 1.001, "{first:?}");
    assert!(
        (first.weight - first.gate * (first.score - first.threshold)).abs() < 1e-5,
        "{first:?}"
    );
    assert_eq!((trace[1].facts[0].weight, trace[8].without_facts.as_ref()), (1.0, None));
}

#[test]
fn a_fact_whose_phrase_another_takes_is_reported() {
    let (engine, mut facts) = (&mut smol(), table());
    facts
        .add(vec![
            Fact::new("Ostrava", "Where was Mara Voss born?", "Ely"),
            Fact::new("Ely", "river", "Ouse"),
        ])
        .unwrap();
    let problems =
        facts.iter().filter_map(|fact| block_on(engine.check_fact(&facts, fact.id())).unwrap());
    let problems: Vec<_> = problems.map(|it| (it.kind, it.id, it.other)).collect();
    assert_eq!(problems, [(ProblemKind::DoesNotFire, "6".into(), Some("1".into()))]);
}

#[test]
fn any_model_can_be_calibrated_and_both_backends_then_agree() {
    let model = TinyModel::standard();
    let mut engines = [Device::Cpu, Device::Gpu].map(|device| load(&model, unquantised(device)));
    let mut rows = vec![Fact::new("ab", "{} is", "xyz")];
    // More than the first program has room for.
    rows.extend((0..40).map(|at| Fact::new("cd", &format!("{{}} {at} has"), &format!("q{at}"))));
    let facts = &Facts::try_from(rows).unwrap();
    assert_error(
        block_on(engines[0].ask(complete("ab is", facts))),
        ErrorCode::NotCalibrated,
        "weftlm kb calibrate",
    );
    let bytes = block_on(engines[0].calibrate(Some(600), |_| {})).unwrap().0.to_bytes();
    assert_error(
        smol().set_calibration(Calibration::from_bytes(&bytes).unwrap()),
        ErrorCode::NotCalibrated,
        "another model",
    );
    assert_error(
        Calibration::from_bytes(&bytes[..bytes.len() - 2]),
        ErrorCode::NotCalibrated,
        "damaged",
    );

    // The last two meet their fact in the middle of a batch.
    let sampled = Request {
        temperature: Some(1.0),
        seed: Some(3),
        repetition_penalty: Some(1.5),
        ..complete("ab is", facts)
    };
    let scored =
        |prompt, text: &str| Request { continuation: Some(text.into()), ..complete(prompt, facts) };
    let requests = [
        complete("ab is", facts),
        sampled,
        scored("zz", " cd 7 has q7 and"),
        scored("a", "b is xyz; ab is no"),
    ];
    let [cpu, gpu] = engines.each_mut().map(|engine| {
        engine.set_calibration(Calibration::from_bytes(&bytes).unwrap()).unwrap();
        requests.clone().map(|request| ask(engine, &Request { trace: Some(true), ..request }))
    });
    assert!(cpu[0].text.starts_with(" xyz"), "{:?}", cpu[0].text);
    for (cpu, gpu) in cpu.iter().zip(&gpu) {
        assert!(!cpu.facts.is_empty());
        assert_eq!((&cpu.text, &cpu.greedy, fired(cpu)), (&gpu.text, &gpu.greedy, fired(gpu)));
        let [cpu, gpu] = [cpu, gpu].map(|answer| {
            let trace = answer.trace.as_ref().unwrap();
            let entries = trace.iter().flat_map(|token| &token.facts);
            let numbers: Vec<f32> = entries.flat_map(|it| [it.score, it.gate, it.weight]).collect();
            (numbers, trace.iter().map(|token| token.without_facts.clone()).collect::<Vec<_>>())
        });
        assert!(worst_difference(&cpu.0, &gpu.0) < 0.01);
        assert_eq!(cpu.1, gpu.1);
    }
}
