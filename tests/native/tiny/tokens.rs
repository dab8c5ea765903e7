//! The tiny model's vocabulary, in which text has one token for each byte.

use serde_json::{Map, Value, json};

const SPECIAL: [&str; 3] = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"];
pub const TURN_START: u32 = 1;
pub const TURN_END: u32 = 2;

/// Longer tokens that a model can write, though no merge leads to them. The last two each hold
/// half of a crab emoji.
const PIECES: [&[u8]; 4] = [b"ONE TWO", b" THREE", b"CRAB \xF0\x9F", b"\xA6\x80 END"];

pub const VOCABULARY: usize = SPECIAL.len() + PIECES.len() + 256;

pub const CHAT_TEMPLATE: &str = "{% for message in messages %}\
    {{ '<|im_start|>' + message['role'] + '\n' + message['content'] + '<|im_end|>\n' }}\
    {% endfor %}{% if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}";

/// Ids fall as bytes rise, so that sorting by text cannot pass for sorting by token ids.
pub fn encode(text: &str) -> Vec<u32> {
    text.bytes().map(|byte| VOCABULARY as u32 - 1 - u32::from(byte)).collect()
}

pub fn piece(bytes: &[u8]) -> u32 {
    (SPECIAL.len() + PIECES.iter().position(|piece| *piece == bytes).unwrap()) as u32
}

pub fn as_ascii(token: usize) -> Option<char> {
    u8::try_from(VOCABULARY - 1 - token).ok().filter(u8::is_ascii).map(char::from)
}

/// The character that stands for a byte in a byte-level vocabulary.
fn stand_in(byte: u8) -> char {
    let is_printable = |byte: &u8| matches!(byte, b'!'..=b'~' | 0xA1..=0xAC | 0xAE..);
    if is_printable(&byte) {
        return char::from(byte);
    }
    char::from_u32(256 + (0..byte).filter(|earlier| !is_printable(earlier)).count() as u32).unwrap()
}

pub fn tokenizer_json() -> Value {
    let spellings = (SPECIAL.iter().map(|special| special.to_string()))
        .chain(PIECES.iter().map(|piece| piece.iter().copied().map(stand_in).collect()))
        .chain((0..=u8::MAX).rev().map(|byte| stand_in(byte).to_string()));
    let vocab: Map<String, Value> =
        spellings.zip(0..).map(|(text, id)| (text, json!(id))).collect();
    let added_tokens = SPECIAL.map(|content| {
        json!({
            "id": vocab[content], "content": content, "special": true, "normalized": false,
            "single_word": false, "lstrip": false, "rstrip": false,
        })
    });
    let byte_level = json!({
        "type": "ByteLevel", "add_prefix_space": false, "trim_offsets": true, "use_regex": true,
    });
    json!({
        "version": "1.0", "truncation": null, "padding": null, "added_tokens": added_tokens,
        "normalizer": null, "pre_tokenizer": byte_level, "post_processor": null,
        "decoder": byte_level,
        "model": {
            "type": "BPE", "dropout": null, "unk_token": null, "continuing_subword_prefix": null,
            "end_of_word_suffix": null, "fuse_unk": false, "byte_fallback": false,
            "ignore_merges": false, "vocab": vocab, "merges": [],
        },
    })
}
