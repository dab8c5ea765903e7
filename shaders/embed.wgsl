// output[row] = weights[token of row]
// weights: [ROWS, COLUMNS], output: [rows, COLUMNS]
// A workgroup copies one row, if its token is in this shard of the table.

@group(1) @binding(2) var<storage, read> picks: array<Pick>;
@group(1) @binding(3) var<storage, read_write> output: array<mat4x4<f32>>;

const THREADS = 64u;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    var token = batch.rows[group.x].token;
    if turn > 0u {
        token = picks[turn - 1u].token;
    }
    // Tokens of earlier shards wrap around to large numbers.
    let row = token - FIRST_ROW;
    for (var run = thread; run < RUNS && row < ROWS; run += THREADS) {
        output[group.x * RUNS + run] = run_weights(row, run) * run_scale(row, run);
    }
}
