//! Draws sentences and questions from the relations, subjects and lead-ins in `calibration/text`.

use fastrand::Rng;

use crate::kb::Phrase;
use crate::kb::fact::phrase;

macro_rules! text {
    ($($name:literal),+) => {
        concat!($(include_str!(concat!("../../../calibration/text/", $name, ".txt")), "\n\n"),+)
    };
}

const RELATIONS: &str = text!("people", "places", "things", "work", "leisure");
const SUBJECTS: &str = text!("subjects");
const LEAD_INS: &str = text!("lead-ins");

pub enum Setting {
    Raw,
    /// The text is the start of the reply to this message.
    Reply(String),
}

pub struct Sample {
    pub relation: usize,
    pub phrasing: usize,
    /// A bit for each kind of subject that the relation suits.
    pub kinds: u32,
    /// Whether this is the form that a fact's key is made from.
    pub is_as_stored: bool,
    pub setting: Setting,
    /// The object comes next.
    pub text: String,
    /// The bytes of `text` before the subject is known. Facts cannot fire there.
    pub unknown: usize,
    pub object: String,
    pub ending: &'static str,
}

impl Sample {
    pub fn opens_reply(&self) -> bool {
        self.text.is_empty()
    }
}

struct Relation {
    name: &'static str,
    kinds: u32,
    objects: Vec<&'static str>,
    phrasings: Vec<String>,
}

struct Corpus {
    /// The names of each kind.
    subjects: Vec<(&'static str, Vec<&'static str>)>,
    lead_ins: Vec<&'static str>,
    relations: Vec<Relation>,
}

/// Two for each phrasing, in random order: one as a fact would be stored, and one in some context.
pub fn samples(can_chat: bool) -> Vec<Sample> {
    let (corpus, mut rng) = (Corpus::read(), Rng::with_seed(1));
    let mut samples = Vec::new();
    for (index, relation) in corpus.relations.iter().enumerate() {
        for wording in &relation.phrasings {
            let phrasing = samples.len() / 2;
            for is_as_stored in [true, false] {
                let subject = corpus.subject(relation, &mut rng);
                let phrase = phrase(subject, wording);
                let (setting, text) = match phrase {
                    Phrase::Question(text) if is_as_stored && can_chat => {
                        (Setting::Reply(text), String::new())
                    }
                    _ if is_as_stored => (Setting::Raw, phrase.text().to_owned()),
                    _ => corpus.context(relation, subject, phrase, can_chat, &mut rng),
                };
                let unknown = match setting {
                    Setting::Raw => text.rfind(subject).map_or(0, |at| at + subject.len()),
                    Setting::Reply(_) => 0,
                };
                // Users' objects need not look like their kind.
                let source =
                    if rng.f32() < 0.1 { pick(&corpus.relations, &mut rng) } else { relation };
                samples.push(Sample {
                    relation: index,
                    phrasing,
                    kinds: relation.kinds,
                    is_as_stored,
                    setting,
                    text,
                    unknown,
                    object: (*pick(&source.objects, &mut rng)).to_owned(),
                    ending: pick::<&str>(&["", "", "", "", "", ".", ",", " and"], &mut rng),
                });
            }
        }
    }
    rng.shuffle(&mut samples);
    samples
}

fn pick<'a, T>(items: &'a [T], rng: &mut Rng) -> &'a T {
    &items[rng.usize(..items.len())]
}

impl Corpus {
    fn read() -> Self {
        let kinds = SUBJECTS.lines().filter_map(|line| line.split_once(": "));
        let subjects: Vec<_> =
            kinds.map(|(kind, names)| (kind, names.split(" | ").collect())).collect();
        let mut relations: Vec<Relation> = Vec::new();
        for block in RELATIONS.split("\n\n").map(str::trim).filter(|block| !block.is_empty()) {
            let mut lines = block.lines();
            let (kinds, name) = lines.next().and_then(|it| it.split_once("] ")).expect("a heading");
            let objects = lines.next().and_then(|it| it.strip_prefix("= ")).expect("objects");
            // A relation may be in several files, for different kinds of subject.
            let at = relations.iter().position(|it| it.name == name).unwrap_or_else(|| {
                let phrasings = vec![name.to_owned(), format!("What is the {name} of {{}}?")];
                relations.push(Relation { name, kinds: 0, objects: Vec::new(), phrasings });
                relations.len() - 1
            });
            let suits = subjects.iter().zip(0..).filter(|((kind, _), _)| kinds.contains(kind));
            relations[at].kinds |= suits.map(|(_, bit)| 1 << bit).sum::<u32>();
            relations[at].objects.extend(objects.split(" | "));
            relations[at].phrasings.extend(lines.map(str::to_owned));
        }
        Self { subjects, lead_ins: LEAD_INS.trim().lines().collect(), relations }
    }

    /// Often of the wrong kind, or else a subject's kind would pass for a sign of the relation.
    fn subject(&self, relation: &Relation, rng: &mut Rng) -> &'static str {
        let any = rng.f32() < 0.3;
        let kinds =
            self.subjects.iter().zip(0..).filter(|(_, bit)| any || relation.kinds >> bit & 1 == 1);
        let ((_, names), _) = *pick(&kinds.collect::<Vec<_>>(), rng);
        pick::<&str>(names, rng)
    }

    fn context(
        &self,
        relation: &Relation,
        subject: &str,
        phrase: Phrase,
        can_chat: bool,
        rng: &mut Rng,
    ) -> (Setting, String) {
        let lead_in = pick(&self.lead_ins, rng);
        let opening = |message| (Setting::Reply(message), String::new());
        match (phrase, if can_chat { rng.u32(..10) } else { 9 }) {
            (Phrase::Cloze(text), 0) => opening(text),
            (Phrase::Cloze(text), 1) => {
                let questions: Vec<_> =
                    relation.phrasings.iter().filter(|it| it.ends_with('?')).collect();
                (Setting::Reply(pick(&questions, rng).replace("{}", subject)), text)
            }
            (Phrase::Cloze(text), _) => {
                (Setting::Raw, format!("{lead_in}{}{text}", pick(&[" ", " ", "\n"], rng)))
            }
            (Phrase::Question(text), 0..2) => opening(text.replace('?', "")),
            (Phrase::Question(text), 2..6) => {
                opening(format!("{lead_in} {}\n\n{text}", pick(&self.lead_ins, rng)))
            }
            (Phrase::Question(text), _) => {
                (Setting::Raw, text + pick::<&str>(&["", " Answer:", "\nA:", " It is"], rng))
            }
        }
    }
}
