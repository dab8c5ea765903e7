//! One attention layer, for what requests cannot reach: span biases and each instruction set.

use fearless_simd::Level;
use pollster::block_on;

use super::*;
use crate::batch::{MAX_ROWS, Pass, Span, spans};
use crate::kv::KvFormat;
use crate::program::{AttentionShape, Finish, Linear, Lookup, Op};
use crate::quant::Format;

const WIDTH: usize = 64;
const ATTENDED: BufferId = BufferId(2);
const PAGES: [PageId; 3] = [PageId(2), PageId(0), PageId(1)];

fn layer(mut loader: Loader, format: Format, kv_format: KvFormat) -> Backend {
    let mut rng = fastrand::Rng::with_seed(1);
    for (id, rows) in [64, 2 * WIDTH].into_iter().enumerate() {
        let mut matrix = Matrix::zeroed(format, rows, WIDTH).unwrap();
        (0..rows).for_each(|row| matrix.set_row(row, &[0; WIDTH].map(|_| 1.4 * rng.f32() - 0.7)));
        loader.add(MatrixId(id), matrix);
    }
    let shape = AttentionShape { layers: 1, heads: 2, kv_heads: 1, head_size: 32, kv_format };
    let mut program = Program::new(shape, [1.0, 0.0].repeat(128 * 16));
    let [input, queries, output] =
        [WIDTH, 2 * WIDTH, WIDTH].map(|width| program.add_buffer(MAX_ROWS, width));
    let (weights, finish) = (MatrixId(1), Finish::Qkv { layer: 0 });
    program.ops = vec![
        Op::Embed { table: MatrixId(0), by: Lookup::Token, output: input },
        Op::Linear(Linear { input, norm: None, weights, bias: None, finish, output: queries }),
        Op::Attend { layer: 0, queries, output },
    ];
    let mut backend = block_on(loader.finish(program)).unwrap();
    backend.grow_pages(4, 4).unwrap();
    let mut block = Batch::new(Pass::Encode);
    block.push(&(0..37).collect::<Vec<_>>(), 0, &PAGES, &[]);
    block_on(backend.run(&block)).unwrap();
    backend
}

fn open(device: Device) -> Loader {
    block_on(Loader::open(device, None)).unwrap().0
}

/// What a few rows, and then one, get from attending to `context`.
fn attend(backend: &mut Backend, context: &[Span]) -> Vec<f32> {
    let results = [(Pass::Encode, 13), (Pass::Decode, 1)].map(|(pass, rows)| {
        let mut batch = Batch::new(pass);
        batch.push(&(40..40 + rows).collect::<Vec<_>>(), 0, &[PageId(3)], context);
        block_on(backend.run(&batch)).unwrap();
        block_on(backend.read(ATTENDED)).unwrap()[..rows as usize * WIDTH].to_vec()
    });
    results.concat()
}

fn block(bias: f32) -> Vec<Span> {
    spans(&PAGES, 37, 37, bias).collect()
}

fn distance(left: &[f32], right: &[f32]) -> f32 {
    left.iter().zip(right).map(|(left, right)| (left - right).abs()).max_by(f32::total_cmp).unwrap()
}

#[test]
fn a_bias_of_ln_2_equals_reading_twice() {
    for device in [Device::Cpu, Device::Gpu] {
        let backend = &mut layer(open(device), Format::F32, KvFormat::F16);
        let biased = attend(backend, &block(2_f32.ln()));
        assert!(distance(&biased, &attend(backend, &block(0.0).repeat(2))) < 1e-5, "{device:?}");
        assert!(distance(&biased, &attend(backend, &block(0.0))) > 0.1, "{device:?}");
    }
}

#[test]
fn every_instruction_set_agrees_with_the_gpu() {
    let best = Level::new();
    let levels = cfg_select! {
        target_arch = "x86_64" => [Some(best), best.as_avx2().map(Level::Avx2), best.as_sse4_2().map(Level::Sse4_2), Some(Level::baseline())],
        _ => [Some(best)],
    };
    for format in [Format::F32, Format::F16, Format::Bf16, Format::Q8, Format::Q4] {
        let expected = attend(&mut layer(open(Device::Gpu), format, KvFormat::F16), &block(0.0));
        for level in levels.into_iter().flatten() {
            let mut uploads = cpu::Uploads::new(None).unwrap();
            uploads.level = level;
            let found =
                attend(&mut layer(Loader::Cpu(uploads), format, KvFormat::F16), &block(0.0));
            assert!(distance(&found, &expected) < 0.01, "{format:?} on {level:?}");
        }
    }
}

#[test]
fn a_page_written_by_one_backend_reads_the_same_on_the_other() {
    for kv_format in [KvFormat::F16, KvFormat::Q8] {
        for [from, to] in [[Device::Cpu, Device::Gpu], [Device::Gpu, Device::Cpu]] {
            // The source has rougher weights, so its pages differ from those that they replace.
            let mut source = layer(open(from), Format::Q4, kv_format);
            let mut target = layer(open(to), Format::F32, kv_format);
            let mut twin = layer(open(from), Format::F32, kv_format);
            let before = attend(&mut target, &block(0.0));
            for (page, image) in PAGES.into_iter().zip(block_on(source.read_pages(&PAGES)).unwrap())
            {
                target.write_page(page, &image);
                twin.write_page(page, &image);
            }
            let after = attend(&mut target, &block(0.0));
            assert!(
                distance(&after, &attend(&mut twin, &block(0.0))) < 0.01,
                "{kv_format:?} to {to:?}"
            );
            assert!(distance(&after, &before) > 0.05, "{kv_format:?} to {to:?}");
        }
    }
}
