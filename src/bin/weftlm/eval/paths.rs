//! Two-hop questions over one knowledge graph.

use std::path::Path;

use weftlm::Result;
use weftlm::graph::import::{File, import};

use super::grade::Expected;
use super::{Case, Question, ask, parse_lines, read, spread};

pub fn cases(folder: &Path, limit: Option<usize>) -> Result<Vec<Case>> {
    let triples =
        File { path: "2H-kb.tsv".to_owned(), bytes: read(&folder.join("2H-kb.txt"))?.into_bytes() };
    let mut questions = parse_lines(&folder.join("PQ-2H.txt"), |line| {
        question(line).ok_or("expected a question, a tab and answer(all/answers/)")
    })?;
    // Echoing such a question would count as answering it.
    questions.retain(|Question { request, expected, .. }| {
        !expected.is_met_by(request.question.as_deref().unwrap_or_default())
    });
    Ok(vec![Case { graph: import(&[triples])?.graph, questions: spread(questions, limit) }])
}

fn question(line: &str) -> Option<Question> {
    let line = line.replace('_', " ");
    let mut fields = line.split('\t');
    let asked = fields.next()?.replace(" 's", "'s").replace(" ?", "?");
    let answers = fields.next()?.split_once('(')?.1.strip_suffix("/)")?.split('/');
    Some(Question {
        kind: "two-hop",
        request: ask(asked),
        expected: Expected::any_of(answers.map(str::to_owned).collect()),
    })
}
