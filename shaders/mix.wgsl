// output[row] = (output[row] if ADDS) + bias + sum over entries of fired[row][entry] * weights[entry]
// weights: [ROWS, COLUMNS], the values of this shard's entries; fired: [rows, FIRED_WIDTH]
// A workgroup gives MIX_RUNS runs of one row. Its threads share out the entries, and never load the
// value of one whose weight is zero.

@group(1) @binding(2) var<storage, read> bias: array<mat4x4<f32>>;
@group(1) @binding(3) var<storage, read> fired: array<vec4<f32>>;
@group(1) @binding(4) var<storage, read_write> output: array<mat4x4<f32>>;

const THREADS = 128u;
const SHARES = THREADS / MIX_RUNS;

var<workgroup> partial: array<mat4x4<f32>, THREADS>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let run = group.x * MIX_RUNS + thread % MIX_RUNS;
    let first_quad = (group.y * FIRED_WIDTH + FIRST_ROW) / 4u;
    var sum = mat4x4<f32>();
    for (var quad = thread / MIX_RUNS; quad < ROWS / 4u; quad += SHARES) {
        let factors = fired[first_quad + quad];
        if any(factors != vec4(0.0)) {
            for (var lane = 0u; lane < 4u; lane++) {
                let entry = quad * 4u + lane;
                if factors[lane] != 0.0 {
                    sum += run_weights(entry, run) * (run_scale(entry, run) * factors[lane]);
                }
            }
        }
    }
    partial[thread] = sum;
    for (var half = THREADS / 2u; half >= MIX_RUNS; half /= 2u) {
        workgroupBarrier();
        if thread < half {
            partial[thread] += partial[thread + half];
        }
    }
    if thread < MIX_RUNS {
        sum = partial[thread];
        if ADDS == 1u || FIRST_ROW > 0u {
            sum += output[group.y * RUNS + run];
        }
        if BIASED == 1u && FIRST_ROW == 0u {
            sum += bias[run];
        }
        output[group.y * RUNS + run] = sum;
    }
}
