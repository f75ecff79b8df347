//! The ways in which a finding might be mended. `repair` writes them out and verifies them.

use crate::base::source::{Edit, Span};

#[derive(Debug, Clone)]
pub enum Remedy {
    Guard(GuardPlan),
    /// Edits that may refuse calls.
    Rewrite(Vec<Edit>),
    /// Edits that by their nature refuse no further call, such as those of a message.
    Harmless(Vec<Edit>),
    /// A statement that refuses only what the eager kernel does, and the start of the line where it goes.
    Repeat {
        at: usize,
        indent: String,
        statement: String,
    },
}

#[derive(Debug, Clone)]
pub struct GuardPlan {
    /// What the use needs, in the names that are in scope there.
    pub condition: String,
    /// Best first.
    pub placements: Vec<Placement>,
}

#[derive(Debug, Clone)]
pub struct Placement {
    /// The start of a line, or the lines of an assertion of the same condition that the check replaces.
    pub span: Span,
    pub indent: String,
    pub check: NewCheck,
    /// The cases in which the use is not reached from here.
    pub exemptions: Vec<Exemption>,
    /// The head of a loop that runs the check for each element.
    pub loop_header: Option<String>,
    /// The condition as the replaced assertion writes it, and its negation. The message is still that of `check`.
    pub own_test: Option<(String, String)>,
    /// The arguments that the replaced assertion has for its message.
    pub own_message: Option<String>,
    pub in_lambda: bool,
    /// It leaves out exemptions, so it is not even suggested unless it is proven safe.
    pub needs_proof: bool,
    /// Why it can only be a suggestion.
    pub caveat: Option<&'static str>,
}

impl Placement {
    pub fn new(span: Span, indent: &str, check: NewCheck) -> Self {
        let (exemptions, loop_header, own_test, own_message, in_lambda, needs_proof, caveat) = Default::default();
        let indent = indent.to_owned();
        Self { span, indent, check, exemptions, loop_header, own_test, own_message, in_lambda, needs_proof, caveat }
    }

    /// The size that a new check wants to be at least some number in every case, and that number.
    pub fn floor(&self) -> Option<(String, i64)> {
        let Demand::AtLeast(least) = self.check.simple.as_ref()?.demand else { return None };
        Some((self.check.values.first().filter(|_| self.is_unconditional())?.clone(), least))
    }

    /// Whether it is a new check that tests its condition once, in every case.
    pub fn is_unconditional(&self) -> bool {
        self.span.is_empty() && self.exemptions.is_empty() && self.loop_header.is_none()
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Exemption {
    pub applies: String,
    pub negated: String,
}

#[derive(Debug, Clone)]
pub struct NewCheck {
    pub condition: String,
    pub negated: String,
    /// What the error message should print.
    pub values: Vec<String>,
    /// Set where the message can be a plain sentence.
    pub simple: Option<Simple>,
}

#[derive(Debug, Clone)]
pub struct Simple {
    /// The input, as its user names it.
    pub subject: String,
    pub quantity: Quantity,
    pub demand: Demand,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Quantity {
    Rank,
    Length,
    Value,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Demand {
    AtLeast(i64),
    Exactly(i64),
    NonZero,
    Present,
    /// A kind of tensor, in words.
    Is(&'static str),
}

impl NewCheck {
    /// The same check with a higher bound, if it is a lower bound on one size.
    pub fn with_least(&self, least: i64) -> Option<Self> {
        self.asking(Demand::AtLeast(least), [">=", "<"], least)
    }

    /// The check for a positive number, if it is one for a number other than zero.
    pub fn positive(&self) -> Option<Self> {
        let simple = self.simple.clone().filter(|simple| simple.demand == Demand::NonZero)?;
        let bounded = Self { simple: Some(Simple { demand: Demand::AtLeast(1), ..simple }), ..self.clone() };
        bounded.asking(Demand::AtLeast(1), [">", "<="], 0)
    }

    /// The same check for an exact size, if it is a lower bound on one size.
    pub fn with_exactly(&self, size: i64) -> Option<Self> {
        self.asking(Demand::Exactly(size), ["==", "!="], size)
    }

    /// The checks for an exact or a greater rank or length, or for a positive divisor. The code may need those.
    pub fn stricter_forms(&self) -> Vec<Self> {
        const MAX_RANK: i64 = 5;
        let Some(Simple { quantity, demand: Demand::AtLeast(least), .. }) = self.simple else {
            return Vec::from_iter(self.positive());
        };
        let exact = (least..=MAX_RANK).map(|size| self.with_exactly(size));
        let greater = (least < 2).then(|| self.with_least(2));
        exact.chain(greater).flatten().filter(|_| quantity != Quantity::Value).collect()
    }

    fn asking(&self, demand: Demand, [holds, fails]: [&str; 2], bound: i64) -> Option<Self> {
        let simple = self.simple.clone().filter(|simple| matches!(simple.demand, Demand::AtLeast(_)))?;
        let size = self.values.first()?;
        Some(Self {
            condition: format!("{size} {holds} {bound}"),
            negated: format!("{size} {fails} {bound}"),
            values: self.values.clone(),
            simple: Some(Simple { demand, ..simple }),
        })
    }
}
