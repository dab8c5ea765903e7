//! `weftlm kb check`

use std::collections::HashSet;
use std::path::PathBuf;

use weftlm::{ErrorCode, Problem, ProblemKind, Result};

use super::edit::describe;
use crate::load::{self, progress_bar, show};
use crate::{print, print_json};

#[derive(clap::Args)]
#[group(skip)]
#[command(mut_arg("model", |model| model.required(false)))]
pub struct Arguments {
    /// A KB file, or a file or folder of triples
    #[arg(long, value_name = "PATH")]
    facts: PathBuf,
    #[command(flatten)]
    model: Option<load::Arguments>,
    /// Print each problem as a line of JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(arguments: Arguments) -> Result<()> {
    let facts = super::import(&arguments.facts)?;
    let report = |problem: &Problem| {
        if arguments.json {
            return print_json(problem);
        }
        let kind = match problem.kind {
            ProblemKind::Duplicate => "Duplicate",
            ProblemKind::Contradiction => "Contradiction",
            ProblemKind::DoesNotFire => "Does not fire",
        };
        print(&format!("{kind}. {}\n", describe(facts.get(&problem.id)?)))?;
        let other = problem.other.as_deref().map(|id| facts.get(id)).transpose()?;
        other.map_or(Ok(()), |other| print(&format!("  In its place: {}\n", describe(other))))
    };
    let overruled = Problem::find_in(&facts);
    overruled.iter().try_for_each(report)?;
    let mut count = overruled.len();
    if let Some(model) = &arguments.model {
        let overruled: HashSet<&str> = overruled.iter().map(|problem| &*problem.id).collect();
        let (mut engine, bar) = (model.load().await?, progress_bar());
        for (fact, done) in facts.iter().zip(0..).filter(|(fact, _)| !overruled.contains(fact.id()))
        {
            show(&bar, "Checking", done, facts.len() as u64);
            let problem = engine.check_fact(&facts, fact.id()).await;
            if let Some(problem) = problem.map_err(|error| model.name_in(error))? {
                count += 1;
                bar.suspend(|| report(&problem))?;
            }
        }
        bar.finish_and_clear();
    } else {
        eprintln!("Give --model to check that each fact fires, too.");
    }
    if count > 0 {
        let total = facts.len();
        return Err(
            ErrorCode::InvalidFact.because(format_args!("{count} of {total} facts have a problem"))
        );
    }
    eprintln!("No problems in {} facts.", facts.len());
    Ok(())
}
