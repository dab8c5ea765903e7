// Sums and maxima over a workgroup that takes one long row.

const THREADS = 256u;
const QUADS = WIDTH / 4u;
const LANES = vec4(0u, 1u, 2u, 3u);
const LOWEST = -3e38;

var<workgroup> partial: array<vec4<f32>, THREADS>;
var<private> thread: u32;

// Every thread's values: their sum, or else the one with the highest x and then the lowest y.
fn combine(own: vec4<f32>, sum: bool) -> vec4<f32> {
    partial[thread] = own;
    for (var half = THREADS / 2u; half > 0u; half /= 2u) {
        workgroupBarrier();
        if thread < half {
            let other = partial[thread + half];
            partial[thread] = select(better(partial[thread], other), partial[thread] + other, sum);
        }
    }
    return workgroupUniformLoad(&partial[0]);
}

fn better(a: vec4<f32>, b: vec4<f32>) -> vec4<f32> {
    return select(a, b, b.x > a.x || (b.x == a.x && b.y < a.y));
}

fn best_of(best: vec4<f32>, values: vec4<f32>, quad: u32) -> vec4<f32> {
    var result = best;
    for (var lane = 0u; lane < 4u; lane++) {
        result = better(result, vec4(values[lane], f32(quad * 4u + lane), 0.0, 0.0));
    }
    return result;
}

fn total(own: vec4<f32>) -> f32 {
    return dot(combine(own, true), vec4(1.0));
}

// The bits of the least gap that takes in `wanted` items, or that much weight. The kernel defines
// `gaps`: how far each item is behind the best. Such floats sort as their bits do. Two bits a round.
fn least_gap(wanted: f32, weighted: bool) -> u32 {
    var found = 0u;
    for (var shift = 30i; shift >= 0i; shift -= 2i) {
        let limits = vec3(found) | (vec3(1u, 2u, 3u) << vec3(u32(shift)));
        var within = vec3(0.0);
        for (var quad = thread; quad < QUADS; quad += THREADS) {
            let gap = gaps(quad);
            let amounts = select(vec4(1.0), weight(-gap), weighted);
            let bits = bitcast<vec4<u32>>(gap);
            within += amounts * mat3x4(vec4<f32>(bits < limits.xxxx), vec4<f32>(bits < limits.yyyy), vec4<f32>(bits < limits.zzzz));
        }
        let short = combine(vec4(within, 0.0), true).xyz < vec3(wanted);
        found |= dot(vec3<u32>(short), vec3(1u)) << u32(shift);
    }
    return found;
}
