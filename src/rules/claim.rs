//! What a rule asks the judge: that a condition on the inputs must hold at a place.

use super::rule::Hazard;
use crate::base::outcome::Reason;
use crate::base::source::Edit;
use crate::exec::{Event, Point, Position};
use crate::logic::{Id, Terms};

/// Turns the events of one walk into claims.
pub trait Watcher<'p> {
    fn claims(&mut self, event: &Event<'_, 'p>, point: &mut Point<'_, 'p>) -> Vec<Claim<'p>>;
}

#[derive(Clone, Copy)]
pub struct Goal {
    /// What must hold at the use.
    pub needed: Id,
    /// What a check should say: the same, over the whole range of any loop counter.
    pub wanted: Id,
    /// The limit is not known, so any limit will do.
    pub open_ended: bool,
    /// The one value whose checks count, where the others only say what it should equal.
    pub about: Option<Id>,
}

impl From<Id> for Goal {
    fn from(formula: Id) -> Self {
        Self { needed: formula, wanted: formula, open_ended: false, about: None }
    }
}

/// What a claim rests on, and so how it is judged.
#[derive(Clone, Copy, PartialEq)]
pub enum Basis {
    /// The use fails unless the goals hold. Later uses are judged as if they did, so that one bug is reported once.
    Use,
    /// The use fails unless the goals hold, but they are not enough for it. So they make no patch, and are not assumed.
    Necessary,
    /// The goals can be proven, but a failed proof shows nothing, for this reason.
    Inconclusive(Reason),
    /// The code looks at this dtype, device or layout, which is enough to stay quiet. It is enforced if a check mentions it.
    Examined(Id),
    /// The code leaves something out, so there is nothing to prove.
    Omission,
}

/// What the rest of the walk has shown about a claim.
pub enum Withdrawal {
    Enforced,
    /// The code has dealt with the value in some way.
    Examined,
}

/// These are asked at the end of the walk.
pub type Withdraws = Box<dyn Fn(&Point) -> Option<Withdrawal>>;
pub type Mitigates = Box<dyn Fn(&mut Point) -> Option<&'static str>>;

pub struct Claim<'p> {
    pub hazard: &'static Hazard,
    pub basis: Basis,
    pub goals: Vec<Goal>,
    /// The value to name in the message.
    pub subject: Id,
    /// A second value that the message names.
    pub counterpart: Option<Id>,
    /// Where it is made, if not at the event.
    pub position: Option<Position<'p>>,
    /// The guard that shows the need, and what to say of it.
    pub peer: Option<(usize, &'static str)>,
    /// A change in place that mends it, to be tried before a new check.
    pub rewrite: Option<Vec<Edit>>,
    /// Of the omissions that have one hazard and this value, only the first is reported.
    pub once_for: Option<Id>,
    pub withdraws: Option<Withdraws>,
    /// Says why the use may do no harm, although the claim is open.
    pub mitigates: Option<Mitigates>,
}

impl<'p> Claim<'p> {
    pub fn new(hazard: &'static Hazard, subject: Id, goals: impl IntoIterator<Item = impl Into<Goal>>) -> Self {
        Self {
            hazard,
            basis: Basis::Use,
            goals: goals.into_iter().map(Into::into).collect(),
            subject,
            counterpart: None,
            position: None,
            peer: None,
            rewrite: None,
            once_for: None,
            withdraws: None,
            mitigates: None,
        }
    }

    /// `condition` is the missing check, if the code tells what that is.
    pub fn omission(hazard: &'static Hazard, subject: Id, condition: Option<Id>) -> Self {
        Self { basis: Basis::Omission, ..Self::new(hazard, subject, condition) }
    }

    pub fn inconclusive(self, reason: Reason) -> Self {
        Self { basis: Basis::Inconclusive(reason), ..self }
    }

    /// Makes the claim inconclusive if it is not known how `value` follows from the inputs.
    pub fn given_understood(self, terms: &Terms, value: Id) -> Self {
        if terms.is_understood(value) { self } else { self.inconclusive(Reason::UnknownValue) }
    }

    /// The claim holds only where `tests` do, and it is not known for which calls that is.
    pub fn given(mut self, terms: &mut Terms, tests: &[Id]) -> Self {
        self.goals.iter_mut().for_each(|goal| goal.needed = terms.implies(tests, goal.needed));
        Self { mitigates: Some(Box::new(|_| Some("the input is used on only one side of a branch"))), ..self }
    }

    pub fn with_peer(self, guard: usize, note: &'static str) -> Self {
        Self { peer: Some((guard, note)), ..self }
    }

    pub fn once_for(self, value: Id) -> Self {
        Self { once_for: Some(value), ..self }
    }

    pub fn withdrawn_by(self, withdraws: impl Fn(&Point) -> Option<Withdrawal> + 'static) -> Self {
        Self { withdraws: Some(Box::new(withdraws)), ..self }
    }

    /// The claim stands only if, at the end of the walk, the code has not `examined` what it is about.
    pub fn unless(self, examined: impl Fn(&Point) -> bool + 'static) -> Self {
        self.withdrawn_by(move |point| examined(point).then_some(Withdrawal::Examined))
    }
}
