//! A GGUF file's tokenizer, as `tokenizer.json`.

use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use crate::error::{Result, bail};

// Token types.
const UNKNOWN: u64 = 2;
const CONTROL: u64 = 3;
const USER_DEFINED: u64 = 4;
/// SentencePiece's stand-in for a space.
const SPACE: &str = "▁";

/// The expression that Llama 3 and Qwen cut text with. They differ in how they group digits.
fn word_pattern(digits: &str) -> String {
    format!(
        r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{{L}}\p{{N}}]?\p{{L}}+|\p{{N}}{digits}| ?[^\s\p{{L}}\p{{N}}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
    )
}

pub fn tokenizer(metadata: &Value) -> Result<String> {
    let field = |name: &str| &metadata[format!("tokenizer.ggml.{name}")];
    let list = |name| field(name).as_array().map_or(&[][..], Vec::as_slice);
    let tokens: Vec<&str> =
        list("tokens").iter().map(|it| it.as_str().unwrap_or_default()).collect();
    let added =
        tokens.iter().zip(list("token_type")).enumerate().filter_map(|(id, (token, kind))| {
            let kind = kind.as_u64().filter(|kind| (UNKNOWN..=USER_DEFINED).contains(kind))?;
            Some(json!({
                "id": id, "content": token, "special": kind <= CONTROL, "normalized": false,
                "single_word": false, "lstrip": false, "rstrip": false,
            }))
        });
    let vocabulary: serde_json::Map<_, _> =
        tokens.iter().enumerate().map(|(id, &token)| (token.to_owned(), id.into())).collect();
    let mut file = json!({
        "version": "1.0", "truncation": null, "padding": null, "post_processor": null,
        "normalizer": null, "pre_tokenizer": null, "added_tokens": added.collect::<Vec<_>>(),
        "model": {
            "type": "BPE", "dropout": null, "unk_token": null, "continuing_subword_prefix": null,
            "end_of_word_suffix": null, "fuse_unk": false, "byte_fallback": false, "ignore_merges": false,
        },
    });
    file["model"]["vocab"] = vocabulary.into();
    match field("model").as_str().unwrap_or_default() {
        "gpt2" => {
            file["model"]["merges"] = list("merges").into();
            set_byte_level(&mut file, field("pre").as_str().unwrap_or("default"))?;
        }
        "llama" => {
            file["model"]["merges"] = merges_by_score(&tokens, list("scores"));
            set_sentence_piece(&mut file, field("add_space_prefix").as_bool().unwrap_or(true));
        }
        other => bail!(UnsupportedModel, "the GGUF file's tokenizer, {other:?}, is not supported"),
    }
    Ok(file.to_string())
}

fn set_byte_level(file: &mut Value, pre: &str) -> Result<()> {
    let bytes = |splits: bool| json!({ "type": "ByteLevel", "add_prefix_space": false, "trim_offsets": true, "use_regex": splits });
    let words = |digits| json!({ "type": "Split", "pattern": { "Regex": word_pattern(digits) }, "behavior": "Isolated", "invert": false });
    let steps = match pre {
        "gpt-2" => vec![bytes(true)],
        "smollm" => vec![json!({ "type": "Digits", "individual_digits": true }), bytes(true)],
        "qwen2" | "deepseek-r1-qwen" => vec![words(""), bytes(false)],
        "llama-bpe" | "llama3" | "llama-v3" => {
            file["model"]["ignore_merges"] = true.into();
            vec![words("{1,3}"), bytes(false)]
        }
        other => {
            bail!(UnsupportedModel, "the GGUF file's pre-tokenizer, {other:?}, is not supported")
        }
    };
    file["pre_tokenizer"] = json!({ "type": "Sequence", "pretokenizers": steps });
    file["decoder"] = bytes(true);
    Ok(())
}

fn set_sentence_piece(file: &mut Value, adds_space: bool) {
    let replace = |from: &str, to: &str| json!({ "type": "Replace", "pattern": { "String": from }, "content": to });
    let mut normalizers = vec![replace(" ", SPACE)];
    let mut decoders =
        vec![replace(SPACE, " "), json!({ "type": "ByteFallback" }), json!({ "type": "Fuse" })];
    if adds_space {
        normalizers.insert(0, json!({ "type": "Prepend", "prepend": SPACE }));
        decoders.push(json!({ "type": "Strip", "content": " ", "start": 1, "stop": 0 }));
    }
    file["model"]["byte_fallback"] = true.into();
    file["normalizer"] = json!({ "type": "Sequence", "normalizers": normalizers });
    file["decoder"] = json!({ "type": "Sequence", "decoders": decoders });
}

/// SentencePiece joins the two neighbours whose join scores highest, so every way of cutting a
/// token into two others is a merge, at that token's rank.
fn merges_by_score(tokens: &[&str], scores: &[Value]) -> Value {
    let ids: FxHashMap<&str, usize> = tokens.iter().copied().zip(0..).collect();
    let mut merges = Vec::new();
    for (token, score) in tokens.iter().zip(scores).filter(|(token, _)| token.len() <= 256) {
        let halves = token.char_indices().skip(1).map(|(at, _)| token.split_at(at));
        let known =
            halves.filter(|(left, right)| ids.contains_key(left) && ids.contains_key(right));
        merges.extend(known.map(|(left, right)| (score.as_f64().unwrap_or(0.0), [left, right])));
    }
    merges.sort_by(|a, b| b.0.total_cmp(&a.0));
    merges.into_iter().map(|(_, pair)| json!(pair)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::source::Description;
    use crate::text::Tokenizer;

    #[test]
    fn sentence_piece_joins_the_best_scoring_neighbours_and_falls_back_on_bytes() {
        let mut tokens =
            Vec::from(["<unk>", "▁", "a", "b", "c", "ab", "bc", "▁a"].map(String::from));
        tokens.extend((0..=255).map(|byte| format!("<0x{byte:02X}>")));
        let metadata = json!({
            "tokenizer.ggml.model": "llama",
            "tokenizer.ggml.tokens": tokens,
            "tokenizer.ggml.scores": [0, -9, -9, -9, -9, -3, -1, -5],
            "tokenizer.ggml.token_type": [2],
        });
        let description =
            Description { tokenizer: Some(tokenizer(&metadata).unwrap()), ..Default::default() };
        let tokenizer = Tokenizer::new(&description, tokens.len()).unwrap();
        let ids = tokenizer.encode_text("abc abé").unwrap();
        assert_eq!(ids, [7, 6, 1, 5, 8 + 0xC3, 8 + 0xA9]);
        assert_eq!(tokenizer.decode(&ids).unwrap(), "abc abé");
    }
}
