//! The GPT-2 family's forward pass: learned positions, layer norms and biased layers.

use serde::Deserialize;

use super::anatomy::{Anatomy, Layer};
use super::blueprint::{Blueprint, Part};
use super::config::{Sizes, check_choice};
use crate::batch::{MAX_ROWS, MAX_SCORED_ROWS};
use crate::error::{Result, bail};
use crate::kv::KvFormat;
use crate::program::{Activation, Finish, Linear, Lookup, Op, Program};

#[derive(Deserialize)]
pub struct Gpt2 {
    vocab_size: usize,
    n_embd: usize,
    n_inner: Option<usize>,
    n_layer: usize,
    n_head: usize,
    n_positions: usize,
    layer_norm_epsilon: f32,
    activation_function: Option<String>,
    scale_attn_weights: Option<bool>,
    #[serde(default)]
    scale_attn_by_inverse_layer_idx: bool,
    tie_word_embeddings: Option<bool>,
}

impl Gpt2 {
    pub fn blueprint(&self, kv_format: KvFormat) -> Result<(Blueprint, Anatomy)> {
        let Self { vocab_size: vocabulary, n_embd: width, layer_norm_epsilon: epsilon, .. } = *self;
        let entries = self.n_inner.unwrap_or(width.saturating_mul(4));
        let sizes = Sizes {
            vocab_size: vocabulary,
            hidden_size: width,
            intermediate_size: entries,
            num_hidden_layers: self.n_layer,
            num_attention_heads: self.n_head,
            num_key_value_heads: None,
            head_dim: None,
            max_position_embeddings: Some(self.n_positions),
        };
        sizes.check()?;
        check_choice("activation", self.activation_function.as_deref(), "gelu_new")?;
        if self.scale_attn_weights == Some(false) || self.scale_attn_by_inverse_layer_idx {
            bail!(UnsupportedModel, "attention scores can be scaled only by the head's size");
        }

        let mut program = Program::unrotated(sizes.attention(kv_format), sizes.positions());
        let [residual, normed, queries, attended, fired] =
            [width, width, 3 * width, width, entries].map(|it| program.add_buffer(MAX_ROWS, it));
        let logits = program.add_buffer(MAX_SCORED_ROWS, vocabulary);
        let mut model = Blueprint::new(program, format!("gpt2 {epsilon}"));
        model.optional_prefix = "transformer.";

        let words = model.embedding("wte", vocabulary, width);
        let positions = model.embedding("wpe", sizes.positions(), width);
        let embed = [(words, Lookup::Token), (positions, Lookup::Position)]
            .map(|(table, by)| Op::Embed { table, by, output: residual });
        let norm = |model: &mut Blueprint, module| {
            model.layer_norm(module, [residual, normed], width, epsilon)
        };
        let layers = (0..self.n_layer).map(|layer| {
            let name = |module: &str| format!("h.{layer}.{module}");
            let [first_norm, second_norm] =
                ["ln_1", "ln_2"].map(|module| Op::LayerNorm(norm(&mut model, name(module))));
            let mut linear = |module, (input, columns), (output, rows), finish| {
                let part = Part { is_transposed: true, ..Part::whole(name(module), rows) };
                let (weights, bias) = model.projection(rows, columns, true, &[part]);
                Op::Linear(Linear { input, norm: None, weights, bias, finish, output })
            };
            let gelu = Finish::Activate(Activation::GeluTanh);
            Layer {
                attention: vec![
                    first_norm,
                    linear(
                        "attn.c_attn",
                        (normed, width),
                        (queries, 3 * width),
                        Finish::Qkv { layer },
                    ),
                    Op::Attend { layer, queries, output: attended },
                    linear("attn.c_proj", (attended, width), (residual, width), Finish::Add),
                    second_norm,
                ],
                is_plugged: false,
                feed_forward: vec![
                    linear("mlp.c_fc", (normed, width), (fired, entries), gelu),
                    linear("mlp.c_proj", (fired, entries), (residual, width), Finish::Add),
                ],
            }
        });
        let layers = layers.collect();
        let final_norm = norm(&mut model, "ln_f".to_owned());
        let unembedding = match self.tie_word_embeddings {
            Some(false) => model.embedding("lm_head", vocabulary, width),
            _ => words,
        };
        let head = vec![
            Op::LayerNorm(final_norm),
            Op::Linear(Linear::plain(normed, unembedding, logits)),
            Op::Pick { logits, vocabulary },
        ];
        let anatomy = Anatomy {
            width,
            entries,
            vocabulary,
            learns_positions: true,
            residual,
            logits,
            unembedding,
            final_gain: final_norm.gain,
            embed: embed.into(),
            layers,
            head,
        };
        model.program.ops = anatomy.ops();
        Ok((model, anatomy))
    }
}
