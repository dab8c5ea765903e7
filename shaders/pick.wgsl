// token = argmax(score + Gumbel noise) among the scores that top-k and top-p keep, which is an
// exact draw from their softmax. Also the log-probability of the row's scored token.
// logits: [rows, WIDTH], of which VOCABULARY are real
// A workgroup takes one row. Nothing is sorted: each cut-off is found by a search on its bits.

@group(1) @binding(0) var<storage, read_write> logits: array<vec4<f32>>;
// A bit for each token that was seen, then one for each that is allowed.
@group(1) @binding(1) var<storage, read_write> seen: array<u32>;
@group(1) @binding(2) var<storage, read_write> picks: array<Pick>;

const NOT_FINITE = 0xffffffffu;

var<private> row_start: u32;
var<private> peak: f32;

fn has_bits(quad: u32) -> vec4<bool> {
    return ((vec4(seen[quad / 8u]) >> (quad % 8u * 4u + LANES)) & vec4(1u)) == vec4(1u);
}

fn gaps(quad: u32) -> vec4<f32> {
    return abs(min(peak - logits[row_start + quad], vec4(1e30 * min(batch.temperature, 1.0))) / batch.temperature);
}

// The twin of `scramble` in `src/backend/cpu/pick.rs`.
fn scramble(input: vec4<u32>) -> vec4<u32> {
    var value = input + 0x9e3779b9u;
    value = (value ^ (value >> vec4(16u))) * 0x85ebca6bu;
    value = (value ^ (value >> vec4(13u))) * 0xc2b2ae35u;
    return value ^ (value >> vec4(16u));
}

fn draw(position: u32) -> u32 {
    var limit = bitcast<u32>(80.0f);
    if batch.top_k > 0u {
        limit = min(limit, least_gap(f32(batch.top_k), false));
    }
    if batch.top_p < 1.0 {
        var kept = vec4(0.0);
        for (var quad = thread; quad < QUADS; quad += THREADS) {
            let gap = gaps(quad);
            kept += select(vec4(0.0), weight(-gap), bitcast<vec4<u32>>(gap) <= vec4(limit));
        }
        limit = min(limit, least_gap(batch.top_p * total(kept), true));
    }
    let stream = scramble(vec4(batch.seed) ^ scramble(vec4(position)));
    var best = vec4(LOWEST);
    for (var quad = thread; quad < QUADS; quad += THREADS) {
        let gap = gaps(quad);
        let chance = (vec4<f32>(scramble(stream ^ scramble(quad * 4u + LANES)) >> vec4(9u)) + 0.5) / 8388608.0;
        // A GPU's log is too rough near 1, where the series is exact enough.
        let rest = 1.0 - chance;
        let waiting = select(-log(chance), rest * (1.0 + rest * (0.5 + rest / 3.0)), rest < vec4(0.01));
        let noisy = select(vec4(LOWEST), -gap - log(waiting), bitcast<vec4<u32>>(gap) <= vec4(limit));
        best = best_of(best, noisy, quad);
    }
    return u32(combine(best, false).y);
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) index: u32) {
    thread = index;
    row_start = group.x * QUADS;
    let row = batch.rows[turn + group.x];
    let penalty = batch.repetition_penalty;

    var best = vec4(LOWEST);
    var not_finite = false;
    for (var quad = thread; quad < QUADS; quad += THREADS) {
        var values = logits[row_start + quad];
        // Drivers may assume that floats are finite, so look at the exponent's bits.
        not_finite |= any((bitcast<vec4<u32>>(values) & vec4(0x7f800000u)) == vec4(0x7f800000u));
        if penalty != 1.0 {
            values = select(values, select(values * penalty, values / penalty, values > vec4(0.0)), has_bits(quad));
        }
        values = select(vec4(LOWEST), values, has_bits(QUADS + quad) & (quad * 4u + LANES < vec4(VOCABULARY)));
        logits[row_start + quad] = values;
        best = best_of(best, values, quad);
    }
    storageBarrier();
    best = combine(best, false);
    peak = best.x;

    var mass = 0.0;
    for (var quad = thread; quad < QUADS; quad += THREADS) {
        mass += dot(weight(logits[row_start + quad] - peak), vec4(1.0));
    }
    let totals = combine(vec4(mass, f32(not_finite), 0.0, 0.0), true);

    var token = u32(best.y);
    if batch.temperature > 0.0 {
        token = draw(row.position);
    }
    if thread == 0u {
        if penalty != 1.0 {
            seen[token / 32u] |= 1u << (token % 32u);
        }
        let scored = logits[row_start + row.scored / 4u][row.scored % 4u];
        picks[turn + group.x] = Pick(select(token, NOT_FINITE, totals.y > 0.0), scored - peak - log(totals.x));
    }
}
