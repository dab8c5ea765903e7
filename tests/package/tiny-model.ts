// Writes a small Llama with seeded random weights and one token for each byte.

import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";

const BYTES = 256;
const HIDDEN = 64;
const FEED_FORWARD = 128;
const HEADS = 4;
const KV_HEADS = 2;
const HEAD_SIZE = HIDDEN / HEADS;
export const WINDOW = 32768;

const END_TOKEN = "<|end|>";
const VOCABULARY = BYTES + 1;

interface Tensor {
  shape: number[];
  values: Float32Array;
}

export async function writeTinyModel(folder: string, { layers = 2, modelType = "llama" } = {}) {
  const files = {
    "config.json": JSON.stringify(config(layers, modelType)),
    "tokenizer.json": JSON.stringify(tokenizer()),
    "tokenizer_config.json": JSON.stringify(tokenizerConfig()),
    "model.safetensors": safetensors(weights(layers)),
  };
  await mkdir(folder, { recursive: true });
  for (const [name, content] of Object.entries(files)) await writeFile(join(folder, name), content);
}

function config(layers: number, modelType: string) {
  return {
    model_type: modelType,
    hidden_act: "silu",
    hidden_size: HIDDEN,
    intermediate_size: FEED_FORWARD,
    num_hidden_layers: layers,
    num_attention_heads: HEADS,
    num_key_value_heads: KV_HEADS,
    max_position_embeddings: WINDOW,
    rms_norm_eps: 1e-5,
    rope_theta: 10000,
    tie_word_embeddings: false,
    vocab_size: VOCABULARY,
    eos_token_id: BYTES,
  };
}

function tokenizerConfig() {
  return {
    eos_token: END_TOKEN,
    chat_template: `{% for message in messages %}{{ message.role }}: {{ message.content }}${END_TOKEN}{% endfor %}assistant:`,
  };
}

function tokenizer() {
  const byteLevel = {
    type: "ByteLevel",
    add_prefix_space: false,
    trim_offsets: true,
    use_regex: true,
  };
  const endToken = {
    id: BYTES,
    content: END_TOKEN,
    special: true,
    single_word: false,
    lstrip: false,
    rstrip: false,
    normalized: false,
  };
  return {
    version: "1.0",
    added_tokens: [endToken],
    normalizer: null,
    pre_tokenizer: byteLevel,
    post_processor: null,
    decoder: byteLevel,
    model: { type: "BPE", vocab: { ...byteVocabulary(), [END_TOKEN]: BYTES }, merges: [] },
  };
}

/** Byte-level BPE spells a printable byte as itself, and the others as U+0100 onwards. */
function byteVocabulary(): Record<string, number> {
  const vocabulary: Record<string, number> = {};
  let standIn = 0x100;
  for (let byte = 0; byte < BYTES; byte++) {
    const printable = (byte > 0x20 && byte < 0x7f) || (byte > 0xa0 && byte !== 0xad);
    vocabulary[String.fromCodePoint(printable ? byte : standIn++)] = byte;
  }
  return vocabulary;
}

function weights(layers: number): Record<string, Tensor> {
  const random = seededRandom(7);
  const norm = () => ({
    shape: [HIDDEN],
    values: Float32Array.from({ length: HIDDEN }, () => 1 + random() / 4),
  });
  // This scale keeps activations near 1, so that every layer has a say in the logits.
  const matrix = (rows: number, columns: number, scale = Math.sqrt(3 / columns)) => ({
    shape: [rows, columns],
    values: Float32Array.from({ length: rows * columns }, () => random() * scale),
  });

  const head = matrix(VOCABULARY, HIDDEN);
  // With logits of 0, the end token and bytes beyond ASCII never win. So an answer runs to its
  // token limit, and has one character for each token.
  head.values.fill(0, 0x80 * HIDDEN);

  const tensors: Record<string, Tensor> = {
    "model.embed_tokens.weight": matrix(VOCABULARY, HIDDEN, 1),
    "model.norm.weight": norm(),
    "lm_head.weight": head,
  };
  for (let layer = 0; layer < layers; layer++) {
    const parts = {
      input_layernorm: norm(),
      "self_attn.q_proj": matrix(HIDDEN, HIDDEN),
      "self_attn.k_proj": matrix(KV_HEADS * HEAD_SIZE, HIDDEN),
      "self_attn.v_proj": matrix(KV_HEADS * HEAD_SIZE, HIDDEN),
      "self_attn.o_proj": matrix(HIDDEN, HIDDEN),
      post_attention_layernorm: norm(),
      "mlp.gate_proj": matrix(FEED_FORWARD, HIDDEN),
      "mlp.up_proj": matrix(FEED_FORWARD, HIDDEN),
      "mlp.down_proj": matrix(HIDDEN, FEED_FORWARD),
    };
    for (const [part, tensor] of Object.entries(parts))
      tensors[`model.layers.${layer}.${part}.weight`] = tensor;
  }
  return tensors;
}

/** A linear congruential generator of numbers from -1 to 1. */
function seededRandom(seed: number): () => number {
  let state = seed;
  return () => {
    state = (Math.imul(state, 1664525) + 1013904223) | 0;
    return state / 2 ** 31;
  };
}

function safetensors(tensors: Record<string, Tensor>): Buffer {
  const entries: Record<string, object> = {};
  let offset = 0;
  for (const [name, { shape, values }] of Object.entries(tensors)) {
    entries[name] = { dtype: "F32", shape, data_offsets: [offset, offset + values.byteLength] };
    offset += values.byteLength;
  }
  const header = Buffer.from(JSON.stringify(entries));
  const headerLength = Buffer.alloc(8);
  headerLength.writeBigUInt64LE(BigInt(header.length));
  const data = Object.values(tensors).map(({ values }) => new Uint8Array(values.buffer));
  return Buffer.concat([headerLength, header, ...data]);
}
