//! How much a change counts in a search, whatever the query: searches here are for fixes of checks.

use super::entry::Tier;
use super::recognise::is_library_code;
use super::record::Record;

const TIER_STEP: f32 = 0.15;
const FOR_SMALLNESS: f32 = 0.5;
const FOR_THE_SUBJECT: f32 = 0.15;
pub const MOST: f32 = 1.0 + 2.0 * TIER_STEP + FOR_SMALLNESS + FOR_THE_SUBJECT;
/// A change of this many lines, or in a commit of this many files, is half as small as can be.
const MIDDLING_LINES: f32 = 40.0;
const MIDDLING_FILES: f32 = 8.0;
const MENDING_STEMS: &str = "fix check valid verif guard prevent avoid handl ensur assert error rais crash overflow bound reject disallow requir bug";

/// From 1 to `MOST`. Many fixes touch no line that is seen as a guard, but nearly all are small.
pub fn standing(record: &Record) -> f32 {
    let tiers = 1.0 + TIER_STEP * f32::from(Tier::Other as u8 - Tier::of(record) as u8);
    if !is_library_code(&record.path) {
        return tiers;
    }
    let smallness = |size: usize, middling: f32| 1.0 / (1.0 + (size as f32 / middling).powi(2));
    let lines = record.diff.lines().filter(|line| line.starts_with(['+', '-'])).count();
    let is_whole = !record.diff.ends_with('…');
    let smallness =
        f32::from(is_whole) * smallness(lines, MIDDLING_LINES) * smallness(record.files_in_commit, MIDDLING_FILES);
    let subject = record.subject.to_lowercase();
    let speaks = subject
        .split(|c: char| !c.is_alphabetic())
        .any(|word| MENDING_STEMS.split(' ').any(|stem| word.starts_with(stem)));
    tiers + FOR_SMALLNESS * smallness + FOR_THE_SUBJECT * f32::from(speaks)
}

/// What a change's BM25 weights are stored times, so that the best few of a search are worth ranking.
pub fn boost(standing: f32) -> f32 {
    3.0 * standing - 2.0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_fix_of_the_library_counts_most() {
        let of = |path: &str, subject: &str, lines: usize, files_in_commit| {
            standing(&Record {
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
