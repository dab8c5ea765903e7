//! The YAML properties at the top of a note.

use saphyr_parser::{Event, Parser, ScalarStyle};

#[derive(Default)]
pub struct FrontMatter {
    pub title: Option<String>,
    pub aliases: Vec<String>,
    /// One `name: values` line for each property but the title.
    pub properties: String,
}

impl FrontMatter {
    /// Returns the front matter and the rest of the note. Editors accept any text between the
    /// dashes, so what is not a YAML mapping is kept as it was written.
    pub fn split(note: &str) -> (Self, &str) {
        let Some((yaml, body)) = fenced(note) else { return (Self::default(), note) };
        let Some(properties) = properties(yaml) else {
            return (Self { properties: yaml.into(), ..Self::default() }, body);
        };
        let mut front_matter = Self::default();
        for (name, values) in properties.iter().filter(|(_, values)| !values.is_empty()) {
            let joined = values.join(", ");
            match (&*name.to_lowercase(), &values[..]) {
                ("title", _) => {
                    front_matter.title = Some(joined);
                    continue;
                }
                ("alias" | "aliases", [list]) => {
                    let parts = list.split(',').map(|alias| alias.trim().to_owned());
                    front_matter.aliases.extend(parts.chain([joined.clone()]));
                }
                ("alias" | "aliases", _) => front_matter.aliases.extend_from_slice(values),
                _ => {}
            }
            front_matter.properties.extend([name, ": ", &joined, "\n"]);
        }
        (front_matter, body)
    }
}

fn fenced(note: &str) -> Option<(&str, &str)> {
    let (first_line, rest) = note.trim_start().split_once('\n')?;
    if first_line.trim_end() != "---" {
        return None;
    }
    let mut length = 0;
    for line in rest.split_inclusive('\n') {
        if matches!(line.trim_end(), "---" | "...") {
            return Some((&rest[..length], &rest[length + line.len()..]));
        }
        length += line.len();
    }
    None
}

/// Each top-level key with all the scalars under it. YAML aliases are not expanded.
fn properties(yaml: &str) -> Option<Vec<(String, Vec<String>)>> {
    let mut properties: Vec<(String, Vec<String>)> = Vec::new();
    let (mut depth, mut expects_key) = (0_usize, true);
    for event in Parser::new_from_str(yaml) {
        match event.ok()?.0 {
            Event::Scalar(..) | Event::SequenceStart(..) if depth == 0 => return None,
            Event::MappingStart(..) | Event::SequenceStart(..) if depth == 1 && expects_key => {
                return None;
            }
            Event::MappingStart(..) | Event::SequenceStart(..) => depth += 1,
            Event::MappingEnd | Event::SequenceEnd => depth = depth.checked_sub(1)?,
            Event::Scalar(key, ..) if expects_key => {
                properties.push((key.into_owned(), Vec::new()));
                expects_key = false;
                continue;
            }
            Event::Scalar(value, style, ..) => {
                let is_null = style == ScalarStyle::Plain && matches!(&*value, "~" | "null");
                if !is_null && !value.trim().is_empty() {
                    properties.last_mut()?.1.push(value.trim().to_owned());
                }
            }
            _ => {}
        }
        expects_key = depth <= 1;
    }
    Some(properties)
}
