//! The default reading of a collection: selection, order, edits and follow-ups.

use proptest::prelude::any;
use weftlm::graph::Edge;
use weftlm::{Device, Engine, Exchange, KvFormat, LoadOptions, Positions, Request};

use crate::support::compare::{assert_identical, worst_difference};
use crate::support::notes::{about, ask_on, collect, edited, ids, notes};
use crate::support::requests::{LONG, any_request, block_id, example, for_all, graph, text};
use crate::support::{ask, load, score, unquantised};
use crate::tiny::TinyModel;

on_both_backends!(order_and_cache_change_nothing_and_work_is_bounded, eight_bit_kv_is_close);

fn engine() -> Engine {
    load(&TinyModel::standard(), unquantised(Device::Cpu))
}

fn order_and_cache_change_nothing_and_work_is_bounded(device: Device) {
    let mut engine = load(&TinyModel::standard(), unquantised(device));
    for_all(24, (any_request(LONG, &[Positions::Packed]), any::<u64>()), |(request, seed)| {
        let mut request = Request { exact: None, hops: None, ..request };
        engine.clear_cache();
        let first = ask(&mut engine, &request);
        assert!(
            2 * first.usage.computed_tokens <= 3 * first.usage.prompt_tokens,
            "{:?}",
            first.usage
        );
        let (graph, mut rng) = (request.graph.as_mut().unwrap(), fastrand::Rng::with_seed(seed));
        assert_eq!(
            first.blocks.len(),
            graph.blocks.iter().filter(|block| !block.text.is_empty()).count()
        );
        rng.shuffle(&mut graph.blocks);
        rng.shuffle(&mut graph.edges);
        let shuffled = ask(&mut engine, &request);
        assert_identical(&shuffled, &first);
        assert_eq!(shuffled.usage.computed_tokens, 1);
    });
}

#[test]
fn a_block_reads_the_opening_of_its_source() {
    let (source, target) = (format!("alpha {}", text(80, 1)), format!("omega {}", text(54, 2)));
    let question = Request { prompt: Some("omega".to_owned()), ..example() };
    let linked = graph([source.clone(), target.clone()], &[(0, 1)]);
    let default =
        Request { graph: Some(linked), exact: None, budget: Some(60), ..question.clone() };
    let answer = ask(&mut engine(), &default);
    assert_eq!(ids(&answer), [block_id(1)]);
    assert_eq!(answer.usage.computed_tokens, answer.usage.prompt_tokens + 30);

    let scores_with = |source: String| {
        let graph = Some(graph([source, target.clone()], &[(0, 1)]));
        score(&mut engine(), &Request { graph, ..default.clone() })
    };
    let original = answer.logprobs.unwrap();
    assert_eq!(scores_with(format!("{}, and a new ending", &source[..30])), original);
    assert!(
        worst_difference(&scores_with(format!("{}?{}", &source[..29], &source[30..])), &original)
            > 1e-3
    );
}

#[test]
fn a_large_collection_is_read_around_the_question_within_the_budgets() {
    let (mut engine, collection) = (engine(), collect(notes(100)));
    let answer = ask_on(&mut engine, &collection, &about(40));
    assert_eq!(ids(&answer).last().unwrap(), &block_id(40));
    assert!((3..10).contains(&answer.blocks.len()), "{:?}", ids(&answer));
    assert!([41, 42].iter().all(|&note| ids(&answer).contains(&&*block_id(note))));
    assert!((answer.blocks.iter().map(|block| block.attention).sum::<f32>() - 1.0).abs() < 1e-5);

    for positions in [Positions::Packed, Positions::Shared, Positions::Sequential] {
        let tight = Request { budget: Some(250), positions: Some(positions), ..about(40) };
        assert_eq!(ask_on(&mut engine, &collection, &tight).blocks.len(), 2, "{positions:?}");
    }
    let options = LoadOptions { cache_mb: Some(1), ..unquantised(Device::Cpu) };
    let all = Request { question: Some("Summarise".to_owned()), budget: Some(4000), ..about(0) };
    let roomy = ask_on(&mut engine, &collection, &all).blocks.len();
    let cramped =
        ask_on(&mut load(&TinyModel::standard(), options), &collection, &all).blocks.len();
    assert!(5 < cramped && cramped < roomy, "{cramped} against {roomy}");
}

#[test]
fn the_source_of_a_short_best_block_goes_last() {
    let mut collection = collect(notes(100));
    collection.put_block(edited(40, "topic40x is short"));
    collection.remove_edge(&Edge { source: block_id(42), target: block_id(40) }).unwrap();
    let answer = ask_on(&mut engine(), &collection, &about(40));
    assert!(ids(&answer).ends_with(&[&block_id(40), &block_id(41)]), "{:?}", ids(&answer));
}

#[test]
fn focus_reads_a_block_and_its_sources() {
    let request = Request { focus: Some(vec![block_id(7)]), ..about(40) };
    let answer = ask_on(&mut engine(), &collect(notes(100)), &request);
    let (mut read, mut expected) = (ids(&answer), [7, 8, 9].map(block_id));
    read.sort_unstable();
    expected.sort_unstable();
    assert_eq!(read, expected);
}

#[test]
fn a_long_block_is_listed_once_with_the_parts_read() {
    let mut collection = collect(notes(3));
    collection.put_block(edited(
        1,
        &format!("{} needle. {}", "hay. ".repeat(2000), "hay. ".repeat(2000)),
    ));
    let answer = ask_on(
        &mut engine(),
        &collection,
        &Request { question: Some("needle".to_owned()), budget: Some(1000), ..about(0) },
    );
    let excerpts = answer.blocks.last().unwrap().excerpts.as_ref().unwrap();
    assert!(excerpts.len() == 1 && excerpts[0].contains("needle"), "{excerpts:?}");
}

