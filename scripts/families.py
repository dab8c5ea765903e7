"""Writes tests/fixtures/families: small random checkpoints, and what other software makes of them.

Needs torch, transformers and gguf. Run it with `python scripts/families.py`.
"""

import json
from pathlib import Path
from typing import Any

import gguf
import numpy
import tokenizers
import torch
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

from gguf_files import write_gguf

FIXTURES = Path(__file__).parent.parent / "tests" / "fixtures"
PROMPT = "It's 1234567 o'clock, Zoë;  we'LL see.\n\n" * 2
CONTINUATION = " The weft crosses the warp 120 times."
SIZES = {
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "max_position_embeddings": 256,
    "tie_word_embeddings": True,
}
LLAMA_3_ROPE = {
    "rope_type": "llama3",
    "rope_theta": 500.0,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}
# A model type, its settings, its GGUF pre-tokenizer, and how that groups digits.
FAMILIES: list[tuple[str, dict[str, Any], str, str]] = [
    ("llama", {"rope_parameters": LLAMA_3_ROPE}, "llama-bpe", "{1,3}"),
    ("qwen2", {}, "qwen2", ""),
    ("qwen3", {"head_dim": 32, "tie_word_embeddings": False}, "qwen2", ""),
]
# For each type, the offsets of its f16 fields, which must be finite.
HALVES = {"Q4_0": [0], "Q4_1": [0, 2], "Q5_0": [0], "Q5_1": [0, 2], "Q8_0": [0]}
HALVES |= {"Q4_K": [0, 2], "Q5_K": [0, 2], "Q6_K": [208]}


def train_tokenizer(digits: str) -> PreTrainedTokenizerFast:
    words = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}" + digits
    words += r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
    steps = tokenizers.pre_tokenizers
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE())
    tokenizer.pre_tokenizer = steps.Sequence(
        [
            steps.Split(tokenizers.Regex(words), "isolated"),
            steps.ByteLevel(add_prefix_space=False, use_regex=False),
        ]
    )
    tokenizer.decoder = tokenizers.decoders.ByteLevel()
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=280,
        special_tokens=["<|endoftext|>"],
        initial_alphabet=steps.ByteLevel.alphabet(),
    )
    tokenizer.train_from_iterator([PROMPT, CONTINUATION], trainer)
    template = "{% for message in messages %}{{ message.content }}<|endoftext|>{% endfor %}"
    return PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, eos_token="<|endoftext|>", chat_template=template
    )


def write_family(family: str, settings: dict[str, Any], pre: str, digits: str) -> dict[str, Any]:
    folder, tokenizer = FIXTURES / "families" / family, train_tokenizer(digits)
    config = AutoConfig.for_model(family, vocab_size=len(tokenizer), **(SIZES | settings))
    model = AutoModelForCausalLM.from_config(config).requires_grad_(False)
    for name, parameter in model.named_parameters():
        parameter.copy_((torch.randn_like(parameter) * 0.25 + ("norm" in name)).half())
    prompt, continuation = tokenizer.encode(PROMPT), tokenizer.encode(CONTINUATION)
    rows = model(torch.tensor([prompt + continuation])).logits[0, len(prompt) - 1 : -1]
    scores = rows.log_softmax(-1)[range(len(continuation)), continuation]
    model.half().save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    write_gguf(folder, folder.with_suffix(".gguf"), pre)
    return {
        "family": family,
        "request": {"prompt": PROMPT, "continuation": CONTINUATION},
        "tokens": prompt,
        "logprobs": [round(score, 5) for score in scores.tolist()],
    }


def random_block(name: str, halves: list[int]) -> dict[str, Any]:
    kind, random = gguf.GGMLQuantizationType[name], numpy.random.default_rng(1)
    block = random.integers(0, 256, gguf.GGML_QUANT_SIZES[kind][1], dtype=numpy.uint8)
    for at in halves:
        block[at : at + 2] = numpy.array([0.5 + at / 8], numpy.float16).view(numpy.uint8)
    values = gguf.dequantize(block, kind)
    return {"type": int(kind), "bytes": block.tolist(), "values": values.tolist()}


def main() -> None:
    torch.manual_seed(1)
    for name, cases in [
        ("families.json", [write_family(*family) for family in FAMILIES]),
        ("gguf_blocks.json", [random_block(*kind) for kind in HALVES.items()]),
    ]:
        lines = ",\n".join(json.dumps(case) for case in cases)
        (FIXTURES / name).write_text(f"[\n{lines}\n]\n", encoding="utf-8")


if __name__ == "__main__":
    main()
