//! Adds English words for what a change does to checks, such as "multiple" for `%`.
//!
//! The words of the change itself leave out digits and operators, so a query in English would not match them.

use super::diff_lines::{Role, classify};
use super::recognise::is_library_code;
use super::record::Record;

/// Conditions are looked for in this many added lines, and as many removed ones.
const MAX_LINES_READ: usize = 30;
/// A larger change would match nearly every pattern, so it gets no synonyms.
const MAX_CHANGED_LINES: usize = 80;

/// Patterns in code, separated by `|`, and the words that people use for what they test.
const SYNONYMS: [(&str, &str); 19] = [
    ("< 0|<= 0|> 0|>= 0|>= 1|< 1|0 <|positive|negative", "negative positive"),
    ("= 0|> 0|, 0)|zero", "zero"),
    ("empty|numel() =|numel() >|elements() =|elements() >|size() > 0|size() == 0|size == 0|) == 0", "empty"),
    ("ndim|dim()|dims()|rank|numdim|isscalar|isvector|ismatrix|shape) ", "rank dimensional scalar vector matrix"),
    ("dtype|scalar_type|>type|isinstance|type(", "type dtype integer float"),
    ("none|null|has_value|defined(", "null missing absent optional"),
    ("len(|size(|numel|elements", "length number count elements fewer shorter longer"),
    (" 1", "one single"),
    (" 2", "two"),
    (" 3", "three"),
    (" 4", "four"),
    (" % ", "multiple divisible"),
    ("!=|==|_eq|same", "different mismatch match equal inconsistent"),
    (" < | > |<=|>=|_lt|_le|_gt|_ge", "bound range beyond past outside larger exceed"),
    ("device|cuda|cpu", "device gpu cpu"),
    ("set(|unique|duplicate", "duplicate repeated twice"),
    ("overflow|max(|int64|limit", "overflow huge wrap"),
    ("shape|sizes(", "shape"),
    ("contiguous|stride", "contiguous layout strided"),
];

/// The added lines, and the removed ones.
pub fn sides(diff: &str) -> [Vec<&str>; 2] {
    ['+', '-'].map(|mark| diff.lines().filter_map(|line| line.strip_prefix(mark)).collect())
}

/// The synonyms of the conditions that a diff adds or removes.
pub fn for_conditions(diff: &str) -> impl Iterator<Item = &'static str> {
    let [new, old] = sides(diff).map(|lines| lines[..lines.len().min(MAX_LINES_READ)].join("\n").to_lowercase());
    let differs = move |pattern: &str| {
        (new.contains(pattern) || old.contains(pattern)) && new.matches(pattern).count() != old.matches(pattern).count()
    };
    SYNONYMS.iter().filter(move |(patterns, _)| patterns.split('|').any(&differs)).map(|(_, words)| *words)
}

/// Words for what was wrong before the change: a bad message, a missing check, or a check that rejected too much.
fn for_kind_of_bug(diff: &str) -> Option<&'static str> {
    let unquoted = |line: &&str| line.split(['"', '\'']).step_by(2).flat_map(str::split_whitespace).collect::<String>();
    let [new, old] = sides(diff).map(|lines| lines.iter().map(unquoted).collect::<String>());
    let lines = classify(diff);
    let [added, removed] =
        [Role::AddedGuard, Role::RemovedGuard].map(|role| lines.iter().filter(|it| it.0 == role).count());
    match () {
        () if !new.is_empty() && new == old => Some("message"),
        () if added > removed => Some("accepted unchecked silently never"),
        () => (removed > 0).then_some("rejected refused although legitimate"),
    }
}

/// All the synonyms of a change. Only a small change to library source has any.
pub fn of(record: &Record) -> Vec<&'static str> {
    let diff = &record.diff;
    let is_small = !diff.ends_with('…') && sides(diff).iter().map(Vec::len).sum::<usize>() < MAX_CHANGED_LINES;
    if is_small && is_library_code(&record.path) {
        for_conditions(diff).chain(for_kind_of_bug(diff)).collect()
    } else {
        vec![]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_change_of_the_library_is_put_into_words() {
        let synonyms = |path: &str, diff: &str| {
            of(&Record { path: path.into(), diff: diff.into(), ..Record::default() }).join(" ")
        };
        let added = "+  TORCH_CHECK(width % step);\n";
        assert_eq!(synonyms("a.cc", added), "multiple divisible accepted unchecked silently never");
        assert_eq!(synonyms("a.cc", "-  CHECK(a, \"x\");\n+  CHECK(a, \"y\");\n"), "message");
        assert!(synonyms("a.py", "-  if a:\n-    raise Error(a)\n").starts_with("rejected"));
        assert_eq!([synonyms("tests/a.cc", added), synonyms("a.cc", &added.repeat(80))], ["", ""]);
    }
}
