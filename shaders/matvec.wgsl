// output = finish(weights * norm(input) + bias), for one token.
// weights: [ROWS, COLUMNS], input: [COLUMNS]
// A workgroup gives MATVEC_OUTPUTS outputs. A team of threads shares four of them, its members
// reading adjacent runs of each weight row, so that loads coalesce and each input serves four rows.

const TEAM = 16u;
const THREADS = MATVEC_OUTPUTS / 4u * TEAM;

var<workgroup> team_products: array<vec4<f32>, THREADS>;
var<workgroup> team_squares: array<f32, THREADS>;

fn run_product(row: u32, run: u32, values: mat4x4<f32>) -> f32 {
    let w = run_weights(row, run);
    let products = w[0] * values[0] + w[1] * values[1] + w[2] * values[2] + w[3] * values[3];
    return dot(products, vec4(run_scale(row, run)));
}

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let quad = id.x / TEAM;
    let row = quad * 4u;
    var products = vec4(0.0);
    var squares = 0.0;
    for (var run = thread % TEAM; run < RUNS; run += TEAM) {
        let at = run * 4u;
        let x = mat4x4(input[at], input[at + 1u], input[at + 2u], input[at + 3u]);
        squares += dot(x[0], x[0]) + dot(x[1], x[1]) + dot(x[2], x[2]) + dot(x[3], x[3]);
        let values = mat4x4(gained(x[0], at), gained(x[1], at + 1u), gained(x[2], at + 2u), gained(x[3], at + 3u));
        products += vec4(
            run_product(row, run, values),
            run_product(row + 1u, run, values),
            run_product(row + 2u, run, values),
            run_product(row + 3u, run, values),
        );
    }
    team_products[thread] = products;
    team_squares[thread] = squares;
    workgroupBarrier();
    if thread % TEAM == 0u {
        for (var member = 1u; member < TEAM; member++) {
            products += team_products[thread + member];
            squares += team_squares[thread + member];
        }
        finish(0u, quad, products, squares);
    }
}
