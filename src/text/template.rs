//! The model's chat template. It is rendered around placeholders, so users' text never passes
//! through it and stays distinct from its markup.

use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, ErrorKind};
use serde_json::{Value, json};

use crate::error::{ErrorCode, Result, bail};
use crate::format::source::Description;

/// A private-use character, put on both sides of a message's number.
const MARK: char = '\u{f8f0}';
/// Instructions that a template may run. Real ones need a few hundred a message.
const FUEL: u64 = 1_000_000;

pub struct Message<'a> {
    pub role: &'static str,
    pub content: &'a str,
}

#[derive(Clone, Debug)]
pub enum Piece {
    Markup(String),
    Text(String),
}

pub struct ChatTemplate {
    source: Option<String>,
    settings: Value,
}

impl ChatTemplate {
    pub fn new(description: &Description) -> Self {
        let settings = description.tokenizer_config.clone();
        let embedded = match &settings["chat_template"] {
            Value::Array(named) => named
                .iter()
                .find(|entry| entry["name"] == "default")
                .map(|entry| &entry["template"]),
            single => Some(single),
        };
        let source = embedded.and_then(Value::as_str).or(description.template.as_deref());
        Self { source: source.map(str::to_owned), settings }
    }

    pub fn exists(&self) -> bool {
        self.source.is_some()
    }

    pub fn end_token(&self) -> Option<&str> {
        self.special_token("eos_token")
    }

    fn special_token(&self, name: &str) -> Option<&str> {
        self.settings[name].as_str().or(self.settings[name]["content"].as_str())
    }

    /// The prompt for the assistant's next turn, cut just before the content of each user message.
    pub fn render(&self, messages: &[Message]) -> Result<Vec<Vec<Piece>>> {
        let Some(source) = &self.source else {
            bail!(
                InvalidRequest,
                "this model has no chat template; give it a prompt, not a question"
            );
        };
        let rendered = self.fill(source, messages).map_err(|error| {
            ErrorCode::UnsupportedModel.because(format_args!("the chat template failed: {error}"))
        })?;
        let (mut sections, mut section) = (Vec::new(), Vec::new());
        for (index, part) in rendered.split(MARK).enumerate() {
            match part
                .parse()
                .ok()
                .and_then(|number: usize| messages.get(number))
                .filter(|_| index % 2 == 1)
            {
                Some(message) => {
                    if message.role == "user" {
                        sections.push(std::mem::take(&mut section));
                    }
                    section.push(Piece::Text(message.content.to_owned()));
                }
                None => section.push(Piece::Markup(part.to_owned())),
            }
        }
        if sections.len() != messages.iter().filter(|message| message.role == "user").count() {
            bail!(UnsupportedModel, "the chat template does not show each user message once");
        }
        sections.push(section);
        Ok(sections)
    }

    fn fill(
        &self,
        source: &str,
        messages: &[Message],
    ) -> std::result::Result<String, minijinja::Error> {
        let mut environment = Environment::new();
        environment
            .set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
        environment.set_fuel(Some(FUEL));
        environment
            .set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
        environment.add_function("raise_exception", |message: String| {
            Err::<(), _>(minijinja::Error::new(ErrorKind::InvalidOperation, message))
        });
        let messages = messages.iter().enumerate().map(|(number, message)| {
            json!({ "role": message.role, "content": format!("{MARK}{number}{MARK}") })
        });
        let context = json!({
            "messages": messages.collect::<Vec<_>>(),
            "add_generation_prompt": true,
            // Qwen3 would otherwise spend its answer on thinking aloud.
            "enable_thinking": false,
            "bos_token": self.special_token("bos_token").unwrap_or_default(),
            "eos_token": self.end_token().unwrap_or_default(),
        });
        environment.render_str(source, Serde(context))
    }
}
