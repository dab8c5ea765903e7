//! Works out a table's delimiter, header and kind of record from its first rows.

use super::Evidence;
use super::fields::{self, Kind};
use super::rows::{Row, rows};
use crate::graph::import::document::Document;

/// The last wins a tie: names hold commas far more often than tabs.
const DELIMITERS: [u8; 4] = *b"|,;\t";
const SAMPLE_ROWS: usize = 20;

pub struct Layout {
    pub delimiter: u8,
    /// The header and any title above it.
    pub rows_to_skip: usize,
    pub columns: Vec<String>,
    pub kind: Kind,
    pub evidence: Evidence,
}

impl Layout {
    pub fn of(document: &Document) -> Option<Self> {
        let candidates = DELIMITERS.into_iter().filter_map(|delimiter| {
            let sample = rows(document, delimiter).take(SAMPLE_ROWS);
            let sample: Vec<_> = sample.map_while(Result::ok).collect();
            with_header(&sample, delimiter).or_else(|| without_header(&sample, delimiter))
        });
        candidates.max_by_key(|layout| (layout.evidence != Evidence::None, layout.columns.len()))
    }
}

fn keys(row: &Row) -> Vec<String> {
    row.cells.iter().map(|cell| fields::key(cell)).collect()
}

/// How many cells are field names. The middle one of three may be a triple's relation, such as
/// `name`, so alone it does not count.
fn field_names(row: &Row) -> usize {
    let known: Vec<_> = keys(row).iter().take(row.width()).map(|k| fields::is_known(k)).collect();
    if known == [false, true, false] { 0 } else { known.into_iter().filter(|&it| it).count() }
}

fn with_header(sample: &[Row], delimiter: u8) -> Option<Layout> {
    let widest = sample.iter().map(Row::width).max()?;
    let is_header = |&(index, row): &(usize, &Row)| match field_names(row) {
        0 => false,
        // One familiar word can also be a title, or a value further down.
        1 if row.width() == 1 => widest == 1,
        1 => sample[..index].iter().all(|above| above.width() < row.width()),
        _ => true,
    };
    let (index, header) = sample.iter().enumerate().find(is_header)?;
    let keys = keys(header);
    let (kind, evidence) = fields::classify(&keys.iter().map(String::as_str).collect::<Vec<_>>())?;
    let columns = header.cells[..header.width()].to_vec();
    Some(Layout { delimiter, rows_to_skip: index + 1, columns, kind, evidence })
}

/// Triples, or pairs of numbered nodes with an optional weight. Two columns of words could as
/// well start with a header of unknown names, so they are not guessed at.
fn without_header(sample: &[Row], delimiter: u8) -> Option<Layout> {
    let rows_to_skip = sample.iter().position(|row| row.width() > 1)?;
    let body = &sample[rows_to_skip..];
    let is_number = |cell: &String| cell.parse::<f64>().is_ok();
    let is_wordy = |row: &Row| !row.cells.get(1).is_some_and(is_number);
    let first = &body[0];
    let (kind, columns): (_, &[&str]) = match first.width() {
        _ if field_names(first) > 0 => return None,
        2 | 3 if first.cells[..first.width()].iter().all(is_number) => {
            (Kind::Edge, &["source", "target", "weight"])
        }
        3 if body.iter().all(is_wordy) => (Kind::Triple, &["subject", "relation", "object"]),
        _ => return None,
    };
    let columns = columns.iter().map(|&name| name.to_owned()).collect();
    Some(Layout { delimiter, rows_to_skip, columns, kind, evidence: Evidence::None })
}
