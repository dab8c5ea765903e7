// output[row] = weights[token of row], or += weights[position of row], or += weights[0]
// weights: [ROWS, COLUMNS], output: [rows, COLUMNS]
// A workgroup copies one row, if it is in this shard of the table.

@group(1) @binding(2) var<storage, read> picks: array<Pick>;
@group(1) @binding(3) var<storage, read_write> output: array<mat4x4<f32>>;

const THREADS = 64u;
const BY_TOKEN = 0u;
const BY_POSITION = 1u;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    var index = 0u;
    if LOOKUP == BY_POSITION {
        index = batch.rows[turn + group.x].origin + batch.rows[turn + group.x].position;
    } else if LOOKUP == BY_TOKEN && turn > 0u {
        index = picks[turn - 1u].token;
    } else if LOOKUP == BY_TOKEN {
        index = batch.rows[group.x].token;
    }
    // Rows of earlier shards wrap around to large numbers.
    let row = index - FIRST_ROW;
    for (var run = thread; run < RUNS && row < ROWS; run += THREADS) {
        var values = run_weights(row, run) * run_scale(row, run);
        if LOOKUP != BY_TOKEN {
            values += output[group.x * RUNS + run];
        }
        output[group.x * RUNS + run] = values;
    }
}
