//! Records that outlive the process. `docs/cache.md` has their format.

use std::pin::Pin;
use std::rc::Rc;

use xxhash_rust::xxh3::xxh3_128;

use crate::error::Result;

/// It is part of every name too, so records of different versions never meet.
const VERSION: &[u8; 8] = b"weftlm\x00\x01";
const HEADER_BYTES: usize = VERSION.len() + blake3::OUT_LEN;

pub type Pending<'a, T> = Pin<Box<dyn Future<Output = Result<T>> + 'a>>;

/// Where a host keeps records. Names are 64 hexadecimal digits. A name always gets an equivalent
/// record, so writers need no locks, and a torn record is caught when it is read.
pub trait Store {
    fn get<'a>(&'a self, name: &'a str) -> Pending<'a, Option<Vec<u8>>>;
    fn put<'a>(&'a self, name: &'a str, record: Vec<u8>) -> Pending<'a, ()>;
}

/// One model's view of a store.
#[derive(Clone)]
pub struct Records {
    pub store: Rc<dyn Store>,
    pub fingerprint: u128,
}

pub fn record_name(fingerprint: u128, key: &[u8]) -> blake3::Hash {
    blake3::Hasher::new().update(VERSION).update(&fingerprint.to_le_bytes()).update(key).finalize()
}

impl Records {
    /// `None` unless the record is there, whole, of this length and written under this name.
    pub async fn get(&self, key: &[u8], words: usize) -> Option<Vec<u32>> {
        let name = record_name(self.fingerprint, key);
        let record = self.store.get(&name.to_hex()).await.ok()??;
        let (content, checksum) = record.split_last_chunk()?;
        let payload = content.strip_prefix(VERSION)?.strip_prefix(name.as_bytes())?;
        let is_sound = payload.len() == words * size_of::<u32>()
            && xxh3_128(content) == u128::from_le_bytes(*checksum);
        is_sound.then(|| bytemuck::pod_collect_to_vec(payload))
    }

    /// Returns the record's size.
    pub async fn put(&self, key: &[u8], payload: &[u32]) -> Result<u64> {
        let name = record_name(self.fingerprint, key);
        let size = HEADER_BYTES + size_of_val(payload) + size_of::<u128>();
        let mut record = Vec::with_capacity(size);
        for part in [VERSION, &name.as_bytes()[..], bytemuck::cast_slice(payload)] {
            record.extend_from_slice(part);
        }
        record.extend(xxh3_128(&record).to_le_bytes());
        self.store.put(&name.to_hex(), record).await?;
        Ok(size as u64)
    }
}
