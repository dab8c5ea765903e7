//! Writes a tiny model as a Hugging Face checkpoint.

use std::fs;
use std::path::Path;

use half::{bf16, f16};
use safetensors::Dtype;
use safetensors::tensor::TensorView;
use serde_json::{Map, Value, json};
use tempfile::TempDir;

use super::{NORM_EPSILON, ROPE_THETA, Tensor, TinyModel, tokens};

#[derive(Clone, Copy, Debug)]
pub struct Storage {
    pub dtype: Dtype,
    pub shards: usize,
}

impl Default for Storage {
    fn default() -> Self {
        Self { dtype: Dtype::F32, shards: 1 }
    }
}

impl TinyModel {
    pub fn write(&self, storage: Storage) -> TempDir {
        let folder = TempDir::new().unwrap();
        let tokenizer_config = json!({
            "bos_token": "<|im_start|>",
            "eos_token": "<|im_end|>",
            "chat_template": tokens::CHAT_TEMPLATE,
        });
        write_json(&folder.path().join("config.json"), &self.config());
        write_json(&folder.path().join("tokenizer.json"), &tokens::tokenizer_json());
        write_json(&folder.path().join("tokenizer_config.json"), &tokenizer_config);
        self.write_weights(folder.path(), storage);
        folder
    }

    fn config(&self) -> Value {
        json!({
            "architectures": ["LlamaForCausalLM"],
            "model_type": "llama",
            "hidden_act": "silu",
            "num_hidden_layers": self.shape.layers,
            "hidden_size": self.shape.hidden,
            "intermediate_size": self.shape.intermediate,
            "num_attention_heads": self.shape.heads,
            "num_key_value_heads": self.shape.kv_heads,
            "head_dim": self.shape.head_dim,
            "max_position_embeddings": self.shape.window,
            "attention_bias": self.shape.attention_bias,
            "mlp_bias": self.shape.mlp_bias,
            "tie_word_embeddings": self.shape.tied,
            "rms_norm_eps": NORM_EPSILON,
            "rope_theta": ROPE_THETA,
            "vocab_size": tokens::VOCABULARY,
            "bos_token_id": tokens::TURN_START,
            "eos_token_id": tokens::TURN_END,
        })
    }

    fn write_weights(&self, folder: &Path, Storage { dtype, shards }: Storage) {
        let mut weight_map = Map::new();
        for shard in 0..shards {
            let file = match shards {
                1 => "model.safetensors".to_owned(),
                _ => format!("model-{:05}-of-{shards:05}.safetensors", shard + 1),
            };
            // Dealing tensors out in turn spreads each layer over all the shards.
            let dealt = self.tensors.iter().skip(shard).step_by(shards);
            let bytes: Vec<_> = dealt.clone().map(|(_, tensor)| to_bytes(tensor, dtype)).collect();
            let views = dealt.clone().zip(&bytes).map(|((name, tensor), bytes)| {
                (name, TensorView::new(dtype, tensor.shape.clone(), bytes).unwrap())
            });
            fs::write(folder.join(&file), safetensors::serialize(views, None).unwrap()).unwrap();
            weight_map.extend(dealt.map(|(name, _)| (name.clone(), json!(file))));
        }
        if shards > 1 {
            let index = json!({ "metadata": {}, "weight_map": weight_map });
            write_json(&folder.join("model.safetensors.index.json"), &index);
        }
    }
}

pub fn edit_config(folder: &Path, edit: impl FnOnce(&mut Value)) {
    let path = folder.join("config.json");
    let mut config = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    edit(&mut config);
    write_json(&path, &config);
}

fn write_json(path: &Path, value: &Value) {
    fs::write(path, value.to_string()).unwrap();
}

fn to_bytes(tensor: &Tensor, dtype: Dtype) -> Vec<u8> {
    let values = tensor.values.iter().copied();
    match dtype {
        Dtype::F32 => values.flat_map(f32::to_le_bytes).collect(),
        Dtype::F16 => values.flat_map(|value| f16::from_f32(value).to_le_bytes()).collect(),
        Dtype::BF16 => values.flat_map(|value| bf16::from_f32(value).to_le_bytes()).collect(),
        other => panic!("cannot store weights as {other:?}"),
    }
}
