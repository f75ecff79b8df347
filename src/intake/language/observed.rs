//! Matches a description of what happened to the operators and their failures.

use std::sync::LazyLock;

use regex::Regex;
use rustc_hash::{FxHashMap, FxHashSet};

use super::answer::correction_in;
use super::lexicon::{Entry, Lexicon, Name, Signs, triples};
use super::meaning::Meaning;
use super::symptom::{Symptom, flaws_in};
use super::words::{is_like, pattern, pieces, term, terms};
use crate::base::source::{identifiers, one_line, shorten};
use crate::intake::model::{Model, Subject};
use crate::intake::script::Flaw;

const MAX_MATCHES: usize = 25;
/// A card is shown only if it is within this of the best.
const MARGIN: f32 = 3.0;
/// A crash line alone is enough where it fits no more operators than this.
const FEW: usize = 10;
/// Each further failure of an operator counts this much less, so that the cards show several operators.
const REPEAT_PENALTY: f32 = 1.2;
const MIN_SHARE_OF_EVIDENCE: f32 = 0.4;
const MIN_COSINE: f32 = 0.3;
const MAX_WORDS_OF_A_NAME: usize = 10;
/// These say where a program failed, and not in which operator.
const SETTING: &str = "train training job run running script code python process program model network net layer interpreter error \
    errors fail fails failed failure throw throws raise happen happens work working problem issue bug torch pytorch tensorflow tf jax \
    tensor tensors op ops call calling called try trying tried epoch terminal log message traceback line file fatal core dumped py sh \
    runtime exception main module self return returns give gives see saw print printed hard suddenly sometimes always pass nn functional \
    stop stops stopped broke broken weird strange wrong help";
/// What people say, and the words that the libraries have for it.
const RELATED: [(&str, &str); 22] = [
    ("resiz|upscal|upsampl|interpolat|super.?resolution", "upsample resize"),
    ("downsampl|subsampl", "pool"),
    ("fully.connected|dense layer", "linear"),
    ("lookup table|word vector|recommend", "embedding"),
    ("recurrent|rnn", "lstm gru rnn"),
    ("optimi[sz]er|weight update|update step", "apply"),
    ("variable|in.place", "resource"),
    ("attention|transformer", "attention qkv softmax"),
    ("warp|optical flow", "grid sampler"),
    ("detect(or|ion)|proposal|roi", "box crop suppression"),
    ("tensorboard|logging", "summary write"),
    ("variable.length|different lengths", "nested"),
    ("spectr|frequenc|audio", "fft"),
    ("matrix (product|multipl)|matmul", "mat mul mm matmul"),
    ("video|volum|voxel", "3d"),
    ("int8|8.bit", "quant"),
    ("half.precision|float16", "fp half"),
    ("input pipeline|data ?(loader|pipeline)|tf.data", "dataset iterator"),
    ("histogram|counting", "bincount histogram"),
    ("cells|positions|certain (rows|entries)", "scatter index"),
    ("deconv|transposed conv", "conv transpose"),
    ("text|string|character", "string unicode"),
];

/// What a description says: who or what failed, how, and on what.
struct Sentence {
    /// The prose and the code, without paths and other noise of a log.
    text: String,
    action: Option<Symptom>,
    /// The terms of the subject and the object, each with how surely it is meant.
    terms: FxHashMap<String, f32>,
    /// Each run of its words, joined as the letters of a name are.
    runs: FxHashSet<String>,
    /// The identifiers that look like code, joined in the same way.
    code: FxHashSet<String>,
    triples: FxHashSet<String>,
    flaws: Vec<Flaw>,
}

