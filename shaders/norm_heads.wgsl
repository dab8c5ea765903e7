// Each head of the queries and keys = rotate(head / rms(head) * gain). Keys and values go to KV.
// rows: [rows, WIDTH], queries then keys then values; gains: the queries', then from KEY_GAINS_AT the keys'
// A workgroup takes one head of one row, and a thread one quad of it.

@group(1) @binding(0) var<storage, read> gains: array<vec4<f32>>;
@group(1) @binding(1) var<storage, read_write> rows: array<vec4<f32>>;
@group(1) @binding(2) var<storage, read_write> kv: array<KvQuad>;

var<workgroup> squares: array<f32, HEAD_QUADS>;

@compute @workgroup_size(HEAD_QUADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) quad: u32) {
    let head = group.x;
    let at = group.y * WIDTH / 4u + head * HEAD_QUADS + quad;
    var value = rows[at];
    squares[quad] = dot(value, value);
    workgroupBarrier();
    if head < HEADS + KV_HEADS {
        var sum = 0.0;
        for (var other = 0u; other < HEAD_QUADS; other++) {
            sum += squares[other];
        }
        let gain = gains[select(0u, KEY_GAINS_AT / 4u, head >= HEADS) + quad];
        value *= gain * inverseSqrt(sum / f32(HEAD_SIZE) + bitcast<f32>(EPSILON_BITS));
    }
    rows[at] = rotate_and_store(batch.rows[turn + group.y], head, quad, value);
}
