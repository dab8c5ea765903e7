//! Reads a file once, from start to end, and says where it was cut short.

use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};

use super::gguf::Blocks;
use super::{ByteStream, damaged};
use crate::error::{Result, bail};
use crate::quant::Format;

const CHUNK_BYTES: usize = 1 << 16;

/// How a checkpoint stores a tensor's values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Floats(Format),
    Blocks(Blocks),
}

pub struct StoredTensor {
    pub name: String,
    /// Or else the name of one that cannot be read.
    pub encoding: std::result::Result<Encoding, String>,
    pub shape: Vec<usize>,
    /// In the file.
    pub start: u64,
    /// Whether each head's rows are already in the pairs that rotate together.
    pub is_paired: bool,
}

/// A file whose header has been read, and its tensors in file order.
pub struct Shard<S> {
    pub reader: Reader<S>,
    pub tensors: Vec<StoredTensor>,
}

pub struct Reader<S> {
    pub name: String,
    stream: S,
    /// Headers are read a few bytes at a time, and a host's reads may be slow.
    ahead: std::io::Cursor<Vec<u8>>,
    pub position: u64,
    /// Known once the header is read.
    pub length: Option<u64>,
    /// Words, so that any float type is aligned.
    chunk: Vec<u32>,
}

impl<S: ByteStream> Reader<S> {
    pub fn new(name: &str, stream: S) -> Self {
        let (ahead, chunk) = Default::default();
        Self { name: name.to_owned(), stream, ahead, position: 0, length: None, chunk }
    }

    pub async fn fill(&mut self, mut bytes: &mut [u8]) -> Result<()> {
        while !bytes.is_empty() {
            let mut count = std::io::Read::read(&mut self.ahead, bytes).unwrap_or(0);
            if count == 0 && bytes.len() < CHUNK_BYTES {
                self.ahead.set_position(0);
                let ahead = self.ahead.get_mut();
                ahead.resize(CHUNK_BYTES, 0);
                let filled = self.stream.read(ahead).await?;
                ahead.truncate(filled);
                count = std::io::Read::read(&mut self.ahead, bytes).unwrap_or(0);
            } else if count == 0 {
                count = self.stream.read(bytes).await?;
            }
            if count == 0 {
                let Self { name, position, length, .. } = self;
                let whole = length.map_or(String::new(), |length| format!(" of {length} bytes"));
                bail!(ModelDamaged, "{name} is truncated: it ends at byte {position}{whole}");
            }
            self.position += count as u64;
            bytes = &mut bytes[count..];
        }
        Ok(())
    }

    pub async fn value<T: bytemuck::Pod>(&mut self) -> Result<T> {
        let mut value = T::zeroed();
        self.fill(bytemuck::bytes_of_mut(&mut value)).await.map(|()| value)
    }

    /// It grows as they arrive, so a false length takes no more memory than the file has bytes.
    pub async fn bytes(&mut self, count: usize) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        for start in (0..count).step_by(CHUNK_BYTES) {
            bytes.resize(count.min(start + CHUNK_BYTES), 0);
            self.fill(&mut bytes[start..]).await?;
        }
        Ok(bytes)
    }

    pub async fn skip_to(&mut self, position: u64) -> Result<()> {
        if position < self.position {
            return Err(damaged(&self.name, "its tensors overlap"));
        }
        while self.position < position {
            self.bytes((position - self.position).min(CHUNK_BYTES as u64) as usize).await?;
        }
        Ok(())
    }

    /// Fills `values`, which is a whole number of any blocks.
    pub async fn floats(&mut self, encoding: Encoding, values: &mut [f32]) -> Result<()> {
        let count = encoding.bytes(values.len() as u64) as usize;
        let mut chunk = std::mem::take(&mut self.chunk);
        chunk.resize(count.div_ceil(size_of::<u32>()), 0);
        let bytes = &mut bytemuck::cast_slice_mut(&mut chunk)[..count];
        self.fill(bytes).await?;
        match encoding {
            Encoding::Floats(Format::F16) => {
                bytemuck::cast_slice::<_, f16>(bytes).convert_to_f32_slice(values)
            }
            Encoding::Floats(Format::Bf16) => {
                bytemuck::cast_slice::<_, bf16>(bytes).convert_to_f32_slice(values)
            }
            Encoding::Floats(_) => values.copy_from_slice(bytemuck::cast_slice(bytes)),
            Encoding::Blocks(blocks) => blocks.decode(bytes, values),
        }
        self.chunk = chunk;
        Ok(())
    }
}

impl Encoding {
    pub fn bytes(self, values: u64) -> u64 {
        match self {
            Self::Floats(format) => values * format.bits() as u64 / 8,
            Self::Blocks(blocks) => values / blocks.values() as u64 * blocks.bytes() as u64,
        }
    }
}
