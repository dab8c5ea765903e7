//! The Llama family's forward pass: five fused ops a layer. Qwen2 adds biases to the queries, keys
//! and values, and Qwen3 a norm for each head of the first two.

use serde::Deserialize;

use super::anatomy::{Anatomy, Layer};
use super::blueprint::{Blueprint, Part, Placement, Rotary};
use super::config::{Sizes, check_choice};
use super::rope::Rope;
use crate::batch::{MAX_ROWS, MAX_SCORED_ROWS};
use crate::error::{Result, bail};
use crate::kv::KvFormat;
use crate::program::{Finish, Linear, Lookup, NormHeads, Op, Program, RmsNorm};
use crate::quant::padded;

#[derive(Deserialize)]
pub struct Llama {
    #[serde(flatten)]
    sizes: Sizes,
    model_type: String,
    rms_norm_eps: Option<f32>,
    hidden_act: Option<String>,
    rope_theta: Option<f64>,
    rope_scaling: Option<Rope>,
    rope_parameters: Option<Rope>,
    #[serde(default)]
    attention_bias: bool,
    #[serde(default)]
    mlp_bias: bool,
    #[serde(default)]
    tie_word_embeddings: bool,
    #[serde(default)]
    use_sliding_window: bool,
}

impl Llama {
    pub fn blueprint(&self, kv_format: KvFormat) -> Result<(Blueprint, Anatomy)> {
        self.sizes.check()?;
        check_choice("activation", self.hidden_act.as_deref(), "silu")?;
        if self.use_sliding_window {
            bail!(UnsupportedModel, "a sliding window is not supported");
        }
        let shape = self.sizes.attention(kv_format);
        let Sizes { hidden_size: width, intermediate_size: inner, vocab_size: vocabulary, .. } =
            self.sizes;
        let (query_width, kv_width, head_size) =
            (shape.query_width(), shape.kv_width(), shape.head_size);
        let qkv_width = query_width + 2 * kv_width;

        let ropes = || self.rope_parameters.iter().chain(&self.rope_scaling);
        let theta = ropes().find_map(|rope| rope.rope_theta).or(self.rope_theta).unwrap_or(1e4);
        let unscaled = Rope::default();
        let rope = ropes().find(|rope| rope.is_scaled()).unwrap_or(&unscaled);
        let frequencies = rope.frequencies(theta, head_size)?;
        let epsilon = self.rms_norm_eps.unwrap_or(1e-6);
        let mut program = Program::new(shape, Vec::new());
        let residual = program.add_buffer(MAX_ROWS, width);
        let queries = program.add_buffer(MAX_ROWS, qkv_width);
        let attended = program.add_buffer(MAX_ROWS, query_width);
        let gated = program.add_buffer(MAX_ROWS, inner);
        let logits = program.add_buffer(MAX_SCORED_ROWS, vocabulary);

        // Rounded, as platforms' powers differ in their last bits.
        let rounded: Vec<f32> = frequencies.iter().map(|&it| it as f32).collect();
        let mut model = Blueprint::new(program, format!("llama {epsilon} {rounded:?}"));
        let factors = [Part::whole("rope_freqs".to_owned(), head_size / 2)];
        let factors = rope.has_factors().then(|| model.vector("weight", head_size / 2, &factors));
        model.rotary = Some(Rotary { frequencies, factors, positions: self.sizes.positions() });
        let norm = |model: &mut Blueprint, module: String| {
            let gain = model.vector("weight", width, &[Part::whole(module, width)]);
            RmsNorm { gain, width, epsilon }
        };
        let linear = |input, norm, (weights, bias), finish, output| {
            Op::Linear(Linear { input, norm, weights, bias, finish, output })
        };

        let table = model.embedding("model.embed_tokens", vocabulary, width);
        let mut layers = Vec::new();
        for layer in 0..shape.layers {
            let name = |module: &str| format!("model.layers.{layer}.{module}");
            let part = |module, rows, placement| Part::placed(name(module), rows, placement);
            let paired = |first| Placement::PairedFrom { first, head_size };
            let qkv = [
                part("self_attn.q_proj", query_width, paired(0)),
                part("self_attn.k_proj", kv_width, paired(query_width)),
                part("self_attn.v_proj", kv_width, Placement::From(query_width + kv_width)),
            ];
            let mix = [Part::whole(name("self_attn.o_proj"), width)];
            let gate_and_up = [
                part("mlp.gate_proj", inner, Placement::EveryOtherFrom(0)),
                part("mlp.up_proj", inner, Placement::EveryOtherFrom(1)),
            ];
            let down = [Part::whole(name("mlp.down_proj"), width)];

            let qkv = model.projection(
                qkv_width,
                width,
                self.attention_bias || self.model_type == "qwen2",
                &qkv,
            );
            let mix = model.projection(width, query_width, self.attention_bias, &mix);
            let gate_and_up =
                model.projection(2 * padded(inner), width, self.mlp_bias, &gate_and_up);
            let down = model.projection(width, inner, self.mlp_bias, &down);
            let attention_norm = norm(&mut model, name("input_layernorm"));
            let mlp_norm = norm(&mut model, name("post_attention_layernorm"));
            let mut attention = if self.model_type == "qwen3" {
                let gains = ["self_attn.q_norm", "self_attn.k_norm"].map(|module| {
                    model.vector("weight", head_size, &[part(module, head_size, paired(0))])
                });
                vec![
                    linear(residual, Some(attention_norm), qkv, Finish::Store, queries),
                    Op::NormHeads(NormHeads { layer, buffer: queries, gains, epsilon }),
                ]
            } else {
                vec![linear(residual, Some(attention_norm), qkv, Finish::Qkv { layer }, queries)]
            };
            attention.extend([
                Op::Attend { layer, queries, output: attended },
                linear(attended, None, mix, Finish::Add, residual),
            ]);
            layers.push(Layer {
                attention,
                is_plugged: false,
                feed_forward: vec![
                    linear(residual, Some(mlp_norm), gate_and_up, Finish::SwiGlu, gated),
                    linear(gated, None, down, Finish::Add, residual),
                ],
            });
        }
        let final_norm = norm(&mut model, "model.norm".to_owned());
        let unembedding = if self.tie_word_embeddings {
            table
        } else {
            model.embedding("lm_head", vocabulary, width)
        };
        let anatomy = Anatomy {
            width,
            entries: inner,
            vocabulary,
            learns_positions: false,
            residual,
            logits,
            unembedding,
            final_gain: final_norm.gain,
            embed: vec![Op::Embed { table, by: Lookup::Token, output: residual }],
            layers,
            head: vec![
                linear(residual, Some(final_norm), (unembedding, None), Finish::Store, logits),
                Op::Pick { logits, vocabulary },
            ],
        };
        model.program.ops = anatomy.ops();
        Ok((model, anatomy))
    }
}
