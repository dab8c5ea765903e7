// What both linear kernels do around their products: output = finish(weights * norm(input) + bias).
// The norm's divisor is applied after the product, so the input is read only once.

// The norm's gains, if NORM_WIDTH is not 0; then, from BIAS_AT on, the bias, if BIASED.
@group(1) @binding(2) var<storage, read> vectors: array<vec4<f32>>;
@group(1) @binding(3) var<storage, read> input: array<vec4<f32>>;
@group(1) @binding(4) var<storage, read_write> output: array<vec2<f32>>;
@group(1) @binding(5) var<storage, read_write> kv: array<KvQuad>;

const STORE = 0u;
const ADD = 1u;
const SWIGLU = 2u;
const QKV = 3u;

fn gained(values: vec4<f32>, quad: u32) -> vec4<f32> {
    if NORM_WIDTH == 0u {
        return values;
    }
    return values * vectors[quad];
}

// Takes four adjacent products of one row, and the sum of squares of that row's input.
fn finish(row: u32, quad_in_shard: u32, products: vec4<f32>, squares: f32) {
    let quad = FIRST_ROW / 4u + quad_in_shard;
    var result = products;
    if NORM_WIDTH != 0u {
        result *= inverseSqrt(squares / f32(max(NORM_WIDTH, 1u)) + bitcast<f32>(EPSILON_BITS));
    }
    if BIASED == 1u {
        result += vectors[BIAS_AT / 4u + quad];
    }
    let row_start = row * (OUTPUT_WIDTH / 2u);
    let at = row_start + quad * 2u;
    if FINISH == SWIGLU {
        output[row_start + quad] = activate(result).xz * result.yw;
        return;
    } else if FINISH == ADD {
        result += vec4(output[at], output[at + 1u]);
    } else if FINISH == STORE {
        result = activate(result);
    } else if FINISH == QKV {
        result = rotate_and_store(batch.rows[turn + row], quad / HEAD_QUADS, quad % HEAD_QUADS, result);
        if quad >= HEADS * HEAD_QUADS {
            return;
        }
    }
    output[at] = result.xy;
    output[at + 1u] = result.zw;
}
