//! Reads what a reporter types. It uses patterns and the embedding model, and no language model.

mod answer;
mod axes;
mod binding;
mod call;
mod change;
mod clause;
mod description;
mod doubt;
mod expected;
mod lexicon;
mod meaning;
mod naming;
mod observed;
mod pasted;
mod phrase;
mod scope;
mod spelling;
mod statement;
mod step;
mod symptom;
mod words;

pub use answer::{Answer, answer_in, correction_in};
pub use call::call_with_all;
pub use expected::{Clause, Wish, clause_for, wish_in};
pub use lexicon::Lexicon;
pub use meaning::Meaning;
pub use observed::subjects_for;
pub use scope::{Reading, Scope};
pub use step::read_step;
pub use symptom::Symptom;
pub use words::is_name_for;
