//! The ways in which a call is seen to fail, and the words for what was wrong with its input.

use std::sync::LazyLock;

use regex::Regex;

use super::words::pattern;
use crate::intake::model::data::Failure;
use crate::intake::script::Flaw;
use crate::reproduce::FailureKind;

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Symptom {
    InternalAssert,
    FloatingPoint,
    Segfault,
    Abort,
    WrongResult,
    /// The process ended, and the reporter does not say how.
    Death,
}

/// The most telling come first.
static SYMPTOMS: LazyLock<[(Symptom, Regex); 6]> = LazyLock::new(|| {
    [
        (Symptom::InternalAssert, r"internal[ _](?:assert|error)\w*|report a bug|assert(?:ion)? (?:error|fail\w*|fire\w*)"),
        (Symptom::FloatingPoint, r"floating[ -]point (?:exception|error)|\b(?:sig)?fpe\b|signal 8\b|(?:code|status) (?:136|-8)\b"),
        (Symptom::Segfault, r"seg ?fault\w*|segmentation (?:fault|violation)|sigsegv|sigbus|bus error|signal 11\b|(?:code|status) (?:139|-11)\b"),
        (Symptom::Abort, r"abort\w*|sigabrt|check failed|non-ok-status|double free|free\(\)|malloc\(\)|corrupted (?:size|top|double)|signal 6\b|(?:code|status) (?:134|-6)\b"),
        (Symptom::WrongResult, r"garbage|nonsense|(?:wrong|incorrect|different) (?:results?|values?|numbers?|outputs?|answers?)"),
        (Symptom::Death, r"\b(?:crash\w*|die[sd]?|dying|dead|kill\w*|quit\w*|exit\w*|terminat\w*|core dump\w*|clos(?:es|ing)|disappear\w*|vanish\w*|goes away|falls? over)\b"),
    ]
    .map(|(symptom, words)| (symptom, pattern(&format!("(?i){words}"))))
});

impl Symptom {
    pub fn in_text(text: &str) -> Option<Self> {
        SYMPTOMS.iter().find(|(_, words)| words.is_match(text)).map(|(symptom, _)| *symptom)
    }

    /// `text` without the words for symptoms.
    pub fn removed_from(text: &str) -> String {
        SYMPTOMS.iter().fold(text.to_owned(), |text, (_, words)| words.replace_all(&text, " ").into_owned())
    }

    /// An assertion with no frame of the library on its stack is the script's own, and so is about a result.
    pub fn of_run(message: &str, stack: &[String]) -> Self {
        match message.split(':').next().unwrap_or_default() {
            signal if signal.starts_with("SIG") => Self::in_text(signal).unwrap_or(Self::Death),
            "AssertionError" if stack.is_empty() => Self::WrongResult,
            _ => Self::InternalAssert,
        }
    }

    pub fn of_failure(failure: &Failure) -> Self {
        match failure.outcome {
            FailureKind::Signal => Self::of_run(&failure.message, &failure.stack),
            FailureKind::InternalAssert | FailureKind::DeviceError => Self::InternalAssert,
            FailureKind::LostCheck | FailureKind::WrongResult => Self::WrongResult,
        }
    }

    pub fn ends_process(self) -> bool {
        !matches!(self, Self::InternalAssert | Self::WrongResult)
    }

    pub fn noun(self) -> &'static str {
        match self {
            Self::InternalAssert => "an internal assert",
            Self::FloatingPoint => "a floating point exception",
            Self::Segfault => "a segmentation fault",
            Self::Abort => "an abort",
            Self::WrongResult => "a wrong result",
            Self::Death => "a crash",
        }
    }

    pub fn sentence(self) -> String {
        format!("{} {}", if self.ends_process() { "The process ends with" } else { "The call gives" }, self.noun())
    }
}

/// The flaws of an input that `text` speaks of.
pub fn flaws_in(text: &str) -> Vec<Flaw> {
    static FLAWS: LazyLock<[(Flaw, Regex); 12]> = LazyLock::new(|| {
        [
            (
                Flaw::Empty,
                r"empty|zero[ -](?:size|length|element|row)\w*|no (?:elements|rows|samples|items|data|entries)",
            ),
            (Flaw::Zero, r"zero|(?:of|is|was|to|be) 0|positive"),
            (Flaw::Negative, r"negative|minus|below zero|-\d+"),
            (
                Flaw::Huge,
                r"huge|enormous|giant|overflow\w*|(?:too|very|that|so) (?:large|big|many)|allocate|out of memory",
            ),
            (Flaw::OutOfRange, r"out[ -]of[ -](?:range|bounds?)|too (?:large|big|high)|index ?error"),
            (Flaw::NotFinite, r"nans?|infs?|infinit\w+|diverg\w+"),
            (Flaw::Rank, r"rank|scalar|dimensions|dims|shapes?"),
            (Flaw::Size, r"sizes?|shapes?|mismatch\w*|too (?:short|long|small)"),
            (Flaw::Length, r"length|too (?:short|long|few)"),
            (Flaw::Dtype, r"d?types?|typeerror|double|float(?:16|64)|int(?:8|32|64)|half|precision|quanti[sz]\w+"),
            (Flaw::Layout, r"sparse|mkldnn|nested|layout"),
            (Flaw::Absent, r"none|missing|left out|omitted"),
        ]
        .map(|(flaw, words)| (flaw, pattern(&format!(r"(?i)(?:^|\W)(?:{words})\b"))))
    });
    FLAWS.iter().filter(|(_, words)| words.is_match(text)).map(|(flaw, _)| *flaw).collect()
}