impl Sentence {
    fn parse(typed: &str, lexicon: &Lexicon) -> Self {
        static NOISE: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r#"(?i)[\w./+-]*/(?:gen_)?|\b0x[0-9a-f]+|\bline \d+|\(most recent call \w+\)|current thread|\bin (?:forward|<module>|__call__)|to pytorch|(?:check failed|non-ok-status):[^"`<\n]*"#,
            )
        });
        static HINTS: LazyLock<Vec<(Regex, &str)>> = LazyLock::new(|| {
            RELATED.iter().map(|(said, meant)| (pattern(&format!(r"(?i)\b(?:{said})")), *meant)).collect()
        });
        static IGNORED: LazyLock<FxHashSet<String>> = LazyLock::new(|| SETTING.split_whitespace().map(term).collect());
        let text = Symptom::removed_from(&NOISE.replace_all(typed, " "));
        let mut found = FxHashMap::default();
        for (_, meant) in HINTS.iter().filter(|(said, _)| said.is_match(&text)) {
            found.extend(terms(meant).into_iter().map(|term| (term, 0.6)));
        }
        let words = pieces(&text);
        let joined = words.windows(2).map(|pair| term(&pair.concat())).filter(|term| lexicon.is_in_a_name(term));
        for own in terms(&text).into_iter().chain(joined).filter(|term| !IGNORED.contains(term)) {
            let meant = (!lexicon.knows(&own))
                .then(|| lexicon.name_terms().filter(|known| is_like(&own, known)).min())
                .flatten();
            found.insert(meant.map_or(own.clone(), str::to_owned), 1.0);
        }
        let runs = (1..=MAX_WORDS_OF_A_NAME).flat_map(|length| words.windows(length).map(<[String]>::concat)).collect();
        let is_code = |name: &&str| {
            pieces(name).len() > 1 || text.contains(&format!(".{name}")) || text.contains(&format!("{name}("))
        };
        let code = identifiers(&text).filter(is_code).map(|name| pieces(name).concat()).collect();
        Self {
            action: Symptom::in_text(typed),
            terms: found,
            runs,
            code,
            triples: triples(typed),
            flaws: flaws_in(&text),
            text,
        }
    }

    fn weight(&self, term: &String, lexicon: &Lexicon) -> f32 {
        self.terms.get(term).map_or(0.0, |sureness| sureness * lexicon.rarity(term))
    }

    /// A rare word of the name counts most, and more where the rest of the name is there too.
    fn names(&self, name: &Name, lexicon: &Lexicon) -> f32 {
        let found: f32 = name.terms.iter().map(|term| self.weight(term, lexicon)).sum();
        let whole: f32 = name.terms.iter().map(|term| lexicon.rarity(term)).sum();
        let spelt = match (self.code.contains(&name.letters), self.runs.contains(&name.letters)) {
            (true, _) if whole > 0.0 => 3.0,
            (_, true) if name.terms.len() > 1 => 1.5,
            _ => 0.0,
        };
        found * (1.0 + 2.0 * found / whole.max(f32::EPSILON)) + spelt
    }

    fn describes(&self, entry: &Entry, lexicon: &Lexicon) -> f32 {
        let named = entry
            .names
            .iter()
            .enumerate()
            .map(|(at, name)| self.names(name, lexicon) * if at == 0 { 1.0 } else { 0.85 });
        let summarised: f32 =
            self.terms.keys().filter(|term| entry.terms.contains(*term)).map(|term| self.weight(term, lexicon)).sum();
        named.fold(0.0, f32::max) + 0.6 * summarised.min(2.5)
    }

    /// The share of the failure's message that was pasted.
    fn quotes(&self, signs: &Signs) -> f32 {
        signs.message.intersection(&self.triples).count() as f32 / signs.message.len().max(3) as f32
    }

    fn agrees(&self, signs: &Signs) -> f32 {
        let symptom = match self.action {
            None if signs.symptom == Symptom::WrongResult => -1.0,
            None => 0.0,
            Some(said) if said == signs.symptom => 1.5,
            Some(Symptom::Death) if signs.symptom.ends_process() => 0.7,
            // A damaged heap ends one run with an abort, and the next with a segmentation fault.
            Some(said) if said.ends_process() && signs.symptom.ends_process() => -0.5,
            Some(_) => -1.5,
        };
        let has_flaw = signs.flaws.iter().any(|flaw| self.flaws.contains(flaw));
        let has_term = signs.terms.iter().any(|term| self.terms.contains_key(term));
        symptom + 4.0 * self.quotes(signs) + 0.5 * f32::from(has_flaw) + 0.5 * f32::from(has_term)
    }
}

