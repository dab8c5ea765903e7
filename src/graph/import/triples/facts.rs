//! Triples as facts for a KB. An object is an answer, so text stays as it was written; only IRIs
//! become names.

use std::collections::HashMap;

use super::names::{Names, is_label};
use super::{ObjectKind, Statement, Triple};
use crate::error::Result;
use crate::graph::import::draft::Draft;
use crate::graph::import::wording::is_iri;
use crate::kb::Fact;

const ALIASES: &[&str] = &[
    "http://www.w3.org/2004/02/skos/core#altLabel",
    "http://schema.org/alternateName",
    "https://schema.org/alternateName",
];

pub fn facts(mut draft: Draft) -> Result<Vec<Fact>> {
    let statements = std::mem::take(&mut draft.statements);
    let names = Names::new(&statements, &draft);
    let is_naming =
        |it: &&Statement| is_label(&it.triple.relation) || ALIASES.contains(&&*it.triple.relation);
    let mut aliases: HashMap<&str, Vec<&String>> = HashMap::new();
    for Statement { triple, .. } in
        statements.iter().filter(is_naming).filter(|it| Fact::can_be_named(&it.triple.object))
    {
        aliases.entry(&triple.subject).or_default().push(&triple.object);
    }
    let mut facts = Vec::new();
    for statement in statements.iter().filter(|it| !is_naming(it)) {
        let (written, readable) = (&statement.triple, names.readable(statement));
        let pick = |written: &String, readable| match is_iri(written) || names.is_given(written) {
            true => readable,
            false => written.clone(),
        };
        let Triple { subject, relation, object } = readable;
        let mut fact = Fact {
            id: statement.id.clone(),
            subject: pick(&written.subject, subject),
            relation: pick(&written.relation, relation),
            object: if statement.object_kind == ObjectKind::Name {
                pick(&written.object, object)
            } else {
                object
            },
            aliases: None,
        };
        let others = aliases.get(&*written.subject).into_iter().flatten().copied();
        for alias in others.chain(&statement.aliases).filter(|&alias| *alias != fact.subject) {
            fact.aliases.get_or_insert_default().push(alias.clone());
        }
        let names = fact.names().map(String::len).sum::<usize>();
        draft.count_text(names + fact.relation.len() + fact.object.len(), statement.place)?;
        fact.tidy().map_err(|cause| statement.place.error(cause))?;
        facts.push(fact);
    }
    Ok(facts)
}
