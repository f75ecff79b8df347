//! A change's prior: a weight that is independent of the query, and favours changes that look like fixes of checks.

use super::entry::Tier;
use super::recognise::is_library_code;
use super::record::Record;

const TIER_STEP: f32 = 0.15;
const SMALLNESS_WEIGHT: f32 = 0.5;
const SUBJECT_WEIGHT: f32 = 0.15;
pub const MAX_SCORE: f32 = 1.0 + 2.0 * TIER_STEP + SMALLNESS_WEIGHT + SUBJECT_WEIGHT;
/// A change of this many lines, or in a commit of this many files, gets half of the bonus for being small.
const MIDPOINT_LINES: f32 = 40.0;
const MIDPOINT_FILES: f32 = 8.0;
const FIX_STEMS: &str = "fix check valid verif guard prevent avoid handl ensur assert error rais crash overflow bound reject disallow requir bug";

/// Ranges from 1 to `MAX_SCORE`. Size counts most, because many fixes touch no line that is recognised as a guard,
/// while nearly all fixes are small.
pub fn prior(record: &Record) -> f32 {
    let tiers = 1.0 + TIER_STEP * f32::from(Tier::Other as u8 - Tier::of(record) as u8);
    if !is_library_code(&record.path) {
        return tiers;
    }
    let smallness = |size: usize, middling: f32| 1.0 / (1.0 + (size as f32 / middling).powi(2));
    let lines = record.diff.lines().filter(|line| line.starts_with(['+', '-'])).count();
    let is_whole = !record.diff.ends_with('…');
    let smallness =
        f32::from(is_whole) * smallness(lines, MIDPOINT_LINES) * smallness(record.files_in_commit, MIDPOINT_FILES);
    let subject = record.subject.to_lowercase();
    let mentions_fixing =
        subject.split(|c: char| !c.is_alphabetic()).any(|word| FIX_STEMS.split(' ').any(|stem| word.starts_with(stem)));
    tiers + SMALLNESS_WEIGHT * smallness + SUBJECT_WEIGHT * f32::from(mentions_fixing)
}

/// A change's BM25 weights are multiplied by this before they are stored, so that the store's first results already
/// favour changes with a high prior.
pub fn boost(prior: f32) -> f32 {
    3.0 * prior - 2.0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_fix_of_the_library_counts_most() {
        let of = |path: &str, subject: &str, lines: usize, files_in_commit| {
            prior(&Record {
                path: path.into(),
                subject: subject.into(),
                diff: "+x\n".repeat(lines),
                files_in_commit,
                ..Record::default()
            })
        };
        let order = [
            of("a.cc", "Fix it", 2, 1),
            of("a.cc", "Prefix it", 2, 1),
            of("a.cc", "Add", 2, 9),
            of("a.cc", "Add", 200, 1),
            of("tests/a.cc", "Fix it", 2, 1),
        ];
        assert!(order.is_sorted_by(|a, b| a > b) && order[4] == 1.0, "{order:?}");
    }
}
