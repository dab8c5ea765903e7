// What the two kernels of decoding attention hand over. Span i belongs to split i % SPLITS.

// A split's highest score, and its weights and weighted values relative to that score.
struct Split {
    peak: f32,
    total: f32,
    sums: array<vec4<f32>, HEAD_QUADS>,
}

@group(1) @binding(0) var<storage, read_write> splits: array<array<Split, SPLITS>, HEADS>;
// If traced: for each head and span, the log of its summed weights.
@group(1) @binding(1) var<storage, read_write> span_logs: array<f32>;
