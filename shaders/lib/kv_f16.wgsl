// A quad of keys or values as four f16.

alias KvQuad = vec2<u32>;

fn pack_kv(quad: vec4<f32>) -> KvQuad {
    let bounded = clamp(quad, vec4(-65504.0), vec4(65504.0));
    return vec2(pack2x16float(bounded.xy), pack2x16float(bounded.zw));
}

fn unpack_kv(quad: KvQuad) -> vec4<f32> {
    return widen(quad);
}
