//! The judge. It decides whether each claim of the rules is enforced, and how sure a finding is.
//!
//! Nothing here does I/O.

mod analysis;
mod beliefs;
mod condition;
mod condition_observer;
mod confidence;
pub mod contract;
mod equivalence;
mod fallible;
mod findings;
mod knowledge;
mod new_check;
mod observer;
mod placement;
mod plan;
mod plan_assertion;
mod plan_caveat;
mod planner;
mod proposal;
mod refusal;
mod roots;
mod stated;
mod strictest;
mod unknown;
mod unproven;
mod verdict;
mod views;
pub mod witness;

pub use analysis::{Analysis, Scope, analyse, analyse_for, can_return, use_outcomes};
pub use condition::statement_at;
pub use condition_observer::ConditionVerdict;
pub use confidence::{of_lesson, of_model_claim};
pub use equivalence::same_checks;
pub use findings::COMES_LATER;
pub use knowledge::known_about;
pub use placement::{depends_on_build, ends_in_debug_code, follows_pragma, insertion_point};
pub use proposal::{Assessment, Proposal};
pub use refusal::{Proven, refuse_only_failing};
pub use stated::{Judgement, judge_stated};
