//! `weftlm kb add`, `update`, `remove` and `list`

use std::fmt::Write;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use weftlm::graph::import::{import_facts, read_files};
use weftlm::kb::{Fact, Facts};
use weftlm::{ErrorCode, Result, replace_file};

use crate::{print, print_json};

#[derive(clap::Args)]
struct KbFile {
    /// The KB file, which ends in .kb or .json
    #[arg(long, value_name = "FILE")]
    facts: PathBuf,
}

impl KbFile {
    /// The file changes whole or not at all, and one command at a time.
    fn edit<T>(&self, edit: impl FnOnce(&mut Facts) -> Result<T>) -> Result<T> {
        let path = &fs::canonicalize(&self.facts).unwrap_or_else(|_| self.facts.clone());
        let failed = |error| ErrorCode::Io.because(format_args!("{}: {error}", path.display()));
        if !path
            .extension()
            .is_some_and(|it| ["kb", "json"].iter().any(|kb| it.eq_ignore_ascii_case(kb)))
        {
            let advice =
                "a KB file ends in .kb or .json; copy a table into one with `kb add --from`";
            return Err(
                ErrorCode::InvalidRequest.because(format_args!("{}: {advice}", path.display()))
            );
        }
        // The KB file itself is replaced, so a lock on it would not hold.
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let lock =
            fs::File::create(path.with_file_name(format!(".{name}.lock"))).map_err(failed)?;
        lock.lock().map_err(failed)?;
        let mut facts = match fs::read_to_string(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Facts::default(),
            read => Facts::from_file(&read.map_err(failed)?)
                .map_err(|error| error.code.because(format_args!("{}: {error}", path.display())))?,
        };
        let outcome = edit(&mut facts)?;
        replace_file(path, facts.to_file().as_bytes()).map_err(failed)?;
        Ok(outcome)
    }
}

#[derive(clap::Args)]
pub struct Add {
    #[command(flatten)]
    file: KbFile,
    /// The relation is a noun, a verb phrase, or text with {} for the subject
    #[arg(num_args = 3, allow_negative_numbers = true, value_names = ["SUBJECT", "RELATION", "OBJECT"], required_unless_present = "from")]
    fact: Vec<String>,
    /// Another name of the subject; may be repeated
    #[arg(long)]
    alias: Option<Vec<String>>,
    /// [default: the next free number]
    #[arg(long)]
    id: Option<String>,
    /// Add every fact of this file or folder
    #[arg(long, value_name = "PATH", conflicts_with_all = ["fact", "alias", "id"])]
    from: Option<PathBuf>,
}

impl Add {
    pub fn run(self) -> Result<()> {
        let mut added = match &self.fact[..] {
            [subject, relation, object] => {
                vec![Fact {
                    id: self.id,
                    aliases: self.alias,
                    ..Fact::new(subject, relation, object)
                }]
            }
            _ => import_facts(&read_files(self.from.as_deref().unwrap_or(Path::new("")))?)?,
        };
        let add = |facts: &mut Facts| {
            let clashing =
                added.iter_mut().filter(|it| it.is_numbered() && facts.get(it.id()).is_ok());
            clashing.filter(|_| self.from.is_some()).for_each(|fact| fact.id = None);
            facts.add(added)
        };
        match &self.file.edit(add)?[..] {
            [id] => print(&format!("Added fact {id}.\n")),
            ids => print(&format!("Added {} facts.\n", ids.len())),
        }
    }
}

#[derive(clap::Args)]
pub struct Update {
    #[command(flatten)]
    file: KbFile,
    id: String,
    #[arg(long)]
    subject: Option<String>,
    #[arg(long)]
    relation: Option<String>,
    #[arg(long, allow_negative_numbers = true)]
    object: Option<String>,
    /// Takes the place of the fact's aliases; may be repeated
    #[arg(long)]
    alias: Option<Vec<String>>,
}

impl Update {
    pub fn run(self) -> Result<()> {
        self.file.edit(|facts| {
            let old = facts.get(&self.id)?.clone();
            let fact = Fact {
                id: None,
                subject: self.subject.unwrap_or(old.subject),
                relation: self.relation.unwrap_or(old.relation),
                object: self.object.unwrap_or(old.object),
                aliases: self.alias.or(old.aliases),
            };
            facts.update(&self.id, fact)
        })
    }
}

#[derive(clap::Args)]
pub struct Remove {
    #[command(flatten)]
    file: KbFile,
    #[arg(required = true, value_name = "ID")]
    ids: Vec<String>,
}

impl Remove {
    pub fn run(self) -> Result<()> {
        self.file.edit(|facts| self.ids.iter().try_for_each(|id| facts.remove(id)))
    }
}

#[derive(clap::Args)]
pub struct List {
    /// A KB file, or a file or folder of triples
    #[arg(long, value_name = "PATH")]
    facts: PathBuf,
    /// Only the facts of the subject with this name or alias
    #[arg(long, value_name = "NAME")]
    about: Option<String>,
    /// Print each fact as a line of JSON
    #[arg(long)]
    json: bool,
}

impl List {
    pub fn run(self) -> Result<()> {
        let facts = super::import(&self.facts)?;
        let listed = self.about.map_or_else(|| facts.iter().collect(), |name| facts.about(&name));
        if self.json {
            return listed.iter().try_for_each(print_json);
        }
        let mut text = String::new();
        listed.iter().for_each(|fact| _ = writeln!(text, "{}", describe(fact)));
        print(&text)
    }
}

pub fn describe(fact @ Fact { subject, relation, object, .. }: &Fact) -> String {
    format!("{}: {subject:?}, {relation:?}, {object:?}", fact.id().escape_debug())
}
