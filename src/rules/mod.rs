//! The rules. Each file holds one rule's page, its messages and its logic, and `registry` lists them.
//!
//! Most turn the evaluator's events into claims for the judge. The rest inspect checks as they are written.

mod aborting;
mod aliases;
pub mod assertion;
pub mod beliefs;
mod bounds;
mod candidate;
mod choices;
mod claim;
mod count;
mod device;
mod divisor;
mod dtype;
mod empty;
mod extents;
mod external;
pub mod failing_call;
mod growth;
pub mod history;
mod index;
mod ineffective;
mod late;
mod layout;
pub mod lost;
mod lost_in_xla;
mod miscopied;
mod misleading;
mod mismatch;
mod object_type;
mod optional;
mod output;
mod overflow;
mod peers;
mod queries;
mod rank;
mod redundant;
mod registry;
mod remedy;
pub mod removed;
mod rule;
mod size;
mod statuses;
mod twins;
mod width;

pub use aborting::{RULE as ABORTING_CHECK, TENSOR_KINDS};
pub use bounds::extreme;
pub use candidate::Candidate;
pub use claim::{Basis, Claim, Goal, Mitigates, Withdrawal, Withdraws};
pub use empty::RULE as EMPTY_INPUT;
pub use external::{BAD_SUPPRESSION, MODEL_REVIEW, UNCHECKED_OPTION};
pub use mismatch::RULE as MISMATCHED_SIZES;
pub use registry::{Watchers, all, find, former_rules, id_of, inspect};
pub use remedy::{Demand, Exemption, GuardPlan, NewCheck, Placement, Quantity, Remedy, Simple};
pub use rule::{Hazard, Rule};
