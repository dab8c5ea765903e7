use std::collections::HashSet;

use naga::valid::{Capabilities, ValidationFlags, Validator};
use pollster::block_on;

use super::kernel::{ShardShape, Variant};
use super::*;
use crate::batch::{MAX_ROWS, PageId};
use crate::kv::KvFormat;
use crate::program::{
    Activation, AttentionShape, Finish, Fire, LayerNorm, Linear, Lookup, Mix, Op, RmsNorm,
};
use crate::quant::{Format, Matrix};

const SHAPE: AttentionShape =
    AttentionShape { layers: 1, heads: 6, kv_heads: 2, head_size: 64, kv_format: KvFormat::F16 };

/// Every kernel with every weight format and finish.
fn variants(shape: AttentionShape) -> HashSet<Variant> {
    let mut program = Program::new(shape, Vec::new());
    let [input, output] = [0; 2].map(|_| program.add_buffer(MAX_ROWS, 256));
    let (vector, weights) = (program.add_vector(vec![0.0; 256]), MatrixId(0));
    program.ops = vec![
        Op::Embed { table: weights, by: Lookup::Token, output },
        Op::Embed { table: weights, by: Lookup::Position, output },
        Op::LayerNorm(LayerNorm {
            input,
            output,
            gain: vector,
            bias: vector,
            width: 250,
            epsilon: 1e-5,
        }),
        Op::Attend { layer: 0, queries: input, output },
        Op::Pick { logits: input, vocabulary: 250 },
    ];
    let finishes = [
        Finish::Store,
        Finish::Add,
        Finish::Activate(Activation::Gelu),
        Finish::SwiGlu,
        Finish::Qkv { layer: 0 },
    ];
    for (index, finish) in finishes.into_iter().enumerate() {
        let norm = (index % 2 == 0).then_some(RmsNorm { gain: vector, width: 250, epsilon: 1e-5 });
        let bias = (index >= 2).then_some(vector);
        program.ops.push(Op::Linear(Linear { input, norm, weights, bias, finish, output }));
    }
    program.ops.push(Op::NormHeads(crate::program::NormHeads {
        layer: 0,
        buffer: input,
        gains: [vector; 2],
        epsilon: 1e-6,
    }));
    program.record = Some(output);
    program.ops.push(Op::Record { input, column: 0 });
    program.ops.push(Op::Mix(Mix {
        weights: input,
        values: weights,
        bias: Some(vector),
        adds: true,
        output,
    }));
    for (activation, top_k) in
        [(Activation::Silu, None), (Activation::Softmax, Some(1)), (Activation::Sparsemax, Some(9))]
    {
        let (gates, scales) = (top_k.is_none().then_some(input), Some(vector));
        program.ops.push(Op::Fire(Fire {
            scores: output,
            gates,
            entries: 250,
            activation,
            top_k,
            scales,
        }));
    }
    let mut variants = HashSet::new();
    for format in [Format::F32, Format::F16, Format::Bf16, Format::Q8, Format::Q4] {
        let shards = |_| vec![ShardShape { format, first_row: 0, rows: 256, columns: 256 }];
        let dispatches =
            [false, true].into_iter().flat_map(|decoding| compile(&program, shards, decoding));
        variants.extend(dispatches.map(|dispatch| dispatch.variant));
    }
    variants
}

#[test]
fn every_variant_is_valid_within_default_limits() {
    let limits = wgpu::Limits::defaults();
    for (head_size, kv_format) in
        [(16, KvFormat::F16), (80, KvFormat::Q8), (AttentionShape::MAX_HEAD_SIZE, KvFormat::F16)]
    {
        for variant in variants(AttentionShape { head_size, kv_format, ..SHAPE }) {
            let source = variant.source();
            let module = naga::front::wgsl::parse_str(&source)
                .unwrap_or_else(|error| panic!("{variant:?}: {}", error.emit_to_string(&source)));
            Validator::new(ValidationFlags::all(), Capabilities::default())
                .validate(&module)
                .unwrap_or_else(|error| panic!("{variant:?}: {}", error.emit_to_string(&source)));
            let globals = module.global_variables.iter().map(|(_, global)| global);
            let shared: u32 = globals
                .filter(|global| global.space == naga::AddressSpace::WorkGroup)
                .map(|global| module.types[global.ty].inner.size(module.to_ctx()))
                .sum();
            assert!(shared <= limits.max_compute_workgroup_storage_size, "{variant:?}");
            let threads: u32 = module.entry_points[0].workgroup_size.iter().product();
            assert!(threads <= limits.max_compute_invocations_per_workgroup, "{variant:?}");
        }
    }
}

#[test]
fn a_matrix_too_large_for_one_binding_gives_the_same_results() {
    let results = [usize::MAX, 64 * 32].map(|shard_bytes| {
        let mut rng = fastrand::Rng::with_seed(3);
        let mut table = Matrix::zeroed(Format::Q8, 160, 64).unwrap();
        (0..160).for_each(|row| table.set_row(row, &[0; 64].map(|_| rng.f32() - 0.5)));
        let context = block_on(Context::open(true)).unwrap();
        let mut uploads = Uploads { shard_bytes, ..Uploads::new(context) };
        let weights = MatrixId(0);
        uploads.set(weights, &table);
        assert_eq!(uploads.shards[&weights].len(), if shard_bytes == usize::MAX { 1 } else { 5 });

        let mut program = Program::new(SHAPE, Vec::new());
        let (input, output) = (program.add_buffer(4, 64), program.add_buffer(4, 160));
        let head = Linear { input, norm: None, weights, bias: None, finish: Finish::Store, output };
        program.ops =
            vec![Op::Embed { table: weights, by: Lookup::Token, output: input }, Op::Linear(head)];
        let mut gpu = block_on(Gpu::new(uploads, &program)).unwrap();
        let rows = block_on(gpu.read_rows(weights, &[159, 0, 33])).unwrap();
        for (row, found) in [159, 0, 33].into_iter().zip(rows) {
            let mut expected = vec![0.0; 64];
            table.add_row(row, 1.0, &mut expected);
            assert_eq!(found, expected);
        }
        [(Pass::Score, &[0, 31, 32, 159][..]), (Pass::Decode, &[100])].map(|(pass, tokens)| {
            let mut batch = Batch::new(pass);
            batch.push(tokens, 0, &[PageId(0)], &[]);
            block_on(gpu.run(&batch)).unwrap();
            block_on(gpu.read(output)).unwrap()
        })
    });
    assert!(results[0][1][100] > 1.0, "a row's product with itself is large");
    assert_eq!(results[0], results[1]);
}
