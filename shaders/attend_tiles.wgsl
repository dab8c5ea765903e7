// output = softmax(queries * keys / sqrt(HEAD_SIZE) + bias) * values, over a tile's spans alone.
// queries: [rows, QUERY_WIDTH], output: [rows, OUTPUT_WIDTH]
// A workgroup takes one tile of rows and one KV head: up to TILE_QUERIES queries, which share each
// page through workgroup memory. Four threads serve a query. Each scores a quarter of the page's
// keys, then sums a quarter of the dimensions under an online softmax.

@group(1) @binding(0) var<storage, read> queries: array<vec4<f32>>;
@group(1) @binding(1) var<storage, read> kv: array<KvQuad>;
@group(1) @binding(2) var<storage, read_write> output: array<vec4<f32>>;

const THREADS = TILE_QUERIES * 4u;
const PAGE_QUADS = PAGE_TOKENS * HEAD_QUADS;
const OWN_QUADS = HEAD_QUADS / 4u;
const_assert PAGE_TOKENS == 16u;

var<workgroup> page_keys: array<vec4<f32>, PAGE_QUADS>;
var<workgroup> page_values: array<KvQuad, PAGE_QUADS>;
var<workgroup> scores: array<vec4<f32>, THREADS>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let tile = batch.tiles[group.x];
    let kv_head = group.y;
    // Adjacent threads have the same quarter, so they all read the same item of the page at once.
    let quarter = thread / TILE_QUERIES;
    let query = thread % TILE_QUERIES;
    let busy = tile.first_row + query / HEADS_PER_KV < tile.end_row;
    let row = min(tile.first_row + query / HEADS_PER_KV, tile.end_row - 1u);
    let head_start = (kv_head * HEADS_PER_KV + query % HEADS_PER_KV) * HEAD_QUADS;
    let position = batch.rows[row].position;

    var own_query: array<vec4<f32>, HEAD_QUADS>;
    for (var quad = 0u; quad < HEAD_QUADS; quad++) {
        own_query[quad] = queries[row * (QUERY_WIDTH / 4u) + head_start + quad] * inverseSqrt(f32(HEAD_SIZE));
    }
    var sums: array<vec4<f32>, OWN_QUADS>;
    var peak = MASKED;
    var total = 0.0;

    for (var index = tile.first_span; index < tile.end_span; index++) {
        let span = spans[index];
        for (var at = thread; at < PAGE_QUADS; at += THREADS) {
            var key = vec4(0.0);
            var value = KvQuad();
            // Slots past the span's end hold whatever an earlier block left there.
            if at / HEAD_QUADS < span.length {
                key = unpack_kv(kv[kv_index(span.page, kv_head, KEYS, 0u) + at]);
                value = kv[kv_index(span.page, kv_head, VALUES, 0u) + at];
            }
            // Moving 16 keys back is less work than moving all the tile's queries forwards.
            page_keys[at] = rotate(key, span.shift, at % HEAD_QUADS, -1.0);
            page_values[at] = value;
        }
        workgroupBarrier();
        if busy {
            var own_scores = vec4(span.bias);
            for (var quad = 0u; quad < HEAD_QUADS; quad++) {
                let at = quarter * 4u * HEAD_QUADS + quad;
                let keys = mat4x4(page_keys[at], page_keys[at + HEAD_QUADS], page_keys[at + 2u * HEAD_QUADS], page_keys[at + 3u * HEAD_QUADS]);
                own_scores += own_query[quad] * keys;
            }
            let slots = vec4(0u, 1u, 2u, 3u) + quarter * 4u;
            scores[thread] = select(vec4(2.0 * MASKED), own_scores, slots < vec4(visible(span, position)));
        }
        workgroupBarrier();
        if busy {
            let highest = max(
                max(scores[query], scores[query + TILE_QUERIES]),
                max(scores[query + 2u * TILE_QUERIES], scores[query + 3u * TILE_QUERIES]),
            );
            let new_peak = max(peak, max(max(highest.x, highest.y), max(highest.z, highest.w)));
            if new_peak > peak {
                let factor = weight(vec4(peak - new_peak)).x;
                peak = new_peak;
                total *= factor;
                for (var quad = 0u; quad < OWN_QUADS; quad++) {
                    sums[quad] *= factor;
                }
            }
            for (var part = 0u; part < 4u; part++) {
                let weights = weight(scores[query + part * TILE_QUERIES] - peak);
                total += dot(weights, vec4(1.0));
                for (var quad = 0u; quad < OWN_QUADS; quad++) {
                    let at = part * 4u * HEAD_QUADS + quarter * OWN_QUADS + quad;
                    sums[quad] += mat4x4(
                        unpack_kv(page_values[at]),
                        unpack_kv(page_values[at + HEAD_QUADS]),
                        unpack_kv(page_values[at + 2u * HEAD_QUADS]),
                        unpack_kv(page_values[at + 3u * HEAD_QUADS]),
                    ) * weights;
                }
            }
        }
        workgroupBarrier();
    }
    if busy {
        for (var quad = 0u; quad < OWN_QUADS; quad++) {
            output[row * (OUTPUT_WIDTH / 4u) + head_start + quarter * OWN_QUADS + quad] = sums[quad] / total;
        }
    }
}
