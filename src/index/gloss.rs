//! The words that people have for what a change does to checks. Its own words leave out digits and operators.

use super::recognise::{Role, classify, is_library_code};
use super::record::Record;

/// Conditions are looked for in this many added lines, and as many removed ones.
const TELLING_LINES: usize = 30;
/// A larger change does a little of everything.
const MAX_CHANGED_LINES: usize = 80;

/// Signs in code, and the words that people have for what they test.
const GLOSSES: [(&str, &str); 19] = [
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

/// For the conditions that a diff brings or takes away.
pub fn of_conditions(diff: &str) -> impl Iterator<Item = &'static str> {
    let [new, old] = sides(diff).map(|lines| lines[..lines.len().min(TELLING_LINES)].join("\n").to_lowercase());
    let differs = move |sign: &str| {
        (new.contains(sign) || old.contains(sign)) && new.matches(sign).count() != old.matches(sign).count()
    };
    GLOSSES.iter().filter(move |(signs, _)| signs.split('|').any(&differs)).map(|(_, words)| *words)
}

/// For what was wrong before: a message, a missing check, or one that refused too much.
fn of_fault(diff: &str) -> Option<&'static str> {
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

/// All of them, for a small change of the library.
pub fn of(record: &Record) -> Vec<&'static str> {
    let diff = &record.diff;
    let is_small = !diff.ends_with('…') && sides(diff).iter().map(Vec::len).sum::<usize>() < MAX_CHANGED_LINES;
    if is_small && is_library_code(&record.path) { of_conditions(diff).chain(of_fault(diff)).collect() } else { vec![] }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_change_of_the_library_is_put_into_words() {
        let said = |path: &str, diff: &str| {
            of(&Record { path: path.into(), diff: diff.into(), ..Record::default() }).join(" ")
        };
        let added = "+  TORCH_CHECK(width % step);\n";
        assert_eq!(said("a.cc", added), "multiple divisible accepted unchecked silently never");
        assert_eq!(said("a.cc", "-  CHECK(a, \"x\");\n+  CHECK(a, \"y\");\n"), "message");
        assert!(said("a.py", "-  if a:\n-    raise Error(a)\n").starts_with("rejected"));
        assert_eq!([said("tests/a.cc", added), said("a.cc", &added.repeat(80))], ["", ""]);
    }
}
