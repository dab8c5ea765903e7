//! The Llama forward pass in f64, with a dense mask and no cache.

use crate::tiny::{EMBEDDING, NORM_EPSILON, ROPE_THETA, TinyModel};

pub type Matrix = Vec<Vec<f64>>;

/// For each query and key: how many positions back the key lies, or `None` if it is hidden.
pub type Mask = Vec<Vec<Option<usize>>>;

pub struct Output {
    pub logits: Matrix,
    /// For each query and key: the attention probability, summed over layers and heads.
    pub attention: Matrix,
    /// For the last query, in each layer and head: the probability of each key.
    pub last_heads: Matrix,
}

pub fn forward(model: &TinyModel, tokens: &[u32], mask: &Mask) -> Output {
    let embed = |&token: &u32| widen(model.tensors[EMBEDDING].row(token as usize));
    let mut residual: Matrix = tokens.iter().map(embed).collect();
    let mut attention = vec![vec![0.0; tokens.len()]; tokens.len()];
    let mut last_heads = Vec::new();
    for layer in 0..model.shape.layers {
        let name = |part: &str| format!("model.layers.{layer}.{part}");
        let project = |part: &str, input: &Matrix| linear(model, &name(part), input);

        let normed = rms_norm(model, &name("input_layernorm"), &residual);
        let qkv = ["q", "k", "v"].map(|part| project(&format!("self_attn.{part}_proj"), &normed));
        let mixed = attend(model, &qkv, mask, &mut attention, &mut last_heads);
        residual = combine(&residual, &project("self_attn.o_proj", &mixed), |a, b| a + b);

        let normed = rms_norm(model, &name("post_attention_layernorm"), &residual);
        let (gate, up) = (project("mlp.gate_proj", &normed), project("mlp.up_proj", &normed));
        let gated = combine(&gate, &up, |gate, up| gate / (1.0 + (-gate).exp()) * up);
        residual = combine(&residual, &project("mlp.down_proj", &gated), |a, b| a + b);
    }
    let normed = rms_norm(model, "model.norm", &residual);
    let logits = linear(model, model.unembedding().trim_end_matches(".weight"), &normed);
    Output { logits, attention, last_heads }
}

pub fn softmax(scores: &[f64]) -> Vec<f64> {
    let highest = scores.iter().copied().fold(f64::MIN, f64::max);
    let weights: Vec<f64> = scores.iter().map(|score| (score - highest).exp()).collect();
    let total: f64 = weights.iter().sum();
    weights.iter().map(|weight| weight / total).collect()
}

fn attend(
    model: &TinyModel,
    qkv: &[Matrix; 3],
    mask: &Mask,
    attention: &mut Matrix,
    last_heads: &mut Matrix,
) -> Matrix {
    let [queries, keys, values] = qkv;
    let (heads, size) = (model.shape.heads, model.shape.head_dim);
    let farthest = mask.iter().flatten().flatten().copied().max().unwrap();
    let rotations: Vec<_> = (0..=farthest).map(|distance| rotation(distance, size)).collect();
    let mut mixed = vec![vec![0.0; heads * size]; mask.len()];
    for (row, distances) in mask.iter().enumerate() {
        let visible: Vec<(usize, usize)> =
            (0..mask.len()).filter_map(|column| Some((column, distances[column]?))).collect();
        for head in 0..heads {
            let query = &queries[row][head * size..][..size];
            let kv_start = head / (heads / model.shape.kv_heads) * size;
            let score = |&(column, distance): &(usize, usize)| {
                rotated_dot(query, &keys[column][kv_start..][..size], &rotations[distance])
                    / (size as f64).sqrt()
            };
            let scores: Vec<f64> = visible.iter().map(score).collect();
            let mut own = vec![0.0; mask.len()];
            for (&(column, _), probability) in visible.iter().zip(softmax(&scores)) {
                own[column] = probability;
                attention[row][column] += probability;
                let output = &mut mixed[row][head * size..][..size];
                for (sum, value) in output.iter_mut().zip(&values[column][kv_start..]) {
                    *sum += probability * value;
                }
            }
            last_heads.extend((row + 1 == mask.len()).then_some(own));
        }
    }
    mixed
}

/// The sine and cosine for each pair of a head's dimensions.
fn rotation(distance: usize, size: usize) -> Vec<(f64, f64)> {
    let frequency = |pair: usize| ROPE_THETA.powf(-2.0 * pair as f64 / size as f64);
    (0..size / 2).map(|pair| (distance as f64 * frequency(pair)).sin_cos()).collect()
}

/// Turning the query by the distance equals turning query and key by their own positions.
fn rotated_dot(query: &[f64], key: &[f64], rotation: &[(f64, f64)]) -> f64 {
    let term = |(low, &(sin, cos)): (usize, &(f64, f64))| {
        let high = low + rotation.len();
        (query[low] * cos - query[high] * sin) * key[low]
            + (query[high] * cos + query[low] * sin) * key[high]
    };
    rotation.iter().enumerate().map(term).sum()
}

fn linear(model: &TinyModel, name: &str, input: &Matrix) -> Matrix {
    let weight = &model.tensors[&format!("{name}.weight")];
    let bias = model.tensors.get(&format!("{name}.bias"));
    let unit = |row: &[f64], unit: usize| {
        let products = row.iter().zip(weight.row(unit)).map(|(x, &w)| x * f64::from(w));
        products.sum::<f64>() + bias.map_or(0.0, |bias| bias.values[unit].into())
    };
    input.iter().map(|row| (0..weight.shape[0]).map(|at| unit(row, at)).collect()).collect()
}

fn rms_norm(model: &TinyModel, name: &str, input: &Matrix) -> Matrix {
    let weight = widen(&model.tensors[&format!("{name}.weight")].values);
    let normalise = |row: &Vec<f64>| {
        let mean_square = row.iter().map(|x| x * x).sum::<f64>() / row.len() as f64;
        row.iter().zip(&weight).map(|(x, w)| x * w / (mean_square + NORM_EPSILON).sqrt()).collect()
    };
    input.iter().map(normalise).collect()
}

fn combine(left: &Matrix, right: &Matrix, operation: fn(f64, f64) -> f64) -> Matrix {
    let rows = left.iter().zip(right);
    rows.map(|(a, b)| a.iter().zip(b).map(|(&a, &b)| operation(a, b)).collect()).collect()
}

fn widen(values: &[f32]) -> Vec<f64> {
    values.iter().copied().map(f64::from).collect()
}
