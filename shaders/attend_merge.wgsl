// output = sum(factor * sums) / sum(factor * total), where factor = exp(peak - highest peak).
// splits: [HEADS, SPLITS], output: [HEADS * HEAD_SIZE], trace: [turn, HEADS, spans]
// A workgroup joins one head's splits. A thread weighs one split, then sums one quad.

@group(1) @binding(2) var<storage, read_write> output: array<vec4<f32>>;
@group(1) @binding(3) var<storage, read_write> trace: array<f32>;

const_assert HEAD_QUADS <= SPLITS;

var<workgroup> peaks: array<f32, SPLITS>;
var<workgroup> factors_and_totals: array<vec2<f32>, SPLITS>;

@compute @workgroup_size(SPLITS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let head = group.x;
    let count = min(batch.span_count, SPLITS);
    peaks[thread] = splits[head][thread].peak;
    workgroupBarrier();
    var peak = MASKED;
    for (var split = 0u; split < count; split++) {
        peak = max(peak, peaks[split]);
    }
    factors_and_totals[thread] = vec2(weight(vec4(peaks[thread] - peak)).x, splits[head][thread].total);
    workgroupBarrier();

    var total = 0.0;
    var sums = vec4(0.0);
    for (var split = 0u; split < count; split++) {
        let factor = factors_and_totals[split].x;
        total += factor * factors_and_totals[split].y;
        sums += factor * splits[head][split].sums[min(thread, HEAD_QUADS - 1u)];
    }
    if thread < HEAD_QUADS {
        output[head * HEAD_QUADS + thread] = sums / total;
    }
    for (var span = thread; batch.traced == 1u && span < batch.span_count; span += SPLITS) {
        let share = weight(vec4(span_logs[head * batch.span_count + span] - peak)).x / total;
        trace[(turn * HEADS + head) * batch.span_count + span] += share;
    }
}
