// rows = (input - mean) / sqrt(variance + epsilon) * gain + bias, where the input is rows if IN_PLACE.
// rows: [rows, WIDTH], of which NORM_WIDTH are real; vectors: gain, then bias
// A workgroup takes one row.

@group(1) @binding(0) var<storage, read> vectors: array<f32>;
@group(1) @binding(1) var<storage, read_write> rows: array<f32>;
@group(1) @binding(2) var<storage, read> input: array<f32>;

const THREADS = 64u;

var<workgroup> partial: array<f32, THREADS>;

fn value(at: u32) -> f32 {
    if IN_PLACE == 1u {
        return rows[at];
    }
    return input[at];
}

fn mean(thread: u32, own_sum: f32) -> f32 {
    partial[thread] = own_sum;
    workgroupBarrier();
    var sum = 0.0;
    for (var other = 0u; other < THREADS; other++) {
        sum += partial[other];
    }
    workgroupBarrier();
    return sum / f32(NORM_WIDTH);
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let start = group.x * WIDTH;
    var sum = 0.0;
    for (var at = thread; at < NORM_WIDTH; at += THREADS) {
        sum += value(start + at);
    }
    let centre = mean(thread, sum);
    var squares = 0.0;
    for (var at = thread; at < NORM_WIDTH; at += THREADS) {
        squares += (value(start + at) - centre) * (value(start + at) - centre);
    }
    let scale = inverseSqrt(mean(thread, squares) + bitcast<f32>(EPSILON_BITS));
    for (var at = thread; at < NORM_WIDTH; at += THREADS) {
        rows[start + at] = (value(start + at) - centre) * scale * vectors[at] + vectors[WIDTH + at];
    }
}
