//! CSV and TSV: a table of nodes, of edges or of triples.

use super::Evidence;
use super::fields;
use super::layout::Layout;
use super::record::Record;
use super::rows::{Row, rows};
use crate::error::Result;
use crate::graph::import::document::Document;
use crate::graph::import::draft::Draft;

pub fn has_layout(document: &Document) -> bool {
    Layout::of(document).is_some()
}

pub fn evidence(document: &Document) -> Evidence {
    Layout::of(document).map_or(Evidence::None, |layout| layout.evidence)
}

pub fn read<'a>(document: &'a Document, draft: &mut Draft<'a>) -> Result<()> {
    let Some(layout) = Layout::of(document) else {
        let place = document.place_of(document.text.trim_start());
        return Err(place.error(format_args!("expected a header with {}", fields::EXPECTED)));
    };
    for row in rows(document, layout.delimiter).skip(layout.rows_to_skip) {
        let row = row?;
        // Joining two exports repeats the header.
        if row.cells[..row.width()] != layout.columns {
            record(&row, &layout.columns)?.add_as(layout.kind, draft)?;
        }
    }
    Ok(())
}

fn record<'a>(row: &Row<'a>, columns: &[String]) -> Result<Record<'a>> {
    let (found, expected) = (row.width(), columns.len());
    if found > expected {
        return Err(row.place.error(format_args!(
            "{found} cells for {expected} columns; put quotes round a cell that holds the delimiter"
        )));
    }
    // Some tools drop empty cells at the end of a row, but a line with no delimiter is no row.
    if row.cells.len() == 1 && expected > 1 {
        return Err(row.place.error(format_args!("1 cell for {expected} columns")));
    }
    let mut record = Record::new(row.place);
    for (name, cell) in columns.iter().zip(&row.cells) {
        record.push(name, cell)?;
    }
    Ok(record)
}
