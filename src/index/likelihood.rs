//! Estimates how likely a change is to be part of a bug fix, by logistic regression over a few features.

use std::collections::BTreeSet;
use std::sync::OnceLock;

use super::diff_lines::{Role, classify};
use super::starter;

pub const FEATURES: [&str; 14] = [
    "constant",
    "the subject says fix",
    "the message says fix",
    "it names a symptom",
    "it names a failure",
    "it names an edge case",
    "the subject says revert",
    "the subject says upkeep",
    "the subject says feature",
    "files in the commit (log)",
    "a guard is added",
    "a guard is removed",
    "lines are only added",
    "likeness to the nearest example fix",
];
pub type Features = [f64; FEATURES.len()];

/// The word stems of each feature after the constant, and whether they are looked for in the subject alone.
const STEMS: [(bool, &str); 8] = [
    (true, "fix bugfix hotfix"),
    (false, "fix bugfix hotfix"),
    (
        false,
        "crash segfault segv overflow oob leak bug regression hang deadlock race asan ubsan msan tsan fuzz undefined broke break",
    ),
    (false, "error fail exception wrong incorrect issue problem miss accident inadvert"),
    (false, "empty zero null none negative positive invalid edge corner bound range rank"),
    (true, "revert rollback"),
    (
        true,
        "refactor clean nfc simplif rename move merge migrat update replace improv enhanc optimiz typo lint typing mypy style deprecat unif",
    ),
    (true, "support enabl implement introduc allow provid part new"),
];
/// A commit message is read up to the first line that starts with one of these. The rest is bookkeeping.
const TRAILERS: [&str; 6] =
    ["Pull Request resolved", "Approved by", "PiperOrigin", "Differential Rev", "Test Plan", "Reviewed By"];

pub struct Scorer {
    pub weights: Features,
    pub threshold: f64,
}

/// `tensorguard eval paper --tune` fits these weights, and a test checks that they match its result.
pub const WITH_MESSAGE: Scorer = Scorer {
    weights: [-0.60, 1.60, 0.82, 0.70, 1.04, 0.90, 0.95, -2.03, -0.47, -0.46, 0.21, -0.44, 0.32, 0.52],
    threshold: 0.5,
};
pub const CODE_ONLY: Scorer =
    Scorer { weights: [0.36, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, -0.51, 0.32, -0.18, 0.25, 0.32], threshold: 0.4 };

pub struct Evidence<'a> {
    pub message: Option<&'a str>,
    pub files_in_commit: usize,
    pub diff: &'a str,
}

fn words(text: &str) -> BTreeSet<String> {
    text.split(|c: char| !c.is_ascii_alphabetic()).filter(|word| word.len() > 2).map(str::to_ascii_lowercase).collect()
}

fn changed_words(subject: &str, diff: &str) -> BTreeSet<String> {
    classify(diff)
        .into_iter()
        .filter(|line| line.0 != Role::Context)
        .map(|line| line.1)
        .chain([subject])
        .flat_map(words)
        .collect()
}

/// Similarity is measured by shared words, so that mining does not need the embedding model.
fn similarity_to_nearest_fix(own: &BTreeSet<String>) -> f64 {
    static EXAMPLES: OnceLock<Vec<BTreeSet<String>>> = OnceLock::new();
    let examples =
        EXAMPLES.get_or_init(|| starter::records().iter().map(|fix| changed_words(&fix.subject, &fix.diff)).collect());
    let cosine = |other: &BTreeSet<String>| {
        own.intersection(other).count() as f64 / ((own.len() * other.len()).max(1) as f64).sqrt()
    };
    examples.iter().map(cosine).fold(0.0, f64::max)
}

impl Evidence<'_> {
    pub fn features(&self) -> Features {
        let lines = self.message.unwrap_or("").trim_start().lines();
        let body: Vec<&str> =
            lines.take_while(|line| !TRAILERS.iter().any(|trailer| line.starts_with(trailer))).collect();
        let subject = body.first().copied().unwrap_or("");
        let (in_subject, in_message) = (words(subject), words(&body.join(" ")));
        let says = |(subject_only, stems): (bool, &str)| {
            let said = if subject_only { &in_subject } else { &in_message };
            f64::from(stems.split(' ').any(|stem| said.iter().any(|word| word.starts_with(stem))))
        };
        let roles = classify(self.diff);
        let [adds, removes] =
            [Role::AddedGuard, Role::RemovedGuard].map(|role| roles.iter().any(|line| line.0 == role));
        let of_code = [
            (self.files_in_commit.max(1) as f64).ln(),
            f64::from(adds && !removes),
            f64::from(removes && !adds),
            f64::from(!self.diff.lines().any(|line| line.starts_with('-'))),
            similarity_to_nearest_fix(&changed_words(subject, self.diff)),
        ];
        let mut all = [1.0].into_iter().chain(STEMS.map(says)).chain(of_code);
        std::array::from_fn(|_| all.next().unwrap_or(0.0))
    }

    pub fn scorer(&self) -> &'static Scorer {
        if self.message.is_some() { &WITH_MESSAGE } else { &CODE_ONLY }
    }

    pub fn likelihood(&self) -> f64 {
        probability(&self.scorer().weights, &self.features())
    }

    pub fn is_fix(&self) -> bool {
        self.likelihood() >= self.scorer().threshold
    }
}

pub fn probability(weights: &Features, features: &Features) -> f64 {
    1.0 / (1.0 + (-weights.iter().zip(features).map(|(weight, feature)| weight * feature).sum::<f64>()).exp())
}
