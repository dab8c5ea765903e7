//! Blocks that outlive their engine.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::rc::Rc;

use pollster::block_on;
use tempfile::tempdir;
use weftlm::{
    Device, Engine, ErrorCode, FolderStore, IndexReport, KvFormat, LoadOptions, Quant, Shard,
};

use crate::support::compare::{assert_error, assert_identical};
use crate::support::notes::{about, ask_on, collect, edited, notes};
use crate::support::{load, unquantised};
use crate::tiny::TinyModel;

on_both_backends!(a_new_engine_reads_what_was_indexed, a_record_holds_nothing_of_other_blocks);

const NOTES: usize = 8;

fn with_store(options: LoadOptions, folder: &Path, saves: bool) -> Engine {
    let mut engine = load(&TinyModel::standard(), options);
    engine.set_store(Rc::new(FolderStore::new(folder)), saves);
    engine
}

fn on_cpu(folder: &Path) -> Engine {
    with_store(unquantised(Device::Cpu), folder, false)
}

fn index(mut engine: Engine, shard: Shard) -> IndexReport {
    block_on(engine.index(&collect(notes(NOTES)), &about(0), shard, |_| {})).unwrap()
}

fn records(folder: &Path) -> BTreeMap<String, Vec<u8>> {
    let entries = fs::read_dir(folder).unwrap().map(Result::unwrap);
    entries
        .map(|entry| (entry.file_name().into_string().unwrap(), fs::read(entry.path()).unwrap()))
        .collect()
}

fn a_new_engine_reads_what_was_indexed(device: Device) {
    for kv in [KvFormat::F16, KvFormat::Q8] {
        let (folder, options) =
            (tempdir().unwrap(), LoadOptions { kv: Some(kv), ..unquantised(device) });
        let ask = || {
            ask_on(
                &mut with_store(options, folder.path(), false),
                &collect(notes(NOTES)),
                &about(3),
            )
        };
        let computed = ask();
        assert!(records(folder.path()).is_empty(), "a question wrote to the store unasked");
        assert_eq!(
            index(with_store(options, folder.path(), false), Shard::default()).encoded_parts,
            NOTES
        );
        let restored = ask();
        assert_identical(&restored, &computed);
        assert!(restored.usage.computed_tokens < 30, "{:?}", restored.usage);
        assert_eq!(
            restored.usage.cached_tokens + restored.usage.computed_tokens,
            restored.usage.prompt_tokens
        );
    }
}

fn a_record_holds_nothing_of_other_blocks(device: Device) {
    let [clean, used] = [false, true].map(|uses_pages_first| {
        let folder = tempdir().unwrap();
        let mut engine = with_store(unquantised(device), folder.path(), false);
        if uses_pages_first {
            ask_on(&mut engine, &collect(notes(19)), &about(1));
            engine.clear_cache();
        }
        index(engine, Shard::default());
        records(folder.path())
    });
    assert!(clean == used);
}

#[test]
fn questions_save_blocks_when_told_to_and_never_themselves() {
    let (saved, indexed) = (tempdir().unwrap(), tempdir().unwrap());
    ask_on(
        &mut with_store(unquantised(Device::Cpu), saved.path(), true),
        &collect(notes(NOTES)),
        &about(3),
    );
    index(on_cpu(indexed.path()), Shard::default());
    assert!(records(saved.path()) == records(indexed.path()));
}

#[test]
fn shards_merge_by_copying_and_indexing_resumes() {
    let [merged, whole] = [0; 2].map(|_| tempdir().unwrap());
    index(on_cpu(whole.path()), Shard::default());
    let mut encoded = 0;
    for number in 1..=2 {
        let shard = tempdir().unwrap();
        encoded += index(on_cpu(shard.path()), Shard { number, count: 3 }).encoded_parts;
        records(shard.path())
            .into_iter()
            .for_each(|(name, record)| fs::write(merged.path().join(name), record).unwrap());
    }
    assert!(0 < encoded && encoded < NOTES, "{encoded}");
    assert_eq!(index(on_cpu(merged.path()), Shard::default()).encoded_parts, NOTES - encoded);
    assert_eq!(
        index(on_cpu(merged.path()), Shard::default()),
        IndexReport { parts: NOTES, ..Default::default() }
    );
    assert!(records(merged.path()) == records(whole.path()));
}

#[test]
fn damaged_and_misplaced_records_are_recomputed() {
    let folder = tempdir().unwrap();
    index(on_cpu(folder.path()), Shard::default());
    let (sound, collection) = (records(folder.path()), collect(notes(NOTES)));
    let expected = ask_on(&mut on_cpu(folder.path()), &collection, &about(3));
    let others: Vec<_> = sound.values().cycle().skip(1).take(sound.len()).collect();
    for (kind, ((name, record), other)) in sound.iter().zip(others).enumerate() {
        let mut damaged = record.clone();
        match kind % 5 {
            0 => damaged[record.len() / 2] ^= 1,
            1 => damaged.truncate(record.len() - 4),
            2 => damaged.clear(),
            3 => damaged[7] += 1,
            _ => damaged.clone_from(other),
        }
        fs::write(folder.path().join(name), damaged).unwrap();
    }
    let answer = ask_on(&mut on_cpu(folder.path()), &collection, &about(3));
    assert_eq!(answer.usage.cached_tokens, 0);
    assert_identical(&answer, &expected);
    index(on_cpu(folder.path()), Shard::default());
    assert!(records(folder.path()) == sound, "indexing again mends the store");
}

#[test]
fn records_of_other_weights_or_texts_are_not_used() {
    let folder = tempdir().unwrap();
    index(on_cpu(folder.path()), Shard::default());
    let mut collection = collect(notes(NOTES));
    let mut tuned = TinyModel::standard();
    tuned.tensor_mut("model.layers.1.mlp.up_proj.weight").values[5] += 0.25;
    let same = unquantised(Device::Cpu);
    for (model, options) in [
        (&tuned, same),
        (&TinyModel::standard(), LoadOptions { quant: Some(Quant::Q8), ..same }),
        (&TinyModel::standard(), LoadOptions { kv: Some(KvFormat::Q8), ..same }),
    ] {
        let mut engine = load(model, options);
        engine.set_store(Rc::new(FolderStore::new(folder.path())), false);
        assert_eq!(ask_on(&mut engine, &collection, &about(3)).usage.cached_tokens, 0);
    }
    collection.put_block(edited(4, "a note with new text"));
    let fresh = ask_on(&mut load(&TinyModel::standard(), same), &collection, &about(3));
    assert_identical(&ask_on(&mut on_cpu(folder.path()), &collection, &about(3)), &fresh);
}

#[test]
fn a_store_that_cannot_be_written_fails_indexing_but_not_a_question() {
    let (file, collection) = (tempfile::NamedTempFile::new().unwrap(), collect(notes(NOTES)));
    let mut engine = with_store(unquantised(Device::Cpu), file.path(), true);
    assert_eq!(ask_on(&mut engine, &collection, &about(3)).blocks.len(), NOTES);
    let indexed = block_on(engine.index(&collection, &about(0), Shard::default(), |_| {}));
    assert_error(indexed, ErrorCode::Io, "cannot use the store");
}
