//! Reads what a reporter types. It uses patterns and the embedding model, and no language model.

mod binding;
mod change;
mod description;
mod expected;
mod lexicon;
mod meaning;
mod observed;
mod phrase;
mod scope;
mod step;
mod symptom;
mod words;

pub use expected::{Clause, Wish, clause_for, wish_in};
pub use lexicon::Lexicon;
pub use meaning::Meaning;
pub use observed::subjects_for;
pub use scope::Scope;
pub use step::{Reading, read_step, says_done};
pub use symptom::Symptom;
pub use words::is_name_for;
