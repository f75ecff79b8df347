//! GitHub's `primaryLocationLineHash`, by which code scanning follows an alert from one upload to the next.

use rustc_hash::FxHashMap;

/// A line's hash covers this many characters from its start, so it reaches into the lines after it.
const WINDOW: usize = 100;
const MULTIPLIER: u64 = 37;
const END_OF_FILE: u16 = u16::MAX;

/// The hash of each line, as `upload-sarif` computes it: over UTF-16, with no blanks and with one kind of line ending.
pub fn line_hashes(text: &str) -> Vec<String> {
    let plain = text.replace("\r\n", "\n").replace('\r', "\n").replace([' ', '\t'], "");
    let units: Vec<u16> = plain.encode_utf16().chain([END_OF_FILE]).collect();
    let starts = (0..units.len()).filter(|at| *at == 0 || units[at - 1] == u16::from(b'\n'));
    let mut seen = FxHashMap::<u64, usize>::default();
    let hash_from = |start: usize| {
        let window = units[start..].iter().copied().chain(std::iter::repeat(0)).take(WINDOW);
        let hash = window.fold(0_u64, |hash, unit| hash.wrapping_mul(MULTIPLIER).wrapping_add(unit.into()));
        let count = seen.entry(hash).or_default();
        *count += 1;
        format!("{hash:x}:{count}")
    };
    starts.map(hash_from).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The expected values are those that github/codeql-action's own tests give for the same characters.
    #[test]
    fn the_hashes_are_those_of_upload_sarif() {
        assert_eq!(line_hashes(""), ["c129715d7a2bc9a3:1"]);
        let expected = ["271789c17abda88f:1", "54703d4cd895b18:1", "180aee12dab6264:1", "a23a3dc5e078b07b:1"];
        assert_eq!(line_hashes("a\r\n\tb\rc \nd"), expected);
    }

    #[test]
    fn equal_lines_are_numbered() {
        let hashes = line_hashes(&"total += step;\n".repeat(20));
        assert_eq!(hashes[2], hashes[0].replace(":1", ":3"));
    }
}
