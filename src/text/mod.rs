//! Text to tokens and back, with the model's own tokenizer and chat template.

mod stream;
mod template;
mod tokenizer;

pub use self::stream::TextStream;
pub use self::template::{ChatTemplate, Message, Piece};
pub use self::tokenizer::Tokenizer;
