use fastrand::Rng;
use pollster::block_on;

use crate::backend::{Device, Loader};
use crate::batch::{Batch, MAX_ROWS, PageId, Pass};
use crate::error::Result;
use crate::kb::{Activation, Entries, Mode, Rows, Scorer, Site, View};
use crate::program::{AttentionShape, Lookup, Op, Program};
use crate::quant::{Matrix, padded};

const WIDTH: usize = 42;
const ENTRY_WIDTH: usize = 12;
const KEY_WIDTH: usize = 18;
const TOKENS: usize = 37;
const DEVICES: [Device; 2] = [Device::Cpu, Device::Gpu];

fn random(rng: &mut Rng, rows: usize, columns: usize) -> Rows {
    (0..rows).map(|_| (0..columns).map(|_| rng.f32() - 0.5).collect()).collect()
}

fn random_scorer(rng: &mut Rng) -> Scorer {
    Scorer {
        key: random(rng, ENTRY_WIDTH, KEY_WIDTH),
        hidden: random(rng, ENTRY_WIDTH, 7),
        hidden_bias: random(rng, 1, 7).remove(0),
        output: random(rng, 1, 7).remove(0),
        bias: -0.05,
    }
}

fn random_view(rng: &mut Rng, heads: usize, activation: Activation) -> View {
    View {
        heads,
        activation,
        query: random(rng, WIDTH, KEY_WIDTH),
        scorer: random_scorer(rng),
        gate: (activation == Activation::Silu).then(|| random_scorer(rng)),
        value: random(rng, ENTRY_WIDTH, WIDTH),
        output_bias: random(rng, 1, WIDTH).remove(0),
    }
}

fn times(input: &[f32], weights: &Rows, column: usize) -> f64 {
    (0..input.len()).map(|row| f64::from(input[row]) * f64::from(weights[row][column])).sum()
}

/// One head's weights, term by term.
fn weights(view: &View, entries: &Rows, hidden: &[f32], head: usize, top_k: usize) -> Vec<f64> {
    let size = KEY_WIDTH / view.heads;
    let score = |scorer: &Scorer, entry: &Vec<f32>| {
        let columns = head * size..(head + 1) * size;
        let product: f64 =
            columns.map(|at| times(hidden, &view.query, at) * times(entry, &scorer.key, at)).sum();
        let unit = |at: usize| {
            (times(entry, &scorer.hidden, at) + f64::from(scorer.hidden_bias[at])).max(0.0)
        };
        let threshold: f64 = (0..7).map(|at| unit(at) * f64::from(scorer.output[at])).sum();
        product / (size as f64).sqrt() + threshold + f64::from(scorer.bias)
    };
    let pointwise = |entry| {
        let x = score(&view.scorer, entry);
        match view.activation {
            Activation::Relu => x.max(0.0),
            Activation::LeakyRelu => x.max(x / 100.0),
            Activation::GeluTanh => {
                0.5 * x
                    * (1.0
                        + ((2.0 / std::f64::consts::PI).sqrt() * (x + 0.044715 * x.powi(3))).tanh())
            }
            Activation::Silu => {
                let gate = score(view.gate.as_ref().unwrap(), entry);
                x * gate / (1.0 + (-gate).exp())
            }
            _ => x,
        }
    };
    let values: Vec<f64> = entries.iter().map(pointwise).collect();
    let strength = |value: f64| if view.activation.is_pointwise() { value.abs() } else { value };
    let mut sorted: Vec<f64> = values.iter().copied().map(strength).collect();
    sorted.sort_by(|a, b| b.total_cmp(a));
    sorted.truncate(top_k);
    let level = |count: usize| (sorted[..count].iter().sum::<f64>() - 1.0) / count as f64;
    let support = (1..=sorted.len()).rfind(|&count| sorted[count - 1] > level(count)).unwrap();
    let weight = |&value: &f64| match view.activation {
        _ if strength(value) < sorted[sorted.len() - 1] => 0.0,
        Activation::Softmax => value.exp() / sorted.iter().map(|it| it.exp()).sum::<f64>(),
        Activation::Sparsemax => (value - level(support)).max(0.0),
        _ => value,
    };
    values.iter().map(weight).collect()
}

/// The layers one after another, and the most entries that any head fired.
fn formula(views: &[View], entries: &Rows, hidden: &[f32], top_k: usize) -> (Vec<f32>, usize) {
    let (mut hidden, mut most) = (hidden.to_vec(), 0);
    for view in views {
        let heads: Vec<_> =
            (0..view.heads).map(|head| weights(view, entries, &hidden, head, top_k)).collect();
        most = heads
            .iter()
            .map(|it| it.iter().filter(|&&weight| weight != 0.0).count())
            .fold(most, usize::max);
        for at in 0..WIDTH {
            let terms = heads[at / (WIDTH / view.heads)].iter().zip(entries);
            let sum: f64 =
                terms.map(|(weight, entry)| weight * times(entry, &view.value, at)).sum();
            hidden[at] += sum as f32 + view.output_bias[at];
        }
    }
    (hidden, most)
}

