//! Writes the numbers, shapes and lists of a sentence in one way.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::words::pattern;
use crate::intake::script::{State, Value};

pub const NUMBERS: &str = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen \
                       seventeen eighteen nineteen twenty";

pub fn normalised(text: &str) -> String {
    static RULES: LazyLock<Vec<(Regex, &str)>> = LazyLock::new(|| {
        [
            (r"[‘’]", "'"),
            (r"[“”]", "\""),
            (r"\b(\w+)'(?:s|d|ll|ve|m|re)\b", "$1"),
            (r"\bw/", "with "),
            (r"\b([a-z]+-[a-z]+) mode\b", "mode '$1'"),
            (r"up to,? (?:but )?(?:not including|excluding),? (\d)", "below $1"),
            (r"\bzero[ -]point(s?)\b", "zero_point$1"),
            (r"\b(?:an? )?empty (?:python )?(?:list|tuple)\b", "[]"),
            (r"\b(?:an? )?empty (\w+) (?:list|tuple)\b", "$1 []"),
            (r"\.t\(\)", " transpose"),
            (r"(\w)\(\)", "$1"),
            (r"\bexpand(?:ed|ing)? (?:its |the )?dims\b", "expand_dims"),
            (r"\blearning[ -]rate\b", "learning_rate"),
            (r"\bstandard normal|normally distributed|normal distribution", "random normal"),
            (r"\b0[ -](?:filled|initiali[sz]ed)|\ball-? ?0\b\.?$", "zeros"),
            (r"\b(?:0|zero) (tensor|matrix|vector|buffer|matrice)", "zeros $1"),
            (r"\b0 dim(?:ension)?s\b|\b0-dim\b", "0d"),
            (r"(\d)\.([,\]])", "$1.0$2"),
            (r"\b(\d)[ -](?:d|dimensional)\b", "${1}d"),
            (r"(\d) through (\d)", "$1 to $2"),
            (r"([a-z] )(-?\d*:-?\d+)\b", "$1[$2]"),
            (r"\bfloat\(.(-?\w+).\)", "$1"),
            (r"\b(?:minus |negative )(\d|inf)", "-$1"),
            (r"\b(?:int32[ _]?max|max(?:imum)? int32|int_max)\b", "2**31 - 1"),
            (r"\b(?:int64[ _]?max|max(?:imum)? int64|sys.maxsize)\b", "2**63 - 1"),
            (r"(\d) ?(?:\^|to the(?: power(?: of)?)?) ?(\d+)(?:st|nd|rd|th)?", "$1**$2"),
            (r"(\*\*\d+) (?:minus )?- ?(\d)", "$1 - $2"),
            (r"\b(?:a|1) (?:million)\b", "1000000"),
            (r"\b(?:a|1) (?:billion)\b", "1000000000"),
            (r"\b(\d+)[ -]bit (?:floating point|float)s?\b", "float$1"),
            (r"\b(\d+)[ -]bit (?:integer|int)s?\b", "int$1"),
            (r"\b(\d+) (?:rgb|colou?r) (?:images|pictures)\b", "$1 samples of 3 channels"),
            (r"\b(\d+)-(element|long|item|vector)", "$1 $2"),
            (r"\b(length|size|shape|rank|dim|axis)-(\d)", "$1 $2"),
            (r"\b\d+-bit\b", ""),
            (r"(-?\d[\d*.]*(?: - 1)?) twice\b(?:,? (?:and )?then| followed by)?", "$1, $1,"),
            (r"(\d) again\b|\bagain (\d)", "$1$2"),
            (r"(-?\d[\d*.]*(?: - 1)?),? (?:repeated )?(\d+) times\b", "$2 times $1"),
            (r"\b(\d+)d (identity|eye)", "$1 $2"),
            (r"\bthe (?:big |large |small |other |same )?ones\b", "those"),
            (r"\bcompressed sparse (r|c)(?:ow|olumn)\b", "cs$1"),
            (r"\blog[ -]softmax\b", "log_softmax"),
            (r"\b(?:single|lone) one\b", "single value 1"),
            (r"\b(?:just|only) one (-?\d)", "a single value $1"),
            (r"(\d),? (?:and then|then|followed by) (-?\d)", "$1, $2"),
            // Each of these is there twice, since two matches cannot share a number.
            (r"(\d)(?: ?x| ?-?by-?| [a-z]+ by) ?(-?\d)", "$1 × $2"),
            (r"(\d) ?(?:x|-?by-?) ?(-?\d)", "$1 × $2"),
        ]
        .into_iter()
        .map(|(old, new): (&str, &str)| (pattern(&format!("(?i){old}")), new))
        .collect()
    });
    // "One" is a number only beside words that take one, and "zero" is none in "zero point".
    static SPELT: LazyLock<Regex> = LazyLock::new(|| {
        let names = NUMBERS.split_whitespace().collect::<Vec<_>>().join("|");
        pattern(&format!(
            r"(?i)\b(?:(by|of|to|is|all|minus|negative|length|size|axis|dim|stride|,) )?({names})\b([ -](?:by|point|element|row|column|channel|million|billion|zero\b|value per|per|\w+ tensor|\w+ vector|tensor|vector))?"
        ))
    });
    static CODE: LazyLock<Regex> = LazyLock::new(|| pattern(r"`?\b\w+(?:\.\w+)+\((?:[^()]|\([^()]*\))*\)`?"));
    let in_words = |code: &Captures| match State::default().evaluate(code[0].trim_matches('`')) {
        Value::Tensor(tensor) if tensor.elements.is_empty() => format!("random {}", tensor.words()),
        Value::Tensor(tensor) => tensor.words(),
        _ => code[0].to_owned(),
    };
    let text = CODE.replace_all(text, in_words);
    let spelt = SPELT.replace_all(&text, |found: &Captures| {
        let [lead, name, tail] = [1, 2, 3].map(|at| found.get(at).map_or("", |it| it.as_str()));
        let number = NUMBERS.split_whitespace().position(|known| known.eq_ignore_ascii_case(name)).unwrap_or(0);
        let is_article = number == 1
            && (tail.ends_with("per")
                || tail.ends_with("tensor")
                || tail.ends_with("vector")
                || tail.is_empty() && ["", ","].contains(&lead));
        if is_article || tail.ends_with("point") { found[0].to_owned() } else { format!("{lead} {number}{tail}") }
    });
    let text = RULES
        .iter()
        .fold(crate::base::source::one_line(&spelt), |text, (old, new)| old.replace_all(&text, *new).into_owned());
    // As in "six times the value -1" and "six -1s".
    static REPEATED: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i)\b([2-9]|1[0-6]) (?:(?:times|copies of|repeats of) (?:the (?:value|number) )?(-?\d[\d*]*(?:\.\d+)?(?: - 1)?)|(-\d+|\d+\.\d+)s\b)",
        )
    });
    let listed = REPEATED.replace_all(&text, |found: &Captures| {
        let item = found.get(2).or(found.get(3)).map_or("", |it| it.as_str());
        format!("[{}]", vec![item; found[1].parse().unwrap_or(1)].join(", "))
    });
    listed.into_owned()
}