/// The best matches for all that the reporter has tried so far, or what was unclear.
pub fn subjects_for<'m>(model: &'m Model, meaning: &Meaning, tries: &[String]) -> Result<Vec<Subject<'m>>, String> {
    let (lexicon, operators) = (&model.lexicon, &model.data.operators);
    let standing = &tries[tries.iter().rposition(|said| correction_in(said).is_some()).unwrap_or(0)..];
    let sentence = Sentence::parse(&standing.iter().rev().cloned().collect::<Vec<_>>().join("\n"), lexicon);
    let cosines = (!sentence.terms.is_empty()).then(|| meaning.similarities(model, &sentence.text)).flatten();
    let (mut scored, mut is_understood) = (vec![], false);
    for (at, (operator, entry)) in operators.iter().zip(&lexicon.entries).enumerate() {
        let (words, cosine) = (sentence.describes(entry, lexicon), cosines.as_ref().map_or(0.0, |all| all[at]));
        is_understood |=
            words >= 0.9 || cosine >= MIN_COSINE || entry.failures.iter().any(|signs| sentence.quotes(signs) > 0.5);
        let own = words + 5.0 * cosine + 0.05 * model.graph.popularity(operator.short_name()).ln_1p() as f32;
        let mut failures: Vec<_> =
            entry.failures.iter().map(|signs| own + sentence.agrees(signs)).zip(&operator.failures).collect();
        failures.sort_by(|a, b| b.0.total_cmp(&a.0));
        let ranked = failures
            .into_iter()
            .zip(0u16..)
            .map(|((score, failure), rank)| (score - REPEAT_PENALTY * f32::from(rank), Some(failure)));
        // Most operators have no known failure, and so are less likely to be the one.
        let unknown = entry.failures.is_empty().then_some((own - 1.5, None));
        let quoted = entry.failures.iter().map(|signs| sentence.quotes(signs)).fold(0.0, f32::max);
        scored.extend(
            ranked.chain(unknown).map(|(score, failure)| (score, Subject { operator, failure }, own + 4.0 * quoted)),
        );
    }
    if is_understood {
        // To fail in the same way is not enough, where the words point elsewhere.
        let best = scored.iter().map(|(.., evidence)| *evidence).fold(0.0, f32::max);
        scored.retain(|(.., evidence)| *evidence >= MIN_SHARE_OF_EVIDENCE * best);
    } else {
        scored.retain(|(_, subject, _)| {
            subject.failure.is_some_and(|failure| Some(Symptom::of_failure(failure)) == sentence.action)
        });
        if !(1..=FEW).contains(&scored.len()) {
            return Err(what_was_unclear(&sentence));
        }
    }
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    let least = scored.first().map_or(0.0, |(best, ..)| best - MARGIN);
    Ok(scored
        .into_iter()
        .take_while(|(score, ..)| *score >= least)
        .take(MAX_MATCHES)
        .map(|(_, subject, _)| subject)
        .collect())
}

fn what_was_unclear(sentence: &Sentence) -> String {
    let unknown: Vec<String> =
        pieces(&sentence.text).into_iter().filter(|word| sentence.terms.contains_key(&term(word))).take(3).collect();
    let understood =
        sentence.action.map_or("I could not tell what happened, or in which operation.".to_owned(), |action| {
            format!("I understood that there was {}, but not in which operation.", action.noun())
        });
    let strange = if unknown.is_empty() {
        String::new()
    } else {
        format!(" No operator fits “{}”.", shorten(&one_line(&unknown.join(", ")), 60))
    };
    format!("{understood}{strange} Which function or layer was running, or what was it doing to your data?")
}
