// Reads ROWS rows, from FIRST_ROW on, of a row-major matrix with COLUMNS columns and BITS a weight.

@group(1) @binding(0) var<storage, read> weights: array<vec4<u32>>;
@group(1) @binding(1) var<storage, read> scales: array<u32>;

// A run is 16 adjacent weights: half of a group that shares a scale.
const RUNS = COLUMNS / 16u;

// Sign-extends the four lowest fields of a word.
fn integers(word: u32) -> vec4<f32> {
    const WIDTH = min(BITS, 8u);
    const SHIFTS = vec4(32u) - vec4(1u, 2u, 3u, 4u) * WIDTH;
    return vec4<f32>(bitcast<vec4<i32>>(vec4(word) << SHIFTS) >> vec4(32u - WIDTH));
}

fn floats(halves: vec2<u32>) -> vec4<f32> {
    if BRAIN_FLOAT == 1u {
        return bitcast<vec4<f32>>((halves.xxyy << vec4(16u, 0u, 16u, 0u)) & vec4(0xffff0000u));
    }
    return widen(halves);
}

// One run as four quads, before its scale.
fn run_weights(row: u32, run: u32) -> mat4x4<f32> {
    let index = row * RUNS + run;
    if BITS == 4u {
        let group = weights[index / 2u];
        let words = select(group.xy, group.zw, index % 2u == 1u);
        return mat4x4(integers(words.x), integers(words.x >> 16u), integers(words.y), integers(words.y >> 16u));
    } else if BITS == 8u {
        let words = weights[index];
        return mat4x4(integers(words.x), integers(words.y), integers(words.z), integers(words.w));
    } else if BITS == 16u {
        let low = weights[index * 2u];
        let high = weights[index * 2u + 1u];
        return mat4x4(floats(low.xy), floats(low.zw), floats(high.xy), floats(high.zw));
    }
    return mat4x4(
        bitcast<vec4<f32>>(weights[index * 4u]),
        bitcast<vec4<f32>>(weights[index * 4u + 1u]),
        bitcast<vec4<f32>>(weights[index * 4u + 2u]),
        bitcast<vec4<f32>>(weights[index * 4u + 3u]),
    );
}

fn run_scale(row: u32, run: u32) -> f32 {
    if BITS > 8u {
        return 1.0;
    }
    let group = (row * RUNS + run) / 2u;
    let half = (scales[group / 2u] >> (group % 2u * 16u)) & 0xffffu;
    // A driver may flush a subnormal f16 to zero, which would lose a whole group of small weights.
    let subnormal = f32(half & 0x3ffu) * select(0x1p-24f, -0x1p-24f, half > 0x7fffu);
    return select(unpack2x16float(half).x, subnormal, (half & 0x7c00u) == 0u);
}