/// Each state as a row of one batch, and then the first again, decoded.
fn run(
    mut loader: Loader,
    views: &[View],
    entries: &Rows,
    mode: Mode,
    states: &Rows,
) -> Result<Rows> {
    let shape = AttentionShape {
        layers: 1,
        heads: 1,
        kv_heads: 1,
        head_size: 16,
        kv_format: Default::default(),
    };
    let mut program = Program::new(shape, Vec::new());
    let (hidden, table) = (program.add_buffer(MAX_ROWS, WIDTH), program.add_matrix());
    loader.add(table, Matrix::from_fn(states.len(), WIDTH, |row, column| states[row][column])?);
    program.ops.push(Op::Embed { table, by: Lookup::Token, output: hidden });
    let (backend, mut entries) =
        (&mut block_on(loader.finish(program.clone()))?, Entries::new(entries.clone())?);
    for view in views {
        let site = Site {
            program: &mut program,
            backend,
            input: hidden,
            norm: None,
            residual: hidden,
            width: WIDTH,
        };
        let ops = site.emit(view, &mut entries, mode)?;
        program.ops.extend(ops);
    }
    backend.set_program(program);
    let mut results = Vec::new();
    for (pass, count) in [(Pass::Encode, states.len()), (Pass::Decode, 1)] {
        let mut batch = Batch::new(pass);
        batch.push(&Vec::from_iter(0..count as u32), 0, &[PageId(0); 3], &[]);
        block_on(backend.run(&batch))?;
        let rows = block_on(backend.read(hidden))?;
        results.extend(rows.chunks(padded(WIDTH)).take(count).map(|row| row[..WIDTH].to_vec()));
    }
    Ok(results)
}

fn open(device: Device) -> Loader {
    block_on(Loader::open(device, None)).unwrap().0
}

#[track_caller]
fn assert_formula(loader: Loader, views: &[View], entries: &Rows, mode: Mode, top_k: usize) {
    let states = random(&mut Rng::with_seed(2), TOKENS, WIDTH);
    let results = run(loader, views, entries, mode, &states).unwrap();
    for (found, state) in results.iter().zip(states.iter().cycle()) {
        for (found, expected) in found.iter().zip(formula(views, entries, state, top_k).0) {
            let (heads, activation) = (views[0].heads, views[0].activation);
            assert!(
                (found - expected).abs() < 2e-5,
                "{mode:?}, {heads} x {activation:?}: {found}, not {expected}"
            );
        }
    }
}

#[test]
fn every_mode_matches_the_formula_on_both_backends() {
    use Activation::*;
    let rng = &mut Rng::with_seed(7);
    for (heads, activation, count) in [
        (1, Relu, 150),
        (3, Relu, 1),
        (2, LeakyRelu, 33),
        (2, Softmax, 150),
        (3, Sparsemax, 1100),
        (1, GeluTanh, 33),
        (2, Silu, 33),
    ] {
        let (views, entries) =
            ([random_view(rng, heads, activation)], random(rng, count, ENTRY_WIDTH));
        for device in DEVICES {
            assert_formula(open(device), &views, &entries, Mode::Direct, count);
            assert_formula(open(device), &views, &entries, Mode::Folded, count);
            for top_k in [1, 5] {
                assert_formula(open(device), &views, &entries, Mode::Retrieved { top_k }, top_k);
            }
        }
    }
}

#[test]
fn retrieval_loses_nothing_when_it_covers_what_fires_in_layers_that_share_entries() {
    let rng = &mut Rng::with_seed(3);
    for activation in [Activation::Relu, Activation::Sparsemax] {
        let mut views = [2, 1].map(|heads| random_view(rng, heads, activation));
        views.iter_mut().for_each(|view| view.scorer.bias = -0.3);
        let (entries, states) =
            (random(rng, 200, ENTRY_WIDTH), random(&mut Rng::with_seed(2), TOKENS, WIDTH));
        let top_k =
            states.iter().map(|state| formula(&views, &entries, state, 200).1).max().unwrap();
        assert!((3..150).contains(&top_k), "the thresholds must matter, but {top_k} fired");
        for device in DEVICES {
            for mode in [Mode::Direct, Mode::Folded, Mode::Retrieved { top_k }] {
                assert_formula(open(device), &views, &entries, mode, 200);
            }
        }
    }
}

#[test]
fn entries_may_span_several_bindings() {
    let rng = &mut Rng::with_seed(4);
    let (views, entries) = ([random_view(rng, 2, Activation::Relu)], random(rng, 150, ENTRY_WIDTH));
    for mode in [Mode::Direct, Mode::Retrieved { top_k: 150 }] {
        let Loader::Gpu(mut uploads) = open(Device::Gpu) else { unreachable!() };
        uploads.shard_bytes = 32 * 64 * size_of::<f32>();
        assert_formula(Loader::Gpu(uploads), &views, &entries, mode, 150);
    }
}

#[test]
fn a_view_of_the_wrong_shape_is_named() {
    let rng = &mut Rng::with_seed(1);
    let (view, entries) = (random_view(rng, 1, Activation::Relu), random(rng, 4, ENTRY_WIDTH));
    for (view, message) in [
        (
            View { value: random(rng, 3, WIDTH), ..view.clone() },
            "W_V must be 12 x 42, and not empty",
        ),
        (View { heads: 4, ..view.clone() }, "4 heads cannot share widths of 18 and 42"),
        (View { heads: 0, ..view }, "0 heads cannot share widths of 18 and 42"),
    ] {
        let error = run(open(Device::Cpu), &[view], &entries, Mode::Direct, &random(rng, 1, WIDTH));
        assert_eq!(error.unwrap_err().message, message);
    }
}
