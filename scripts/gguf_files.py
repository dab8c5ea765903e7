"""Writes a Hugging Face folder of the Llama family, with a byte-level tokenizer, as a GGUF file."""

import json
from pathlib import Path

import gguf
import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer


def paired(weights: torch.Tensor, heads: int) -> torch.Tensor:
    """Puts each head's two halves side by side, as GGUF's `llama` has them."""
    return weights.unflatten(0, (heads, 2, -1)).transpose(1, 2).flatten(0, 2)


def add_tokenizer(writer: gguf.GGUFWriter, folder: Path, pre: str) -> None:
    file = json.loads((folder / "tokenizer.json").read_text(encoding="utf-8"))
    added = {token["content"]: token["id"] for token in file["added_tokens"]}
    ids = file["model"]["vocab"] | added
    tokens = sorted(ids, key=lambda token: ids[token])
    merges = [it if isinstance(it, str) else " ".join(it) for it in file["model"]["merges"]]
    tokenizer = AutoTokenizer.from_pretrained(folder)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(pre)
    writer.add_token_list(tokens)
    writer.add_token_types([3 if token in added else 1 for token in tokens])
    writer.add_token_merges(merges)
    writer.add_eos_token_id(tokenizer.eos_token_id)
    writer.add_add_bos_token(False)
    writer.add_chat_template(tokenizer.chat_template)


def write_gguf(folder: Path, path: Path, pre: str) -> None:
    """Matrices are f16, and vectors f32."""
    config = AutoConfig.from_pretrained(folder)
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    family, theta = config.model_type, config.rope_parameters["rope_theta"]
    head_size = model.model.layers[0].self_attn.head_dim
    writer = gguf.GGUFWriter(path, family)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_key_length(head_size)
    writer.add_value_length(head_size)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(theta)
    add_tokenizer(writer, folder, pre)

    if config.rope_parameters["rope_type"] == "llama3":
        plain = theta ** (-torch.arange(0, head_size, 2) / head_size)
        writer.add_tensor("rope_freqs.weight", (plain / model.model.rotary_emb.inv_freq).numpy())
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH[family.upper()], config.num_hidden_layers)
    for name, parameter in model.named_parameters():
        values = parameter.detach()
        if family == "llama" and ("q_proj" in name or "k_proj" in name):
            values = paired(values, len(values) // head_size)
        stored = values.half() if values.ndim == 2 else values
        writer.add_tensor(names.get_name(name, (".weight", ".bias")), stored.numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
