// The batch that every kernel works on. `src/batch.rs` explains the fields.

struct Row {
    token: u32,
    position: u32,
    page: u32,
    scored: u32,
    @size(16) origin: u32,
}

struct Span {
    page: u32,
    length: u32,
    first: u32,
    shift: u32,
    bias: f32,
}

struct Tile {
    first_row: u32,
    end_row: u32,
    first_span: u32,
    end_span: u32,
}

struct Batch {
    row_count: u32,
    span_count: u32,
    traced: u32,
    repetition_penalty: f32,
    temperature: f32,
    top_k: u32,
    top_p: f32,
    seed: u32,
    rows: array<Row, MAX_ROWS>,
    tiles: array<Tile, MAX_ROWS>,
}

struct Pick {
    token: u32,
    scored_logprob: f32,
}

// When decoding, the row whose turn it is; it uses row 0 of every buffer. Otherwise 0.
@group(0) @binding(0) var<uniform> turn: u32;
@group(0) @binding(1) var<uniform> batch: Batch;
@group(0) @binding(2) var<storage, read> spans: array<Span>;
@group(0) @binding(3) var<storage, read> rotations: array<vec4<f32>>;

// A quad is four adjacent values, the unit that kernels load and store.
const HEAD_QUADS = HEAD_SIZE / 4u;
const HEADS_PER_KV = HEADS / KV_HEADS;
const KEYS = 0u;
const VALUES = 1u;
const MASKED = -1e30;

fn visible(span: Span, position: u32) -> u32 {
    return min(max(position + span.shift + 1u, span.first) - span.first, span.length);
}

// Rotates the two pairs in a head's quad, forwards for direction 1 and backwards for -1.
fn rotate(value: vec4<f32>, position: u32, quad: u32, direction: f32) -> vec4<f32> {
    let angles = rotations[position * HEAD_QUADS + quad];
    return value * angles.xxzz + value.yxwz * angles.yyww * vec4(-1.0, 1.0, -1.0, 1.0) * direction;
}

// A layer's KV is [page][KV head][keys, values][token][quad].
fn kv_index(page: u32, kv_head: u32, part: u32, slot: u32) -> u32 {
    return (((page * KV_HEADS + kv_head) * 2u + part) * PAGE_TOKENS + slot) * HEAD_QUADS;
}

fn widen(halves: vec2<u32>) -> vec4<f32> {
    return vec4(unpack2x16float(halves.x), unpack2x16float(halves.y));
}

// exp, but exactly zero for masked scores, whatever a driver does with extreme arguments.
fn weight(below_peak: vec4<f32>) -> vec4<f32> {
    return select(exp(max(below_peak, vec4(-80.0))), vec4(0.0), below_peak < vec4(-80.0));
}
