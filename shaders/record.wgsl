// record[row][COLUMN..] = input[row], where later turns of a decoding batch leave it alone.
// input: [rows, WIDTH], record: [RECORD_ROWS, RECORD_WIDTH]
// A workgroup copies one row, if the record has room for it.

@group(1) @binding(0) var<storage, read> input: array<vec4<f32>>;
@group(1) @binding(1) var<storage, read_write> record: array<vec4<f32>>;

const THREADS = 64u;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let row = turn + group.x;
    for (var quad = thread; quad < WIDTH / 4u && row < RECORD_ROWS; quad += THREADS) {
        record[(row * RECORD_WIDTH + COLUMN) / 4u + quad] = input[group.x * WIDTH / 4u + quad];
    }
}
