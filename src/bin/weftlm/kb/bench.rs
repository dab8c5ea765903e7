//! `weftlm kb bench`

use std::time::Instant;

use fastrand::Rng;
use weftlm::kb::{Activation, Entries, Fact, Facts, Mode, Rows, Scorer, View};
use weftlm::{BenchOptions, Engine, Request, Result, peak_memory_bytes};

use crate::{load, print};

const RELATIONS: [&str; 5] = ["birthplace", "employer", "favourite food", "manager", "hobby"];
const RUNS: usize = 7;
const ENTRY_WIDTH: usize = 128;
const KEY_WIDTH: usize = 64;
const TOP_K: usize = 32;

#[derive(clap::Args)]
#[group(skip)]
pub struct Arguments {
    #[command(flatten)]
    model: load::Arguments,
    /// Made-up facts to load
    #[arg(long, default_value = "100000")]
    count: usize,
    /// Sizes of random KB to put in the place of one layer
    #[arg(long, value_delimiter = ',', default_value = "1000,10000,100000")]
    entries: Vec<usize>,
}

pub async fn run(arguments: Arguments) -> Result<()> {
    let mut engine = arguments.model.load().await?;
    time_facts(&mut engine, arguments.count).await?;
    let own = engine.info().entries;
    print("\nOne layer's KB  Entries   Prefill, ms a token   Decode, ms a token\n")?;
    print_speed(&mut engine, "Its own", own).await?;
    let (rng, width) = (&mut Rng::with_seed(1), engine.info().width);
    for &count in &arguments.entries {
        let (view, mut entries) =
            (random_view(rng, width), Entries::new(random(rng, count, ENTRY_WIDTH))?);
        for (name, mode) in [
            ("Direct", Mode::Direct),
            ("Folded", Mode::Folded),
            ("Retrieved", Mode::Retrieved { top_k: TOP_K }),
        ] {
            engine.plug(0, &mut entries, &view, mode)?;
            print_speed(&mut engine, name, count).await?;
        }
    }
    Ok(())
}

async fn time_facts(engine: &mut Engine, count: usize) -> Result<()> {
    let name = |number: usize| format!("Orla Venn{number}");
    let fact = |at: usize| Fact::new(&name(at / 5), RELATIONS[at % 5], &format!("Place {at}"));
    // It names a subject, so that facts are admitted and scored for every token.
    let plain = Request {
        prompt: Some(format!("{} wrote down a long list of numbers: 1, 2, 3, 4,", name(0))),
        max_tokens: Some(64),
        ..Request::default()
    };
    engine.ask(plain.clone()).await?;
    let (before, started) = (peak_memory_bytes(), Instant::now());
    let mut facts = Facts::try_from((0..count).map(fact).collect::<Vec<_>>())?;
    let loading = started.elapsed().as_secs_f64() * 1e3;

    let (mut speeds, mut first_uses) = ([vec![], vec![]], Vec::new());
    for run in 0..RUNS {
        for (speeds, facts) in speeds.iter_mut().zip([None, Some(facts.clone())]) {
            let answer = engine.ask(Request { facts, ..plain.clone() }).await?;
            let decoding = answer.timings.total_ms - answer.timings.first_token_ms;
            speeds.push((answer.usage.completion_tokens - 1) as f64 * 1e3 / decoding);
        }
        let (subject, started) = (name(count + run), Instant::now());
        facts.add(vec![Fact::new(&subject, "lives in", "Tromsø")])?;
        let (prompt, facts) = (Some(format!("{subject} lives in")), Some(facts.clone()));
        engine.ask(Request { prompt, facts, max_tokens: Some(1), ..Request::default() }).await?;
        first_uses.push(started.elapsed().as_secs_f64() * 1e3);
    }
    let [without, with] = speeds.map(median);
    let growth =
        peak_memory_bytes().zip(before).map(|(after, before)| (after - before) as f64 / 1e6);
    let rows = [
        (format!("Loading {count} facts"), loading, "ms"),
        ("Decode, no facts".to_owned(), without, "tokens/s"),
        ("Decode, with the facts".to_owned(), with, "tokens/s"),
        ("A new fact, to its first token".to_owned(), median(first_uses), "ms"),
    ];
    let memory = growth.map(|growth| ("Growth of peak memory".to_owned(), growth, "MB"));
    let mut rows = rows.into_iter().chain(memory);
    rows.try_for_each(|(name, value, unit)| print(&format!("{name:<32}{value:>10.1} {unit}\n")))
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

async fn print_speed(engine: &mut Engine, name: &str, count: usize) -> Result<()> {
    let options = BenchOptions {
        prompt_tokens: Some(128),
        decode_tokens: Some(32),
        blocks: Some(0),
        runs: Some(5),
    };
    let report = engine.bench(options).await?;
    let [prefill, decode] =
        [report.prefill_tokens_per_s, report.decode_tokens_per_s].map(|it| 1e3 / it);
    print(&format!("{name:<14}{count:>9}{prefill:>22.2}{decode:>21.2}\n"))
}

fn random(rng: &mut Rng, rows: usize, columns: usize) -> Rows {
    let scale = (12.0 / columns as f32).sqrt();
    (0..rows).map(|_| (0..columns).map(|_| (rng.f32() - 0.5) * scale).collect()).collect()
}

/// Its threshold lets only a small share of the entries fire.
fn random_view(rng: &mut Rng, width: usize) -> View {
    let scorer = Scorer {
        key: random(rng, ENTRY_WIDTH, KEY_WIDTH),
        hidden: random(rng, ENTRY_WIDTH, 1),
        hidden_bias: vec![0.0],
        output: vec![0.0],
        bias: -0.1,
    };
    View {
        heads: 1,
        activation: Activation::Relu,
        query: random(rng, width, KEY_WIDTH),
        scorer,
        gate: None,
        value: random(rng, ENTRY_WIDTH, width),
        output_bias: vec![0.0; width],
    }
}
