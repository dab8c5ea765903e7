//! The BERT family's forward pass, for sentence embeddings.

use serde::Deserialize;

use super::blueprint::{Blueprint, Part, Placement};
use super::config::{Sizes, check_choice, family, parse};
use crate::batch::MAX_ROWS;
use crate::error::Result;
use crate::kv::KvFormat;
use crate::program::{Activation, BufferId, Finish, Linear, Lookup, Op, Program};

#[derive(Deserialize)]
pub struct Bert {
    #[serde(flatten)]
    pub sizes: Sizes,
    hidden_act: Option<String>,
    position_embedding_type: Option<String>,
    type_vocab_size: usize,
    layer_norm_eps: f32,
}

impl Bert {
    /// Added to each span's shift, this shows a row all of its text, before it and after.
    pub const SHIFT: u32 = MAX_ROWS as u32;

    pub fn new(config: &serde_json::Value) -> Result<Self> {
        check_choice("architecture", Some(family(config)), "bert")?;
        let config: Self = parse(config)?;
        config.sizes.check()?;
        check_choice("activation", config.hidden_act.as_deref(), "gelu")?;
        check_choice("position embedding", config.position_embedding_type.as_deref(), "absolute")?;
        Ok(config)
    }

    /// Also returns the buffer that ends up holding each token's state.
    pub fn blueprint(&self) -> (Blueprint, BufferId) {
        let shape = self.sizes.attention(KvFormat::F16);
        let Sizes { hidden_size: width, intermediate_size: inner, vocab_size, .. } = self.sizes;
        let mut program = Program::unrotated(shape, MAX_ROWS + 1);
        let [states, queries, attended, activated] =
            [width, 3 * width, width, inner].map(|width| program.add_buffer(MAX_ROWS, width));

        let mut model = Blueprint::new(program, format!("bert {}", self.layer_norm_eps));
        let norm = |model: &mut Blueprint, module: String| {
            Op::LayerNorm(model.layer_norm(module, [states; 2], width, self.layer_norm_eps))
        };
        let linear = |model: &mut Blueprint, input, columns, parts: &[Part], finish, output| {
            let rows = parts.iter().map(|part| part.rows).sum();
            let (weights, bias) = model.projection(rows, columns, true, parts);
            Op::Linear(Linear { input, norm: None, weights, bias, finish, output })
        };

        let mut ops = Vec::new();
        for (name, rows, by) in [
            ("word", vocab_size, Lookup::Token),
            ("position", self.sizes.positions(), Lookup::Position),
            ("token_type", self.type_vocab_size.clamp(1, 1024), Lookup::First),
        ] {
            let table = model.embedding(&format!("embeddings.{name}_embeddings"), rows, width);
            ops.push(Op::Embed { table, by, output: states });
        }
        ops.push(norm(&mut model, "embeddings.LayerNorm".to_owned()));
        for layer in 0..shape.layers {
            let name = |module: &str| format!("encoder.layer.{layer}.{module}");
            let whole = |module, rows| [Part::whole(name(module), rows)];
            let qkv =
                [("query", 0), ("key", width), ("value", 2 * width)].map(|(module, first)| {
                    Part::placed(
                        name(&format!("attention.self.{module}")),
                        width,
                        Placement::From(first),
                    )
                });
            let model = &mut model;
            ops.extend([
                linear(model, states, width, &qkv, Finish::Qkv { layer }, queries),
                Op::Attend { layer, queries, output: attended },
                linear(
                    model,
                    attended,
                    width,
                    &whole("attention.output.dense", width),
                    Finish::Add,
                    states,
                ),
                norm(model, name("attention.output.LayerNorm")),
                linear(
                    model,
                    states,
                    width,
                    &whole("intermediate.dense", inner),
                    Finish::Activate(Activation::Gelu),
                    activated,
                ),
                linear(model, activated, inner, &whole("output.dense", width), Finish::Add, states),
                norm(model, name("output.LayerNorm")),
            ]);
        }
        model.program.ops = ops;
        (model, states)
    }
}
