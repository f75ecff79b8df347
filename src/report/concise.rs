//! One line for each finding, and the count of findings by rule and by folder.

use std::collections::BTreeMap;

use super::{Report, printable_line, wording};
use crate::base::finding::Finding;
use crate::change::tree::parent;

const MOST_LISTED: usize = 10;

pub fn render(report: &Report) -> String {
    let line = |(_, finding, _): (usize, &Finding, bool)| {
        let (at, message) = (&finding.at, wording::headline(finding));
        // A runner would read a line that starts with `::` as a command.
        let path = if at.file.path.trim_start().starts_with(':') {
            format!("./{}", at.file.path)
        } else {
            at.file.path.clone()
        };
        let place = printable_line(&format!("{path}:{}:{}", at.line(), at.file.column(at.span.start)));
        format!("{place}: {}[{}] {message}\n", finding.confidence, finding.rule)
    };
    report.open().map(line).collect()
}

impl Report {
    /// How many findings each rule has, and each folder. The commonest comes first.
    pub(super) fn counts(&self) -> [Vec<(&str, usize)>; 2] {
        let keys: [fn(&Finding) -> &str; 2] = [
            |finding| finding.rule,
            |finding| Some(parent(&finding.at.file.path)).filter(|it| !it.is_empty()).unwrap_or("."),
        ];
        keys.map(|key| {
            let mut counts = BTreeMap::<&str, usize>::new();
            self.review.findings.iter().for_each(|finding| *counts.entry(key(finding)).or_default() += 1);
            let mut counts = Vec::from_iter(counts);
            counts.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
            counts
        })
    }

    /// The counts as two lines, if there are several findings.
    pub fn tally(&self) -> String {
        let line = |(title, counts): (&str, Vec<(&str, usize)>)| {
            let mut parts: Vec<String> =
                counts.iter().take(MOST_LISTED).map(|(name, count)| format!("{count} {name}")).collect();
            let rest: usize = counts.iter().skip(MOST_LISTED).map(|(_, count)| count).sum();
            parts.extend((rest > 0).then(|| format!("{rest} in others")));
            printable_line(&format!("By {title}: {}", parts.join(", "))) + "\n"
        };
        ["rule", "folder"].into_iter().zip(self.counts()).filter(|_| self.review.findings.len() > 1).map(line).collect()
    }
}
