//! The rows of delimited text.

use crate::error::Result;
use crate::graph::import::document::{Document, Place};
use crate::graph::import::limits::MAX_FIELDS;

pub struct Row<'a> {
    /// Trimmed of spaces.
    pub cells: Vec<String>,
    pub place: Place<'a>,
}

impl Row<'_> {
    /// The number of cells, without the empty ones that spreadsheets pad a row with.
    pub fn width(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
    }
}

/// Leaves out blank rows.
pub fn rows<'a>(document: &'a Document, delimiter: u8) -> impl Iterator<Item = Result<Row<'a>>> {
    let mut reader = csv::ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .from_reader(document.text.as_bytes());
    let mut record = csv::StringRecord::new();
    let rows = std::iter::from_fn(move || {
        let start = reader.position().byte() as usize;
        let has_row = reader.read_record(&mut record);
        let written = document.text.get(start..reader.position().byte() as usize)?;
        let written = written.trim_start_matches('\n');
        let place = document.place_of(written);
        match has_row {
            Ok(has_row) => has_row.then(|| row(&record, written, place)),
            Err(cause) => Some(Err(place.error(cause))),
        }
    });
    rows.filter(|row| !row.as_ref().is_ok_and(|row| row.width() == 0))
}

fn row<'a>(record: &csv::StringRecord, written: &str, place: Place<'a>) -> Result<Row<'a>> {
    place.limit(record.len(), MAX_FIELDS, "columns")?;
    // The CSV reader lets an open quote swallow the rows after it.
    if record.as_slice().contains('\n') && written.matches('"').count() % 2 == 1 {
        return Err(place.error("a quote is never closed"));
    }
    Ok(Row { cells: record.iter().map(|cell| cell.trim().to_owned()).collect(), place })
}
