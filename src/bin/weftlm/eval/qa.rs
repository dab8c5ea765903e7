//! Multi-hop questions over titled paragraphs, and a one-hop question from each one's evidence.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::Deserialize;
use weftlm::Result;
use weftlm::graph::{Block, Edge, Graph};

use super::grade::{Expected, find};
use super::{Case, Question, ask, parse_lines, spread};

#[derive(Deserialize)]
struct Record {
    question: String,
    answer: String,
    /// Each paragraph's title and sentences.
    context: Vec<(String, Vec<String>)>,
    /// Subject, relation and object of each step to the answer.
    #[serde(default)]
    evidences: Vec<[String; 3]>,
}

pub fn cases(path: &Path, limit: Option<usize>, pool: usize) -> Result<Vec<Case>> {
    let records: Vec<Record> = spread(parse_lines(path, |line| serde_json::from_str(line))?, limit);
    let case = |records: &[Record]| Case {
        graph: graph(records),
        questions: records.iter().flat_map(questions).collect(),
    };
    Ok(records.chunks(pool).map(case).collect())
}

/// The data has no hyperlinks. A paragraph links to those that it names, and to those that the
/// evidence gives as objects of its subject.
fn graph(records: &[Record]) -> Graph {
    let mut texts = BTreeMap::new();
    let mut edges = BTreeSet::new();
    for record in records {
        for (title, sentences) in &record.context {
            let text = sentences.join(" ");
            for (other, _) in record.context.iter().filter(|(other, _)| other != title) {
                let is_evidence = |[subject, _, object]: &[String; 3]| {
                    is_same(subject, title) && is_same(object, other)
                };
                if find(&text, name(other)).is_some() || record.evidences.iter().any(is_evidence) {
                    edges.insert((other.clone(), title.clone()));
                }
            }
            texts.insert(title.clone(), format!("{title}\n{text}"));
        }
    }
    Graph {
        blocks: texts.into_iter().map(|(id, text)| Block { id, text, title: None }).collect(),
        edges: edges.into_iter().map(|(source, target)| Edge { source, target }).collect(),
    }
}

fn name(title: &str) -> &str {
    title.split(" (").next().unwrap_or(title)
}

fn is_same(left: &str, right: &str) -> bool {
    name(left).to_lowercase() == name(right).to_lowercase()
}

fn questions(record: &Record) -> Vec<Question> {
    let mut expected = Expected::any_of(vec![record.answer.clone()]);
    if find(&record.question, &record.answer).is_some() {
        let named = record.context.iter().map(|(title, _)| name(title));
        let rivals = named.filter(|name| {
            find(&record.question, name).is_some() && find(&record.answer, name).is_none()
        });
        expected.rivals = rivals.map(str::to_owned).collect();
    }
    let multi_hop = Question { kind: "multi-hop", request: ask(record.question.clone()), expected };

    // The last step that its subject's own paragraph states in so many words.
    let step = record.evidences.iter().rfind(|[subject, _, object]| {
        let states = |(title, sentences): &(String, Vec<String>)| {
            is_same(title, subject) && find(&sentences.join(" "), object).is_some()
        };
        find(subject, object).is_none() && record.context.iter().any(states)
    });
    let one_hop = step.map(|[subject, relation, object]| Question {
        kind: "one-hop",
        request: ask(format!("What is the {relation} of {subject}?")),
        expected: Expected::any_of(vec![object.clone()]),
    });
    one_hop.into_iter().chain([multi_hop]).collect()
}
