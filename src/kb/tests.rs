use fastrand::Rng;
use pollster::block_on;

use super::*;
use crate::backend::Device;
use crate::batch::{Batch, PageId, Pass};
use crate::program::{AttentionShape, Lookup};

const WIDTH: usize = 40;
const ENTRY_WIDTH: usize = 12;
const KEY_WIDTH: usize = 9;
const TOKENS: usize = 37;

fn random(rng: &mut Rng, rows: usize, columns: usize) -> Rows {
    (0..rows).map(|_| (0..columns).map(|_| rng.f32() - 0.5).collect()).collect()
}

fn random_view(rng: &mut Rng) -> View {
    View {
        query: random(rng, WIDTH, KEY_WIDTH),
        key: random(rng, ENTRY_WIDTH, KEY_WIDTH),
        value: random(rng, ENTRY_WIDTH, WIDTH),
        threshold_hidden: random(rng, ENTRY_WIDTH, 7),
        threshold_hidden_bias: random(rng, 1, 7).remove(0),
        threshold_output: random(rng, 1, 7).remove(0),
        threshold_bias: -0.05,
        output_bias: random(rng, 1, WIDTH).remove(0),
    }
}

/// `h + relu(Q K^T / sqrt(d_k) + B1(E)) V + b2`, term by term, and how many entries fired.
fn formula(view: &View, entries: &Rows, hidden: &[f32]) -> (Vec<f64>, usize) {
    let times = |input: &[f32], weights: &Rows, column: usize| -> f64 {
        (0..input.len()).map(|row| f64::from(input[row]) * f64::from(weights[row][column])).sum()
    };
    let mut output: Vec<f64> =
        (0..WIDTH).map(|at| f64::from(hidden[at] + view.output_bias[at])).collect();
    let mut fired = 0;
    for entry in entries {
        let score: f64 = (0..KEY_WIDTH)
            .map(|at| times(hidden, &view.query, at) * times(entry, &view.key, at))
            .sum();
        let mut threshold = f64::from(view.threshold_bias);
        for (at, &weight) in view.threshold_output.iter().enumerate() {
            let unit = times(entry, &view.threshold_hidden, at)
                + f64::from(view.threshold_hidden_bias[at]);
            threshold += unit.max(0.0) * f64::from(weight);
        }
        let weight = (score / (KEY_WIDTH as f64).sqrt() + threshold).max(0.0);
        fired += usize::from(weight > 0.0);
        (0..WIDTH).for_each(|at| output[at] += weight * times(entry, &view.value, at));
    }
    (output, fired)
}

#[test]
fn the_folded_operator_matches_the_formula_on_both_backends() {
    let mut rng = Rng::with_seed(7);
    for (device, entry_count) in
        [(Device::Cpu, 150), (Device::Gpu, 150), (Device::Cpu, 1), (Device::Gpu, 33)]
    {
        let (view, states) = (random_view(&mut rng), random(&mut rng, TOKENS, WIDTH));
        let entries = random(&mut rng, entry_count, ENTRY_WIDTH);
        let (mut loader, _) = block_on(Loader::open(device, None)).unwrap();
        let shape = AttentionShape {
            layers: 1,
            heads: 1,
            kv_heads: 1,
            head_size: 16,
            kv_format: Default::default(),
        };
        let mut program = Program::new(shape, Vec::new());
        let hidden = program.add_buffer(MAX_ROWS, WIDTH);
        loader.add(MatrixId(0), matrix(TOKENS, WIDTH, |row, column| states[row][column]).unwrap());
        program.ops.push(Op::Embed { table: MatrixId(0), by: Lookup::Token, output: hidden });
        let folded = view.fold(&entries).unwrap();
        folded.emit(&mut program, &mut loader, hidden, [MatrixId(1), MatrixId(2)]).unwrap();
        let mut backend = block_on(loader.finish(program)).unwrap();

        let mut fired = 0;
        for (pass, tokens) in
            [(Pass::Encode, (0..TOKENS as u32).collect()), (Pass::Decode, vec![5])]
        {
            let mut batch = Batch::new(pass);
            batch.push(&tokens, 0, &[PageId(0); 3], &[]);
            block_on(backend.run(&batch)).unwrap();
            let results = block_on(backend.read(hidden)).unwrap();
            for (row, &token) in tokens.iter().enumerate() {
                let (expected, count) = formula(&view, &entries, &states[token as usize]);
                fired += count;
                for (expected, &found) in expected.iter().zip(&results[row * padded(WIDTH)..]) {
                    let error = (expected - f64::from(found)).abs();
                    assert!(error < 1e-5, "{device:?} {pass:?}: {found}, not {expected}");
                }
            }
        }
        assert!(0 < fired && fired < TOKENS * entry_count, "the thresholds must matter");
    }
}

#[test]
fn a_matrix_of_the_wrong_shape_is_named() {
    let mut rng = Rng::with_seed(1);
    let view = View { value: random(&mut rng, 3, WIDTH), ..random_view(&mut rng) };
    let error = view.fold(&random(&mut rng, 4, ENTRY_WIDTH)).err().unwrap();
    assert_eq!(error.message, "W_V must be 12 x 40, and not empty");
}
