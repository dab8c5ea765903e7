// A quad of keys or values as four small integers under one exponent. See `src/kv.rs`.

alias KvQuad = u32;

const FIELD_SHIFTS = vec4(0u, 1u, 2u, 3u) * FIELD_BITS;

fn pack_kv(quad: vec4<f32>) -> KvQuad {
    const LEAST = 127u + 5u - EXPONENT_BIAS;
    let peaks = max(abs(quad.xy), abs(quad.zw));
    let exponent = clamp(bitcast<u32>(max(peaks.x, peaks.y)) >> 23u, LEAST, LEAST + 15u) - LEAST;
    let steps = round(quad * bitcast<f32>((127u + EXPONENT_BIAS - exponent) << 23u));
    let fields = bitcast<vec4<u32>>(vec4<i32>(clamp(steps, vec4(-63.0), vec4(63.0))));
    let placed = (fields & vec4((1u << FIELD_BITS) - 1u)) << FIELD_SHIFTS;
    return (exponent << 28u) | placed.x | placed.y | placed.z | placed.w;
}

fn unpack_kv(quad: KvQuad) -> vec4<f32> {
    const TOP = vec4(32u - FIELD_BITS);
    let fields = bitcast<vec4<i32>>(vec4(quad) << (TOP - FIELD_SHIFTS)) >> TOP;
    return vec4<f32>(fields) * bitcast<f32>(((quad >> 28u) + 127u - EXPONENT_BIAS) << 23u);
}
