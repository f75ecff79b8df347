//! Reads the arguments of a call, as in "on `x`, with a stride of 2 and `w` as the weight".

mod binder;
mod by_mention;
mod by_order;
mod matching;
mod mention;

use crate::intake::language::phrase::{Token, before, has};
use crate::intake::language::scope::Scope;
use crate::intake::model::data::Call;
use binder::Binder;
pub use binder::Given;
use mention::{Mention, mentions, with_runs_parted};

pub struct Binding {
    /// What the sentence gives for each parameter.
    pub given: Vec<Option<Given>>,
    /// How many of its values found no parameter.
    pub unused: usize,
    /// A parameter that it names, and gives nothing for.
    pub unanswered: Option<usize>,
    /// Two variables that may be the wrong way round.
    pub rivals: Option<[String; 2]>,
}

pub fn bind(scope: &Scope, call: &Call, tokens: &[Token]) -> Binding {
    let tokens = &with_runs_parted(call, tokens);
    let count = call.arguments.len();
    let (given, is_taken, is_certain) = (vec![None; count], vec![false; tokens.len()], vec![false; count]);
    let mut binder = Binder { scope, call, tokens, given, is_taken, is_certain };
    let mut mentions = mentions(call, tokens);
    binder.bind_in_pairs(&mut mentions);
    binder.bind_by_mention(&mentions);
    let is_cued: Vec<bool> = binder.given.iter().map(Option::is_some).collect();
    let unused = binder.bind_variables();
    let rivals = binder.reconsider(&is_cued);
    let unused = unused + binder.bind_literals();
    binder.bind_plain_variables();
    let is_meant = |it: &&Mention| {
        before(tokens, it.start, "the").is("as")
            || tokens[it.start].word().contains('_') && !has(tokens, "default defaults")
    };
    let unanswered = mentions.iter().filter(is_meant).map(|it| it.parameter).find(|at| binder.given[*at].is_none());
    Binding { given: binder.given, unused, unanswered, rivals }
}
