//! A GGUF file's settings and tensor names, as a Hugging Face folder would have them.

use serde_json::{Value, json};

use super::vocabulary::tokenizer;
use crate::error::{Result, bail};
use crate::format::reader::StoredTensor;
use crate::format::source::Description;

/// Llama 3's scaling comes as this tensor of divisors, one for each frequency.
const FREQUENCY_FACTORS: &str = "rope_freqs.weight";
const MODULES: [(&str, &str); 14] = [
    ("token_embd", "model.embed_tokens"),
    ("output_norm", "model.norm"),
    ("output", "lm_head"),
    ("attn_norm", "input_layernorm"),
    ("attn_q", "self_attn.q_proj"),
    ("attn_k", "self_attn.k_proj"),
    ("attn_v", "self_attn.v_proj"),
    ("attn_q_norm", "self_attn.q_norm"),
    ("attn_k_norm", "self_attn.k_norm"),
    ("attn_output", "self_attn.o_proj"),
    ("ffn_norm", "post_attention_layernorm"),
    ("ffn_gate", "mlp.gate_proj"),
    ("ffn_up", "mlp.up_proj"),
    ("ffn_down", "mlp.down_proj"),
];

pub fn describe(metadata: &Value, tensors: &mut [StoredTensor]) -> Result<Description> {
    let family = metadata["general.architecture"].as_str().unwrap_or_default();
    let setting = |name: &str| &metadata[format!("{family}.{name}")];
    if !matches!(family, "llama" | "qwen2" | "qwen3") {
        bail!(
            UnsupportedModel,
            "the architecture {family:?} is not supported in GGUF; only llama, qwen2 and qwen3 are"
        );
    }
    if metadata["split.count"].as_u64().is_some_and(|count| count > 1) {
        bail!(
            UnsupportedModel,
            "the GGUF file is one part of several; merge them with llama-gguf-split"
        );
    }
    if setting("expert_count").as_u64().is_some_and(|count| count > 1) {
        bail!(UnsupportedModel, "a mixture of experts is not supported");
    }
    let find = |name: &str| tensors.iter().find(|tensor| tensor.name == name);
    let scaling = match setting("rope.scaling.type").as_str() {
        None | Some("none") if find(FREQUENCY_FACTORS).is_some() => "factors",
        None | Some("none") => "default",
        Some(other) => other,
    };
    let id = |role: &str| &metadata[format!("tokenizer.ggml.{role}_token_id")];
    let config = json!({
        "model_type": family,
        "vocab_size": find("token_embd.weight").and_then(|tensor| tensor.shape.first()),
        "hidden_size": setting("embedding_length"),
        "intermediate_size": setting("feed_forward_length"),
        "num_hidden_layers": setting("block_count"),
        "num_attention_heads": setting("attention.head_count"),
        "num_key_value_heads": setting("attention.head_count_kv"),
        "head_dim": setting("attention.key_length"),
        "max_position_embeddings": setting("context_length"),
        "rms_norm_eps": setting("attention.layer_norm_rms_epsilon"),
        "rope_theta": setting("rope.freq_base"),
        "rope_scaling": { "rope_type": scaling },
        "attention_bias": find("blk.0.attn_output.bias").is_some(),
        "mlp_bias": find("blk.0.ffn_down.bias").is_some(),
        "tie_word_embeddings": find("output.weight").is_none(),
        "eos_token_id": [id("eos"), id("eot")],
    });
    let token = |role| id(role).as_u64().map(|id| &metadata["tokenizer.ggml.tokens"][id as usize]);
    let tokenizer_config = json!({
        "bos_token": token("bos"),
        "eos_token": token("eos"),
        "chat_template": metadata["tokenizer.chat_template"],
    });
    tensors.iter_mut().for_each(|tensor| rename(tensor, family));
    Ok(Description {
        config,
        tokenizer: Some(tokenizer(metadata)?),
        tokenizer_config,
        ..Description::default()
    })
}

fn rename(tensor: &mut StoredTensor, family: &str) {
    let (layer, module, parameter) = match tensor.name.split('.').collect::<Vec<_>>()[..] {
        ["blk", layer, module, parameter] => (format!("model.layers.{layer}."), module, parameter),
        [module, parameter] => (String::new(), module, parameter),
        _ => return,
    };
    tensor.is_paired = family == "llama" && matches!(module, "attn_q" | "attn_k");
    if let Some((_, module)) = MODULES.iter().find(|(own, _)| *own == module) {
        tensor.name = format!("{layer}{module}.{parameter}");
    }
}
