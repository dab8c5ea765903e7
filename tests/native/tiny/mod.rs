//! Seeded random Llama models, small enough for hundreds of requests.

mod files;
pub mod tokens;

use std::collections::BTreeMap;

pub use files::{Storage, edit_config};
use tokens::VOCABULARY;

pub const ROPE_THETA: f64 = 500.0;
pub const NORM_EPSILON: f64 = 1e-3;
pub const EMBEDDING: &str = "model.embed_tokens.weight";
const UNEMBEDDING: &str = "lm_head.weight";

#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub layers: usize,
    pub hidden: usize,
    pub intermediate: usize,
    pub heads: usize,
    pub kv_heads: usize,
    pub head_dim: usize,
    pub window: usize,
    pub attention_bias: bool,
    pub mlp_bias: bool,
    pub tied: bool,
}

impl Default for Shape {
    fn default() -> Self {
        Self {
            layers: 3,
            hidden: 72,
            intermediate: 107,
            heads: 4,
            kv_heads: 2,
            head_dim: 16,
            window: 4096,
            attention_bias: false,
            mlp_bias: false,
            tied: false,
        }
    }
}

#[derive(Clone)]
pub struct Tensor {
    pub shape: Vec<usize>,
    pub values: Vec<f32>,
}

impl Tensor {
    /// Uniform values that f16 and bf16 both hold exactly, so that storage changes nothing.
    fn random(shape: &[usize], mean: f32, deviation: f32, rng: &mut fastrand::Rng) -> Self {
        let draw = |_| {
            let value = mean + (2.0 * rng.f32() - 1.0) * 3f32.sqrt() * deviation;
            half::f16::from_f32(half::bf16::from_f32(value).to_f32()).to_f32()
        };
        Self { shape: shape.to_vec(), values: (0..shape.iter().product()).map(draw).collect() }
    }

    pub fn row(&self, row: usize) -> &[f32] {
        &self.values[row * self.shape[1]..][..self.shape[1]]
    }

    fn row_mut(&mut self, row: usize) -> &mut [f32] {
        &mut self.values[row * self.shape[1]..][..self.shape[1]]
    }
}

#[derive(Clone, Default)]
pub struct TinyModel {
    pub shape: Shape,
    pub tensors: BTreeMap<String, Tensor>,
}

impl TinyModel {
    pub fn standard() -> Self {
        Self::random(Shape::default())
    }

    /// Its likeliest tokens are always ASCII, so an answer's text gives back its tokens.
    pub fn random(shape: Shape) -> Self {
        let Shape { hidden, intermediate, attention_bias, mlp_bias, .. } = shape;
        let (queries, keys) = (shape.heads * shape.head_dim, shape.kv_heads * shape.head_dim);
        let mut rng = fastrand::Rng::with_seed(1);
        let mut tensors = BTreeMap::new();
        let mut add = |name: &str, shape: &[usize], mean: f32, deviation: f32| {
            tensors.insert(name.to_owned(), Tensor::random(shape, mean, deviation, &mut rng));
        };
        for layer in (0..shape.layers).map(|layer| format!("model.layers.{layer}")) {
            // Large queries and keys make attention sharp enough for positions to matter.
            for (name, rows, columns, gain, bias) in [
                ("self_attn.q_proj", queries, hidden, 1.4, attention_bias),
                ("self_attn.k_proj", keys, hidden, 1.4, attention_bias),
                ("self_attn.v_proj", keys, hidden, 1.0, attention_bias),
                ("self_attn.o_proj", hidden, queries, 1.0, attention_bias),
                ("mlp.gate_proj", intermediate, hidden, 1.0, mlp_bias),
                ("mlp.up_proj", intermediate, hidden, 1.0, mlp_bias),
                ("mlp.down_proj", hidden, intermediate, 1.0, mlp_bias),
            ] {
                let deviation = gain / (columns as f32).sqrt();
                add(&format!("{layer}.{name}.weight"), &[rows, columns], 0.0, deviation);
                if bias {
                    add(&format!("{layer}.{name}.bias"), &[rows], 0.0, 0.3);
                }
            }
            for norm in ["input_layernorm", "post_attention_layernorm"] {
                add(&format!("{layer}.{norm}.weight"), &[hidden], 1.0, 0.2);
            }
        }
        // Mixed signs keep a tied model from repeating its input for ever.
        add("model.norm.weight", &[hidden], 0.0, 2.0 / (hidden as f32).sqrt());
        add(EMBEDDING, &[VOCABULARY, hidden], 0.0, 1.0);
        if !shape.tied {
            add(UNEMBEDDING, &[VOCABULARY, hidden], 0.0, 1.0);
        }
        let mut model = Self { shape, tensors };
        let unembedding = model.tensor_mut(model.unembedding());
        for token in (0..VOCABULARY).filter(|&token| tokens::as_ascii(token).is_none()) {
            unembedding.row_mut(token).iter_mut().for_each(|value| *value /= 8.0);
        }
        model
    }

    /// A model that follows each token of `script` with the next. No token may come twice.
    pub fn reciting(script: &[u32]) -> Self {
        let mut model = Self::standard();
        for (name, tensor) in model.tensors.iter_mut().filter(|(name, _)| *name != EMBEDDING) {
            tensor.values.fill(if name.ends_with("norm.weight") { 1.0 } else { 0.0 });
        }
        for pair in script.windows(2) {
            let current = model.tensors[EMBEDDING].row(pair[0] as usize).to_vec();
            model.tensor_mut(UNEMBEDDING).row_mut(pair[1] as usize).copy_from_slice(&current);
        }
        model
    }

    pub fn unembedding(&self) -> &'static str {
        if self.shape.tied { EMBEDDING } else { UNEMBEDDING }
    }

    pub fn tensor_mut(&mut self, name: &str) -> &mut Tensor {
        self.tensors.get_mut(name).unwrap()
    }
}
