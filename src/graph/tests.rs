use super::*;

fn block(id: &str, text: &str) -> Block {
    Block { id: id.to_owned(), text: text.to_owned(), title: None }
}

fn edge(source: &str, target: &str) -> Edge {
    Edge { source: source.to_owned(), target: target.to_owned() }
}

fn collection(texts: &[(&str, &str)], edges: &[(&str, &str)]) -> Collection {
    let blocks = texts.iter().map(|(id, text)| block(id, text)).collect();
    let edges = edges.iter().map(|(source, target)| edge(source, target)).collect();
    Collection::new(Graph { blocks, edges }, Splitter::Plain).unwrap()
}

fn name(collection: &Collection, id: PartId) -> String {
    let part = collection.index().part(id);
    format!("{}{}", collection.block(part.block).id, "+".repeat(part.number))
}

fn sources(collection: &Collection, part: &str, vectors: Option<&[Vector]>) -> Vec<String> {
    let index = collection.index();
    let (id, _) = index.parts().find(|&(id, _)| name(collection, id) == part).unwrap();
    index.best_sources(id, 3, vectors).into_iter().map(|id| name(collection, id)).collect()
}

fn ranked(collection: &Collection, question: &str) -> Vec<String> {
    collection
        .index()
        .rank(Query { question, ..Query::default() })
        .into_iter()
        .map(|(id, _)| name(collection, id))
        .collect()
}

fn split(splitter: Splitter, text: &str) -> Vec<&str> {
    let parts: Vec<&str> = splitter.split(text).into_iter().map(|range| &text[range]).collect();
    assert_eq!(parts.concat(), text);
    parts
}

#[test]
fn long_texts_split_at_the_strongest_break() {
    let sentences = |count| "The loom holds the warp taut. ".repeat(count);
    let headed =
        format!("# One\n{}\n\n{}\n## Two\n{}", sentences(10), sentences(10), sentences(20));
    assert!(split(Splitter::Plain, &headed)[1].starts_with("## Two"));
    let code = format!(
        "{}\n\n```sh\n{}\n# a comment\nls\n```\n{}",
        sentences(12),
        sentences(8),
        sentences(20)
    );
    assert!(split(Splitter::Plain, &code)[1].starts_with("```sh"));
    assert!(split(Splitter::Plain, &sentences(100)).iter().all(|part| part.ends_with(". ")));
    assert!(
        split(Splitter::Plain, &"织机把经线拉紧。".repeat(100))
            .iter()
            .all(|part| part.ends_with('。'))
    );
    assert_eq!(split(Splitter::Plain, &sentences(20)).len(), 1);
    for unbroken in ["x".repeat(5000), " ".repeat(5000), "\n".repeat(5000), "🙂".repeat(900)] {
        assert!(split(Splitter::Plain, &unbroken).iter().all(|part| part.len() <= 1025));
    }
}

#[test]
fn the_adaptive_splitter_cuts_only_where_the_topic_changes() {
    let (looms, tides) = (
        "A loom holds warp threads taut. ".repeat(8),
        "Spring tides follow the new moon. ".repeat(8),
    );
    let adaptive = Splitter::Adaptive(Splitter::DEFAULT_DIVERGENCE);
    assert_eq!(split(adaptive, &format!("{looms}{tides}")), [&looms, &tides]);
    assert_eq!(split(adaptive, &looms.repeat(2)).len(), 1);
    let volcano = "Magma rises through cracks until pressure bursts the summit open, throwing ash over distant valleys while glowing lava creeps downhill toward abandoned villages. ";
    let bread = "Sourdough needs flour, water, salt plus patience; fold gently every hour, shape one round loaf, chill overnight, then bake inside a covered iron pot until brown.";
    assert_eq!(split(adaptive, &format!("{volcano}{bread}")), [volcano, bread]);
}

#[test]
fn links_come_before_mentions_and_shared_names() {
    let notes = collection(
        &[
            ("mill", "Old Mill\nIt grinds rye beside the river Vel for Ida Brandt."),
            ("river", "River Vel\nIt floods in spring."),
            ("ida", "Ida Brandt bakes on Sundays."),
            ("tax", "Grain is taxed by the sack."),
            ("other", "Nothing here is related."),
        ],
        &[("tax", "mill")],
    );
    assert_eq!(sources(&notes, "mill", None), ["tax", "river", "ida"]);
    assert!(sources(&notes, "other", None).is_empty());
}

