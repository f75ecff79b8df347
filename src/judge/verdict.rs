//! What the judge says of a claim.

use crate::base::finding::Location;
use crate::base::outcome::Reason;
use crate::base::source::{Edit, Span};
use crate::logic::Id;
use crate::program::{Callable, Reach};
use crate::rules::{Basis, GuardPlan, Hazard, NewCheck};

/// A claim, as it was made on one way to its place, and its verdict.
pub struct Ruling<'p> {
    pub hazard: &'static Hazard,
    pub basis: Basis,
    pub at: Location,
    /// The function that holds `at`.
    pub callable: Callable<'p>,
    pub verdict: Verdict<'p>,
    /// If they were asked for: what each function on the way calls the values that the claim is about.
    pub subjects: Vec<(Span, Vec<String>)>,
}

pub enum Verdict<'p> {
    Enforced,
    Open(Box<Unproven<'p>>),
    Unknown(Reason),
}

/// The part of a claim that some input breaks.
pub struct Unproven<'p> {
    pub reach: Reach,
    /// The walk began where users call. In a library that declares its operators, a public function is not enough.
    pub is_from_entry: bool,
    /// The unproven condition, in a form that is the same across versions.
    pub predicate: String,
    pub open_goals: usize,
    /// Where the prover found values that break it: the facts at the use, and the unproven condition.
    pub refuted: Option<(Vec<Id>, Id)>,
    /// Where all it asks is that one size be large enough: the size, and its least value.
    pub floor: Option<(String, i64)>,
    /// A check that covers part of the condition or shows the need for it, and what to say of it.
    pub weak_guard: Option<(Location, &'static str)>,
    /// Where its inputs enter.
    pub origins: Vec<Location>,
    pub rewrite: Option<Vec<Edit>>,
    /// Why the use may do no harm all the same.
    pub mitigation: Option<&'static str>,
    /// How each function on the call path sees it, outermost first.
    pub views: Vec<FrameView<'p>>,
}

/// An unproven condition in the words of one function.
pub struct FrameView<'p> {
    pub callable: Callable<'p>,
    /// The use, or the call that leads to it.
    pub span: Span,
    /// The unchecked value, as source text.
    pub subject: Option<String>,
    pub counterpart: Option<String>,
    pub subjects: Vec<String>,
    pub example: Option<String>,
    /// `None` where the function cannot express the condition.
    pub plan: Option<GuardPlan>,
    /// The function receives only numbers, and has no check of its own.
    pub is_arithmetic: bool,
    /// The block that holds the use.
    pub block: Option<Span>,
}

/// How a function leaves open a condition that its peers enforce.
pub struct Doubt {
    /// The condition in the function's own words.
    pub check: Option<NewCheck>,
    /// A tensor in it goes to code that is out of sight, and that may refuse it.
    pub is_handed_on: bool,
}