#[test]
fn an_edit_recomputes_only_what_reads_it() {
    let (mut engine, mut collection) = (engine(), collect(notes(12)));
    let mut recomputed = |collection: &_, note| {
        let usage = ask_on(&mut engine, collection, &about(note)).usage;
        // The question is under 30 tokens, and each block is from 100 to 110.
        (usage.prompt_tokens - usage.cached_tokens) / 100
    };
    assert_eq!((recomputed(&collection, 0), recomputed(&collection, 1)), (12, 0));
    collection.put_block(edited(5, &(notes(12).blocks[5].text.clone() + "!")));
    assert_eq!(recomputed(&collection, 2), 1, "its readers see only its opening");
    collection.put_block(edited(5, &text(100, 77)));
    assert_eq!(recomputed(&collection, 3), 3);
    collection.remove_edge(&Edge { source: block_id(9), target: block_id(8) }).unwrap();
    assert_eq!(recomputed(&collection, 4), 1);
    collection.remove_block(&block_id(2)).unwrap();
    assert_eq!(recomputed(&collection, 6), 2);
}

#[test]
fn each_turn_of_a_long_conversation_reads_its_own_blocks_and_keeps_the_text() {
    for count in [12, 100] {
        let (mut engine, collection) = (engine(), collect(notes(count)));
        let mut history = Vec::new();
        for turn in 0..14 {
            let note = turn * 5 % count;
            let request = Request { history: Some(history.clone()), ..about(note) };
            let answer = ask_on(&mut engine, &collection, &request);
            assert_eq!(ids(&answer).last().unwrap(), &block_id(note), "turn {turn}");
            if count == 12 && turn % 4 != 0 {
                assert!(answer.usage.computed_tokens < 50, "turn {turn}: {:?}", answer.usage);
            }
            if turn == 6 {
                engine.clear_cache();
                assert_identical(&ask_on(&mut engine, &collection, &request), &answer);
            }
            history.push(Exchange {
                question: request.question.unwrap(),
                answer: "so it is".to_owned(),
            });
        }
    }
}

#[test]
fn a_follow_up_that_names_nothing_stays_on_the_topic() {
    let history =
        Some(vec![Exchange { question: "topic60x?".to_owned(), answer: "yes".to_owned() }]);
    let request = Request { history, question: Some("Why is that?".to_owned()), ..about(0) };
    assert_eq!(
        ids(&ask_on(&mut engine(), &collect(notes(100)), &request)).last().unwrap(),
        &block_id(60)
    );
}

#[test]
fn an_exact_conversation_goes_on_reading_the_blocks_where_they_are() {
    let (mut engine, collection) = (engine(), collect(notes(4)));
    let first = Request { positions: Some(Positions::Sequential), ..about(1) };
    let asked = ask_on(&mut engine, &collection, &first);
    let history = Some(vec![Exchange {
        question: first.question.clone().unwrap(),
        answer: "yes".to_owned(),
    }]);
    let followed = ask_on(&mut engine, &collection, &Request { history, ..first });
    assert_eq!(followed.usage.cached_tokens, asked.usage.prompt_tokens - 1);
    assert_eq!(ids(&followed), ids(&asked));
}

#[test]
fn a_source_and_its_target_equal_a_plain_prompt() {
    let pair = Some(graph(
        [format!("alpha {}", text(80, 1)), format!("omega {}", text(54, 2))],
        &[(0, 1)],
    ));
    for prompt in ["alpha", "omega", "neither"] {
        let default = Request {
            graph: pair.clone(),
            exact: None,
            prompt: Some(prompt.to_owned()),
            ..example()
        };
        let plain = Request { positions: Some(Positions::Sequential), ..default.clone() };
        assert_eq!(score(&mut engine(), &default), score(&mut engine(), &plain), "{prompt}");
    }
}

#[test]
fn a_raw_prompt_adds_nothing_to_a_split_block() {
    let mut graph = graph(["Some words here. ".repeat(100) + "\n\n"], &[]);
    graph.blocks[0].title = Some("A title".to_owned());
    let answer =
        ask(&mut engine(), &Request { graph: Some(graph), exact: None, prefix: None, ..example() });
    assert_eq!(answer.usage.prompt_tokens, 1702 + example().prompt.unwrap().len());
    assert_eq!(answer.blocks[0].excerpts.as_ref().unwrap().len(), 2);
}

#[test]
fn a_conversation_without_blocks_is_the_template_filled_in() {
    let mut engine = engine();
    let history = Some(vec![Exchange { question: "one".to_owned(), answer: "two".to_owned() }]);
    let chat = Request { history, question: Some("three".to_owned()), ..about(0) };
    let turn = |role, text| format!("<|im_start|>{role}\n{text}<|im_end|>\n");
    let prompt = [turn("user", "one"), turn("assistant", "two"), turn("user", "three")].concat()
        + "<|im_start|>assistant\n";
    let raw = Request { prompt: Some(prompt), question: None, ..about(0) };
    assert!(worst_difference(&score(&mut engine, &chat), &score(&mut engine, &raw)) < 0.01);
}

fn eight_bit_kv_is_close(device: Device) {
    let [full, halved] = [KvFormat::F16, KvFormat::Q8].map(|kv| {
        score(
            &mut load(&TinyModel::standard(), LoadOptions { kv: Some(kv), ..unquantised(device) }),
            &example(),
        )
    });
    let worst = worst_difference(&full, &halved);
    assert!(0.0 < worst && worst < 0.25, "{worst}");
}