#[test]
fn a_long_block_is_a_chain_and_its_link_belongs_to_the_part_that_makes_it() {
    let text = format!(
        "Diary\n{}\n\n{} Then I saw the harbour.",
        "It rained all day. ".repeat(40),
        "It was dry. ".repeat(40)
    );
    let notes = collection(
        &[("diary", &text), ("harbour", "Harbour\nBoats moor here.")],
        &[("harbour", "diary")],
    );
    assert!(sources(&notes, "diary", None).is_empty());
    assert_eq!(sources(&notes, "diary+", None), ["diary", "harbour"]);
    assert!(
        notes
            .index()
            .parts()
            .all(|(_, part)| part.block == 1 || part.text().starts_with("Diary\n"))
    );
}

#[test]
fn a_later_block_gets_provisional_edges_until_optimize() {
    let mut notes = collection(&[("old", "alpha"), ("far", "beta")], &[]);
    notes.put_block(block("new", "gamma"));
    let similar = |notes: &Collection, id| {
        let vector = |part: &Part| match part.text() {
            "alpha" => [1.0, 0.0],
            "gamma" => [0.66, 0.751],
            _ => [0.64, -0.768],
        };
        let vectors: Vec<Vector> =
            notes.index().parts().map(|(_, part)| vector(part).into()).collect();
        sources(notes, id, Some(&vectors))
    };
    assert_eq!(similar(&notes, "new"), ["old"]);
    assert!(similar(&notes, "old").is_empty());
    notes.optimize();
    assert_eq!(similar(&notes, "old"), ["new"]);
}

#[test]
fn rank_follows_edges_to_blocks_that_share_no_word_with_the_question() {
    let texts = [
        ("a", "The ferry leaves at noon."),
        ("b", "Tickets cost nine crowns."),
        ("c", "Bees sleep."),
    ];
    assert_eq!(
        ranked(&collection(&texts, &[("b", "a")]), "When do FERRIES or a ferry leave?"),
        ["a", "b"]
    );
    assert_eq!(ranked(&collection(&texts, &[("b", "a")]), "Summarise")[0], "b");
}

#[test]
fn search_needs_neither_spaces_nor_accents() {
    let texts = [
        ("tea", "龙井茶产于杭州西湖。"),
        ("wall", "长城位于中国北方。"),
        ("cafe", "Un cafe\u{301} à Zürich."),
    ];
    let notes = collection(&texts, &[]);
    assert_eq!(ranked(&notes, "龙井茶的产地在哪里？")[0], "tea");
    assert_eq!(ranked(&notes, "长城在哪里")[0], "wall");
    assert_eq!(ranked(&notes, "zurich"), ["cafe"]);
    assert_eq!(ranked(&notes, "CAFÉ"), ["cafe"]);
}

#[test]
fn edits_take_effect_and_failed_ones_change_nothing() {
    let mut notes =
        collection(&[("a", "apples"), ("b", "boats"), ("c", "cats")], &[("a", "c"), ("b", "c")]);
    assert_eq!(sources(&notes, "c", None).len(), 2);
    notes.remove_block("a").unwrap();
    notes.put_block(block("c", "crows"));
    assert_eq!(ranked(&notes, "crow"), ["c", "b"]);
    notes.add_edge(&edge("c", "b")).unwrap();
    notes.remove_edge(&edge("b", "c")).unwrap();
    assert_eq!(
        (sources(&notes, "b", None), sources(&notes, "c", None)),
        (vec!["c".to_owned()], vec![])
    );

    let dangling = Graph { blocks: vec![block("x", "xylem")], edges: vec![edge("y", "x")] };
    for failed in
        [notes.replace(dangling), notes.add_edge(&edge("a", "b")), notes.remove_block("a")]
    {
        assert_eq!(failed.unwrap_err().code, ErrorCode::UnknownBlock);
    }
    assert_eq!(ranked(&notes, "boat"), ["b", "c"]);
}
