//! Findings, and the taxonomy of checker bugs from the TensorGuard paper.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::base::source::{Edit, SourceFile, Span};

/// An enum whose variants have one spelling, in JSON, in prompts and on the command line.
macro_rules! vocabulary {
    ($(#[$doc:meta])* $name:ident { $($variant:ident = $text:literal),+ $(,)? }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum)]
        pub enum $name { $(#[serde(rename = $text)] #[value(name = $text)] $variant),+ }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(match self { $(Self::$variant => $text),+ })
            }
        }
    };
}

vocabulary!(Confidence { Low = "low", Medium = "medium", High = "high" });
vocabulary!(Status { Introduced = "introduced", Preexisting = "preexisting", Fixed = "fixed" });
vocabulary!(Origin { Analysis = "analysis", Model = "model", Both = "both" });
vocabulary!(
    /// What the check is about.
    Property {
        Rank = "rank", Shape = "shape", Size = "size", Empty = "empty", Index = "index", Range = "range",
        Zero = "zero", Overflow = "overflow", Null = "null", Dtype = "dtype", Device = "device",
        Layout = "layout", Status = "status", Other = "other",
    }
);
vocabulary!(
    /// What is wrong with the check.
    Violation {
        Missing = "missing", Insufficient = "insufficient", Improper = "improper",
        Misleading = "misleading", Unnecessary = "unnecessary",
    }
);
vocabulary!(
    /// The paper's root-cause element.
    Element {
        EdgeCase = "edge_case", TypeChecking = "type_checking", NullValue = "null_value",
        BoundaryValue = "boundary_value", DeviceAvailability = "device_availability",
        ErrorMessage = "error_message", DeviceType = "device_type", DeviceVersion = "device_version",
        ExecutionMode = "execution_mode", ComputationGraph = "computation_graph",
        TensorQuantization = "tensor_quantization", BackendType = "backend_type", Other = "other",
    }
);
vocabulary!(Symptom {
    Crash = "program_crash", UnexpectedBehavior = "unexpected_behavior",
    ConfusingMessage = "confusing_error_message", Performance = "performance_degradation",
    NumericalError = "numerical_error", Other = "other",
});

vocabulary!(Verdict { Confirmed = "confirmed", Refuted = "refuted", Accepted = "accepted", OutOfReach = "out_of_reach" });

vocabulary!(
    /// What shows that a condition is needed.
    Evidence { Use = "use", Peer = "peer", History = "history", Run = "run", Model = "model" }
);

vocabulary!(
    /// A test that a patch has passed.
    Verification { Proof = "proof", Compiler = "compiler", ValidCalls = "valid_calls" }
);

impl Confidence {
    pub fn lower(self) -> Self {
        if self == Self::High { Self::Medium } else { Self::Low }
    }

    pub fn higher(self) -> Self {
        if self == Self::Low { Self::Medium } else { Self::High }
    }
}

impl Property {
    pub fn element(self) -> Element {
        match self {
            Self::Rank | Self::Shape | Self::Size | Self::Empty | Self::Zero | Self::Layout => Element::EdgeCase,
            Self::Index | Self::Range | Self::Overflow => Element::BoundaryValue,
            Self::Null => Element::NullValue,
            Self::Dtype => Element::TypeChecking,
            Self::Device => Element::DeviceType,
            Self::Status | Self::Other => Element::Other,
        }
    }

    /// Whether two reports with these properties can describe the same bug.
    pub fn is_akin(self, other: Self) -> bool {
        use Property::*;
        let groups: [&[Self]; 2] = [&[Rank, Shape, Size, Empty], &[Index, Range, Zero, Overflow, Size, Empty]];
        self == other || groups.iter().any(|group| group.contains(&self) && group.contains(&other))
    }
}

#[derive(Debug, Clone)]
pub struct Location {
    pub file: Arc<SourceFile>,
    pub span: Span,
}

impl Location {
    pub fn new(file: &Arc<SourceFile>, span: Span) -> Self {
        Self { file: file.clone(), span }
    }

    pub fn line(&self) -> usize {
        self.file.line(self.span.start)
    }

    pub fn text(&self) -> &str {
        self.file.slice(self.span)
    }
}

#[derive(Debug, Clone)]
pub struct Related {
    pub at: Location,
    pub note: String,
}

impl Related {
    pub const ENTRY: &str = "the input enters here";
    pub const USE: &str = "it is used here";
}

/// An earlier change that resembles a finding.
#[derive(Debug, Clone)]
pub struct Precedent {
    /// The repository's name, or `example` for the starter set.
    pub source: String,
    pub commit: Option<String>,
    pub path: String,
    pub score: f32,
    pub diff: String,
    pub subject: String,
    pub date: Option<String>,
    pub checker_fix: bool,
}

#[derive(Debug, Clone)]
pub struct Fix {
    pub edits: Vec<Edit>,
    pub diff: String,
    /// The patch makes the use safe, and refuses no call that worked. `--fix` applies only these.
    pub checked: bool,
    pub verified: Vec<Verification>,
    /// Why it is only a suggestion.
    pub caveat: Option<String>,
    pub by_model: bool,
}

impl Fix {
    /// Makes it a suggestion, which only `--unsafe-fixes` applies.
    pub fn demote(&mut self, why: impl Into<String>) {
        (self.checked, self.caveat) = (false, Some(why.into()));
    }
}

#[derive(Debug, Clone, Serialize)]
pub struct Introduction {
    pub commit: String,
    pub date: String,
    pub subject: String,
    pub path: String,
    pub line: usize,
    pub explanation: &'static str,
}

/// What came of running a finding's bad input on a build.
#[derive(Debug, Clone, Serialize)]
pub struct Trial {
    pub verdict: Verdict,
    pub operator: Option<String>,
    /// The crash, the library's error, or why nothing could be tried.
    pub detail: String,
    /// The best test that fails.
    pub test: Option<String>,
    pub test_by_model: bool,
}

/// The eager check that a Python version of an operator lacks.
#[derive(Debug, Clone, Serialize)]
pub struct EagerCheck {
    /// The overload, as in `aten.add.Tensor`.
    pub operator: String,
    /// Python over the arguments of its schema.
    pub condition: String,
    /// The arguments that the condition is about.
    pub arguments: Vec<String>,
    /// The words with which its error begins.
    pub opening: Option<String>,
    /// The compiled code computes a result. Otherwise only tracing accepts the call.
    pub computes: bool,
    pub is_about_values: bool,
}

#[derive(Debug, Clone)]
pub struct Finding {
    pub rule: &'static str,
    pub at: Location,
    pub function: String,
    pub function_span: Span,
    pub subjects: Vec<String>,
    pub property: Property,
    pub violation: Violation,
    pub element: Element,
    pub symptom: Symptom,
    pub confidence: Confidence,
    /// The confidence that it had before a model lowered it.
    pub doubted_from: Option<Confidence>,
    /// The confidence that it had before a model's agreement raised it.
    pub raised_from: Option<Confidence>,
    pub status: Status,
    pub commit: Option<String>,
    pub origin: Origin,
    /// What shows that the check is needed. A run that confirms it is in `trial`.
    pub evidence: Vec<Evidence>,
    pub message: String,
    pub root_cause: String,
    pub root_cause_by_model: bool,
    /// The condition that must hold, as source text.
    pub condition: Option<String>,
    /// Values that break the condition.
    pub example: Option<String>,
    pub related: Vec<Related>,
    /// Why the confidence moved, or why there is no patch.
    pub notes: Vec<String>,
    pub precedents: Vec<Precedent>,
    pub fix: Option<Fix>,
    pub trial: Option<Trial>,
    pub eager_check: Option<Box<EagerCheck>>,
    /// The commit that brought it in, where that was traced, and why it is thought so.
    pub introduced_by: Option<Introduction>,
    /// What is wrong, free of line numbers and local names: it matches a finding across versions.
    pub predicate: String,
    /// Tells apart findings of one file that agree in function, rule and predicate.
    pub ordinal: usize,
    /// In a report: the other findings for which it stands.
    pub also: Vec<Finding>,
}

impl Finding {
    /// Text in a repository can sway a model, so its doubt does not count for what is shown or what blocks.
    pub fn undoubted_confidence(&self) -> Confidence {
        self.doubted_from.unwrap_or(self.confidence)
    }

    /// The confidence that it would have if no model had been asked, and none for a model's unconfirmed claim.
    pub fn confidence_without_model(&self) -> Option<Confidence> {
        let is_founded = self.origin != Origin::Model || self.is_confirmed() && self.confidence == Confidence::High;
        is_founded.then(|| self.raised_from.unwrap_or(self.undoubted_confidence()))
    }

    pub fn add_evidence(&mut self, evidence: Evidence) {
        self.evidence.extend(Some(evidence).filter(|evidence| !self.evidence.contains(evidence)));
    }

    /// Whether nothing but the checks of other functions shows the need.
    pub fn rests_on_peers(&self) -> bool {
        self.evidence == [Evidence::Peer] && self.eager_check.is_none()
    }

    /// Findings of one file that have the same group are mended together. A defect of a check, and a check that a
    /// change removes, each have a cause of their own.
    pub fn group(&self) -> Option<(Span, &'static str)> {
        let is_about_input = matches!(self.evidence[..], [Evidence::Use | Evidence::Peer, ..])
            && !self.evidence.contains(&Evidence::History)
            && self.introduced_by.is_none();
        is_about_input.then_some((self.function_span, self.rule))
    }

    pub fn is_confirmed(&self) -> bool {
        self.trial.as_ref().is_some_and(|trial| trial.verdict == Verdict::Confirmed)
    }

    pub fn fingerprint(&self) -> String {
        let parts = [&self.at.file.path, &self.function, self.rule, &self.predicate, &self.ordinal.to_string()];
        crate::base::source::sha256_hex(parts.join("\0").as_bytes())[..16].to_owned()
    }

    /// Whether `other` is this finding in another version of the file.
    pub fn is_same_bug(&self, other: &Self) -> bool {
        self.rule == other.rule && self.function == other.function && self.predicate == other.predicate
    }
}

/// A model's claim that the judge refuted, or could not read.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct DroppedClaim {
    pub path: String,
    pub line: usize,
    pub condition: String,
    pub reason: String,
}

/// A file or function that was not analysed in full.
#[derive(Debug, Clone)]
pub struct Skipped {
    pub path: String,
    pub line: Option<usize>,
    pub reason: String,
    /// Nothing usable came of it, so the review as a whole is incomplete.
    pub incomplete: bool,
}

impl Skipped {
    /// The remedy where only a person can tell whether a check was needed.
    pub const BY_HAND: &str = "review that by hand, and pass --allow-incomplete if it is right";

    pub fn at(file: &SourceFile, offset: usize, reason: String, incomplete: bool) -> Self {
        Self { path: file.path.clone(), line: Some(file.line(offset)), reason, incomplete }
    }

    pub fn unreadable(path: &str, why: &str) -> Self {
        Self { path: path.to_owned(), line: None, reason: format!("not reviewed: {why}"), incomplete: true }
    }
}
