//! A KB as a file. It holds the facts' text alone, so any model can use it.

use serde::Deserialize;

use super::fact::Fact;
use super::facts::Facts;
use crate::error::{ErrorCode, Result, bail};

const FORMAT: &str = "weftlm-kb";
const VERSION: u32 = 1;

#[derive(Deserialize)]
struct Header {
    format: String,
    version: u32,
}

#[derive(Deserialize)]
struct Content {
    last_number: u64,
    facts: Vec<Fact>,
}

impl Facts {
    /// Whether this is a KB file, of any version.
    pub(crate) fn is_file(text: &str) -> bool {
        serde_json::from_str(text).is_ok_and(|header: Header| header.format == FORMAT)
    }

    /// JSON with a fact on each line, so that versions compare well.
    pub fn to_file(&self) -> String {
        let line = |fact| serde_json::to_string(fact).expect("a fact holds only text");
        let (lines, last_number) = (self.iter().map(line).collect::<Vec<_>>(), self.last_number());
        format!(
            "{{\"format\":\"{FORMAT}\",\"version\":{VERSION},\"last_number\":{last_number},\"facts\":[\n{}\n]}}\n",
            lines.join(",\n")
        )
    }

    pub fn from_file(text: &str) -> Result<Self> {
        let text = text.trim_start_matches('\u{feff}');
        let damaged =
            |cause| ErrorCode::InvalidFact.because(format_args!("not a KB file: {cause}"));
        let Header { format, version } = serde_json::from_str(text).map_err(damaged)?;
        if format != FORMAT {
            bail!(InvalidFact, "not a KB file: its format is {format:?}");
        }
        if version != VERSION {
            bail!(
                InvalidFact,
                "the KB file has version {version}, and this weftlm reads {VERSION}"
            );
        }
        let Content { last_number, facts: list } = serde_json::from_str(text).map_err(damaged)?;
        let mut facts = Self::default();
        facts.skip_numbers(last_number);
        facts.add(list).map(|_| facts)
    }
}
