//! The figures that the paper reports.

use super::metrics::{Score, Scores};

pub const BUGGY: usize = 92;
pub const CLEAN: usize = 135;

/// Table XI, with GPT-3.5-turbo.
pub const DETECTION: [(&str, Scores); 3] = [
    ("cot", [Score::new(50.75, 100.0, 67.33), Score::new(30.05, 89.03, 44.93), Score::new(40.4, 94.51, 56.12)]),
    ("zero-shot", [Score::new(66.47, 79.34, 72.33), Score::new(57.46, 63.22, 60.20), Score::new(61.96, 71.28, 66.26)]),
    ("few-shot", [Score::new(69.30, 37.04, 48.74), Score::new(55.60, 50.96, 53.17), Score::new(62.45, 44.00, 50.95)]),
];

/// Table XII: patches that its authors judged right, and patches made.
pub const REPAIR: [(&str, usize, usize); 2] = [("paper", 10, 90), ("AutoCodeRover", 3, 32)];

/// Table XIII: changes flagged, and those that its authors confirmed.
pub const JAX_FLAGGED: usize = 118;
pub const JAX_CONFIRMED: usize = 64;
