//! The Llama family's forward pass: five fused ops a layer.

use super::blueprint::{Blueprint, Part, Placement};
use super::config::Config;
use crate::batch::{MAX_ROWS, MAX_SCORED_ROWS};
use crate::program::{Finish, Linear, Op, Program, RmsNorm};
use crate::quant::padded;

pub fn blueprint(config: &Config) -> Blueprint {
    let shape = config.attention();
    let (width, inner, vocabulary) =
        (config.hidden_size, config.intermediate_size, config.vocab_size);
    let (query_width, kv_width, head_size) =
        (shape.query_width(), shape.kv_width(), shape.head_size);
    let qkv_width = query_width + 2 * kv_width;

    let mut program = Program::new(shape, rotations(config));
    let residual = program.add_buffer(MAX_ROWS, width);
    let queries = program.add_buffer(MAX_ROWS, qkv_width);
    let attended = program.add_buffer(MAX_ROWS, query_width);
    let gated = program.add_buffer(MAX_ROWS, inner);
    let logits = program.add_buffer(MAX_SCORED_ROWS, vocabulary);

    let mut model = Blueprint::new(program);
    let norm = |model: &mut Blueprint, module: String| {
        let gain = model.vector("weight", width, &[Part::whole(module, width)]);
        Some(RmsNorm { gain, width, epsilon: config.norm_epsilon() })
    };
    let project = |model: &mut Blueprint, rows, columns, biased: bool, parts: &[Part]| {
        (model.matrix(rows, columns, parts), biased.then(|| model.vector("bias", rows, parts)))
    };
    let linear = |input, norm, (weights, bias), finish, output| {
        Op::Linear(Linear { input, norm, weights, bias, finish, output })
    };

    let table = model.embedding("model.embed_tokens", vocabulary, width);
    let mut ops = vec![Op::Embed { table, output: residual }];
    for layer in 0..shape.layers {
        let name = |module: &str| format!("model.layers.{layer}.{module}");
        let part = |module, rows, placement| Part { module: name(module), rows, placement };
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

        let qkv = project(&mut model, qkv_width, width, config.attention_bias, &qkv);
        let mix = project(&mut model, width, query_width, config.attention_bias, &mix);
        let gate_and_up =
            project(&mut model, 2 * padded(inner), width, config.mlp_bias, &gate_and_up);
        let down = project(&mut model, width, inner, config.mlp_bias, &down);
        let attention_norm = norm(&mut model, name("input_layernorm"));
        let mlp_norm = norm(&mut model, name("post_attention_layernorm"));
        ops.extend([
            linear(residual, attention_norm, qkv, Finish::Qkv { layer }, queries),
            Op::Attend { layer, queries, output: attended },
            linear(attended, None, mix, Finish::Add, residual),
            linear(residual, mlp_norm, gate_and_up, Finish::SwiGlu, gated),
            linear(gated, None, down, Finish::Add, residual),
        ]);
    }
    let final_norm = norm(&mut model, "model.norm".to_owned());
    let head = if config.tie_word_embeddings {
        table
    } else {
        model.embedding("lm_head", vocabulary, width)
    };
    ops.extend([
        linear(residual, final_norm, (head, None), Finish::Store, logits),
        Op::Pick { logits, vocabulary },
    ]);
    model.program.ops = ops;
    model
}

fn rotations(config: &Config) -> Vec<f32> {
    let pairs = config.attention().head_size / 2;
    let frequencies: Vec<f64> =
        (0..pairs).map(|pair| config.rope_theta().powf(-(pair as f64) / pairs as f64)).collect();
    let angles = (0..config.window())
        .flat_map(|position| frequencies.iter().map(move |frequency| position as f64 * frequency));
    angles.flat_map(|angle| [angle.cos() as f32, angle.sin() as f32]).collect()
}
