// scores = scales * activation(scores), in place, for the TOP_K strongest entries; 0 for the rest.
// If GATED, a weight is activation(gate) * score.
// scores, gates: [rows, WIDTH], of which ENTRIES are real
// A workgroup takes one row. Each thread touches only its own quads, so storage needs no barrier.

@group(1) @binding(0) var<storage, read> scales: array<vec4<f32>>;
@group(1) @binding(1) var<storage, read> gates: array<vec4<f32>>;
@group(1) @binding(2) var<storage, read_write> scores: array<vec4<f32>>;

const IS_POINTWISE = ACTIVATION < SOFTMAX;

var<private> row_start: u32;
var<private> peak: f32;

fn is_real(quad: u32) -> vec4<bool> {
    return quad * 4u + LANES < vec4(ENTRIES);
}

fn strengths(quad: u32) -> vec4<f32> {
    let values = scores[row_start + quad];
    return select(vec4(-1e30), select(values, abs(values), IS_POINTWISE), is_real(quad));
}

fn gaps(quad: u32) -> vec4<f32> {
    return abs(peak - strengths(quad));
}

fn is_kept(quad: u32, limit: u32) -> vec4<bool> {
    return is_real(quad) & (bitcast<vec4<u32>>(gaps(quad)) <= vec4(limit));
}

// The gap at which sparsemax's weights reach zero. It shrinks until no more entries drop out.
fn support(limit: u32) -> f32 {
    var reach = 1.0;
    var before = f32(ENTRIES) + 1.0;
    loop {
        var own = vec2(0.0);
        for (var quad = thread; quad < QUADS; quad += THREADS) {
            let gap = gaps(quad);
            let inside = vec4<f32>(is_kept(quad, limit) & (gap < vec4(reach)));
            own += vec2(dot(inside, min(gap, vec4(1.0))), dot(inside, vec4(1.0)));
        }
        let sums = combine(vec4(own, 0.0, 0.0), true);
        if sums.y >= before || sums.y == 0.0 {
            break;
        }
        before = sums.y;
        reach = (sums.x + 1.0) / sums.y;
    }
    return reach;
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) index: u32) {
    thread = index;
    row_start = group.x * QUADS;
    var best = vec4(LOWEST);
    for (var quad = thread; quad < QUADS; quad += THREADS) {
        let at = row_start + quad;
        if GATED == 1u {
            scores[at] *= activate(gates[at]);
        } else {
            scores[at] = activate(scores[at]);
        }
        best = best_of(best, strengths(quad), quad);
    }
    if TOP_K > 0u || !IS_POINTWISE {
        peak = combine(best, false).x;
    }
    var limit = select(0xffffffffu, 0u, TOP_K == 1u);
    if TOP_K > 1u {
        limit = least_gap(f32(TOP_K), false);
    }

    var level = 0.0;
    if ACTIVATION == SOFTMAX {
        var own = vec4(0.0);
        for (var quad = thread; quad < QUADS; quad += THREADS) {
            own += select(vec4(0.0), weight(-gaps(quad)), is_kept(quad, limit));
        }
        level = total(own);
    } else if ACTIVATION == SPARSEMAX {
        level = support(limit);
    }
    for (var quad = thread; quad < QUADS; quad += THREADS) {
        var weights = scores[row_start + quad];
        if ACTIVATION == SOFTMAX {
            weights = weight(-gaps(quad)) / level;
        } else if ACTIVATION == SPARSEMAX {
            weights = max(level - gaps(quad), vec4(0.0));
        }
        if SCALED == 1u {
            weights *= scales[quad];
        }
        scores[row_start + quad] = select(vec4(0.0), weights, is_kept(quad, limit));
    }
}
