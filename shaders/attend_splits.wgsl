// One token's attention, as partial softmax states that attend_merge.wgsl joins.
// queries: [QUERY_WIDTH], splits: [HEADS, SPLITS]
// A workgroup takes one head and GROUP_SPLITS splits. A team of threads serves a split, a span at a
// time: each member scores one key, then sums its own quads of the values.

@group(1) @binding(2) var<storage, read> queries: array<vec4<f32>>;
@group(1) @binding(3) var<storage, read> kv: array<KvQuad>;

const TEAM = PAGE_TOKENS;
const OWN_QUADS = (HEAD_QUADS + TEAM - 1u) / TEAM;

var<workgroup> shifted: array<array<vec4<f32>, HEAD_QUADS>, GROUP_SPLITS>;
var<workgroup> scores: array<array<f32, TEAM>, GROUP_SPLITS>;

@compute @workgroup_size(TEAM, GROUP_SPLITS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_id) local: vec3<u32>) {
    let head = group.y;
    let kv_head = head / HEADS_PER_KV;
    let member = local.x;
    let team = local.y;
    var sums: array<vec4<f32>, OWN_QUADS>;
    var peak = MASKED;
    var total = 0.0;

    for (var first = group.x * GROUP_SPLITS; first < batch.span_count; first += SPLITS) {
        let index = first + team;
        let span = spans[min(index, batch.span_count - 1u)];
        let keys = select(0u, visible(span, batch.rows[turn].position), index < batch.span_count);
        for (var quad = member; quad < HEAD_QUADS; quad += TEAM) {
            let query = queries[head * HEAD_QUADS + quad] * inverseSqrt(f32(HEAD_SIZE));
            shifted[team][quad] = rotate(query, span.shift, quad, 1.0);
        }
        workgroupBarrier();
        if member < keys {
            let start = kv_index(span.page, kv_head, KEYS, member);
            var products = vec4(0.0);
            for (var quad = 0u; quad < HEAD_QUADS; quad++) {
                products += shifted[team][quad] * unpack_kv(kv[start + quad]);
            }
            scores[team][member] = dot(products, vec4(1.0)) + span.bias;
        }
        workgroupBarrier();

        var new_peak = peak;
        for (var key = 0u; key < keys; key++) {
            new_peak = max(new_peak, scores[team][key]);
        }
        if new_peak > peak {
            let factor = weight(vec4(peak - new_peak)).x;
            peak = new_peak;
            total *= factor;
            for (var own = 0u; own < OWN_QUADS; own++) {
                sums[own] *= factor;
            }
        }
        var span_total = 0.0;
        for (var key = 0u; key < keys; key++) {
            let key_weight = weight(vec4(scores[team][key] - peak)).x;
            let start = kv_index(span.page, kv_head, VALUES, key);
            span_total += key_weight;
            for (var own = 0u; own < OWN_QUADS; own++) {
                sums[own] += key_weight * unpack_kv(kv[start + min(own * TEAM + member, HEAD_QUADS - 1u)]);
            }
        }
        total += span_total;
        if batch.traced == 1u && member == 0u && index < batch.span_count {
            span_logs[head * batch.span_count + index] = select(2.0 * MASKED, peak + log(span_total), span_total > 0.0);
        }
    }

    let split = group.x * GROUP_SPLITS + team;
    if member == 0u {
        splits[head][split].peak = peak;
        splits[head][split].total = total;
    }
    for (var own = 0u; own < OWN_QUADS && own * TEAM + member < HEAD_QUADS; own++) {
        splits[head][split].sums[own * TEAM + member] = sums[own];
    }
}
