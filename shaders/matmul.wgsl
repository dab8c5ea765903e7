// output[row] = finish(weights * norm(input[row]) + bias), for many tokens.
// weights: [ROWS, COLUMNS], input: [rows, COLUMNS]
// A workgroup gives MATMUL_OUTPUTS outputs of MATMUL_ROWS rows, and each thread a 4 x 4 tile of
// those, in registers. It steps through the columns a group at a time, dequantising the weights
// into workgroup memory once for all its rows.

const OUTPUT_QUADS = MATMUL_OUTPUTS / 4u;
const THREADS = OUTPUT_QUADS * MATMUL_ROWS / 4u;
const STEP_QUADS = 8u;
// In each step a thread loads one run of weights and two quads of input.
const_assert THREADS == MATMUL_OUTPUTS * 2u && THREADS == MATMUL_ROWS * 4u;

// Outputs are ordered so that adjacent threads read adjacent items, which avoids bank conflicts.
var<workgroup> step_weights: array<array<vec4<f32>, MATMUL_OUTPUTS>, STEP_QUADS>;
var<workgroup> step_inputs: array<array<vec4<f32>, MATMUL_ROWS>, STEP_QUADS>;
var<workgroup> row_squares: array<f32, THREADS>;

fn finish_row(first_row: u32, row: u32, quad: u32, products: vec4<f32>) {
    if first_row + row < batch.row_count && quad * 4u < ROWS {
        let at = row * 4u;
        let squares = row_squares[at] + row_squares[at + 1u] + row_squares[at + 2u] + row_squares[at + 3u];
        finish(first_row + row, quad, products, squares);
    }
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let first_row = group.y * MATMUL_ROWS;
    let loaded_output = thread / 2u;
    let weight_row = min(group.x * MATMUL_OUTPUTS + loaded_output, ROWS - 1u);
    let weight_slot = loaded_output % 4u * OUTPUT_QUADS + loaded_output / 4u;
    let input_start = min(first_row + thread / 4u, batch.row_count - 1u) * (COLUMNS / 4u);
    let quad = thread % OUTPUT_QUADS;
    let row = thread / OUTPUT_QUADS * 4u;
    let busy = first_row + row < batch.row_count;

    var products = mat4x4<f32>();
    var squares = 0.0;
    for (var step = 0u; step < COLUMNS / 32u; step++) {
        let run = step * 2u + thread % 2u;
        let loaded = run_weights(weight_row, run) * run_scale(weight_row, run);
        let first_quad = thread % 2u * 4u;
        step_weights[first_quad][weight_slot] = loaded[0];
        step_weights[first_quad + 1u][weight_slot] = loaded[1];
        step_weights[first_quad + 2u][weight_slot] = loaded[2];
        step_weights[first_quad + 3u][weight_slot] = loaded[3];
        for (var half = 0u; half < 2u; half++) {
            let k = half * 4u + thread % 4u;
            let values = input[input_start + step * STEP_QUADS + k];
            squares += dot(values, values);
            step_inputs[k][thread / 4u] = gained(values, step * STEP_QUADS + k);
        }
        workgroupBarrier();
        if busy {
            for (var k = 0u; k < STEP_QUADS; k++) {
                let w = mat4x4(
                    step_weights[k][quad],
                    step_weights[k][quad + OUTPUT_QUADS],
                    step_weights[k][quad + 2u * OUTPUT_QUADS],
                    step_weights[k][quad + 3u * OUTPUT_QUADS],
                );
                let x = mat4x4(step_inputs[k][row], step_inputs[k][row + 1u], step_inputs[k][row + 2u], step_inputs[k][row + 3u]);
                products += transpose(w) * x;
            }
        }
        workgroupBarrier();
    }
    row_squares[thread] = squares;
    workgroupBarrier();
    let output_quad = group.x * OUTPUT_QUADS + quad;
    finish_row(first_row, row, output_quad, products[0]);
    finish_row(first_row, row + 1u, output_quad, products[1]);
    finish_row(first_row, row + 2u, output_quad, products[2]);
    finish_row(first_row, row + 3u, output_quad, products[3]);
}
