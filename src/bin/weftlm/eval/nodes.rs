//! Classifies a paper from its abstract and its neighbours' abstracts and classes.

use std::path::Path;

use weftlm::graph::{Block, Edge, Graph};
use weftlm::{Request, Result};

use super::grade::Expected;
use super::{Case, Question, parse_lines, read, spread};

const NEIGHBOURS: usize = 4;
const WORDS: usize = 40;

pub fn cases(folder: &Path, limit: Option<usize>) -> Result<Vec<Case>> {
    // Line numbers are ids here, so blank lines count.
    let (abstracts, groups) = (read(&folder.join("data.txt"))?, read(&folder.join("group.txt"))?);
    let papers: Vec<(&str, &str)> = abstracts.lines().zip(groups.lines().map(str::trim)).collect();
    let citations = parse_lines(&folder.join("graph.txt"), |line| {
        let id = |id: &str| id.trim().parse().ok().filter(|&id: &usize| id < papers.len());
        line.split_once('\t')
            .and_then(|(citing, cited)| id(citing).zip(id(cited)))
            .ok_or("expected two papers' numbers")
    })?;
    let mut neighbours = vec![Vec::new(); papers.len()];
    for (citing, cited) in citations.iter().flat_map(|&(a, b)| [(a, b), (b, a)]) {
        if citing != cited && !papers[cited].1.is_empty() && !neighbours[citing].contains(&cited) {
            neighbours[citing].push(cited);
        }
    }
    let described = |paper: usize| {
        let words: Vec<&str> = papers[paper].0.split_whitespace().take(WORDS).collect();
        format!("Abstract: {}\nClass:", words.join(" "))
    };
    let case = |paper: usize| {
        let near = &neighbours[paper][..neighbours[paper].len().min(NEIGHBOURS)];
        let block = |&other: &usize| Block {
            id: other.to_string(),
            text: format!("{} {}\n\n", described(other), papers[other].1),
            title: None,
        };
        let between = citations
            .iter()
            .filter(|(citing, cited)| near.contains(citing) && near.contains(cited));
        let edges = between
            .map(|(citing, cited)| Edge { source: cited.to_string(), target: citing.to_string() });
        let prefix = Some("Related papers and their classes.\n\n".to_owned());
        let request = Request {
            prefix,
            prompt: Some(described(paper)),
            max_tokens: Some(2),
            ..Request::default()
        };
        let question = Question {
            kind: "class",
            request,
            expected: Expected::any_of(vec![papers[paper].1.to_owned()]),
        };
        Case {
            graph: Graph { blocks: near.iter().map(block).collect(), edges: edges.collect() },
            questions: vec![question],
        }
    };
    let usable = (0..papers.len())
        .filter(|&paper| !papers[paper].1.is_empty() && !neighbours[paper].is_empty());
    Ok(spread(usable.collect(), limit).into_iter().map(case).collect())
}
