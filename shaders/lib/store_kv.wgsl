// Puts a quad of a row's queries, keys and values in its place. The kernel binds `kv`.

// Rotates it, and stores it unless it is a query's. Heads count through the queries, the keys, the
// values, then any padding.
fn rotate_and_store(place: Row, head: u32, quad: u32, unrotated: vec4<f32>) -> vec4<f32> {
    var value = unrotated;
    if head < HEADS + KV_HEADS {
        value = rotate(value, place.position, quad, 1.0);
    }
    let kv_head = head - HEADS;
    if head >= HEADS && kv_head < 2u * KV_HEADS {
        let start = kv_index(place.page, kv_head % KV_HEADS, kv_head / KV_HEADS, place.position % PAGE_TOKENS);
        kv[start + quad] = pack_kv(value);
    }
    return value;
}
