//! The header of a pack: a model as it was loaded, which a host keeps so as to load it again
//! quickly. `docs/cache.md` has the format.

use xxhash_rust::xxh3::xxh3_128;

use super::reader::Reader;
use super::source::Description;
use super::{ByteSink, ByteStream, MAX_TEXT_FILE_BYTES, damaged};
use crate::error::Result;
use crate::quant::Quant;

pub const MAGIC: [u8; 4] = *b"WFLM";
/// Matrices are numbered and fused as blueprints have them, so this rises when a blueprint changes.
const VERSION: u32 = 1;

/// Returns its checksum.
pub async fn write_header(
    sink: &dyn ByteSink,
    description: &Description,
    quant: Quant,
) -> Result<u128> {
    let json = serde_json::to_vec(&(description, quant)).expect("a description is plain data");
    sink.write(&[MAGIC, VERSION.to_le_bytes(), (json.len() as u32).to_le_bytes()].concat()).await?;
    sink.write(&json).await.map(|()| xxh3_128(&json))
}

/// After the magic.
pub async fn read_header(
    reader: &mut Reader<impl ByteStream>,
) -> Result<(Description, Quant, u128)> {
    let [version, length]: [u32; 2] = reader.value().await?;
    if version != VERSION || length as usize > 2 * MAX_TEXT_FILE_BYTES {
        return Err(damaged(&reader.name, format_args!("it is not a pack of version {VERSION}")));
    }
    let json = reader.bytes(length as usize).await?;
    let (description, quant) =
        serde_json::from_slice(&json).map_err(|error| damaged(&reader.name, error))?;
    Ok((description, quant, xxh3_128(&json)))
}
