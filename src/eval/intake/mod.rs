//! `eval intake`: replays conversations with the guided bug report, and scores them as Burt's were.

mod likeness;
mod reporter;

use std::fmt::Write;

use rayon::prelude::*;
pub use reporter::Case;
use reporter::{Score, replay};
use serde_json::{Value, json};

use super::Share;
use super::halves::Halves;
use crate::base::error::{Error, Result};
use crate::intake::desk::Libraries;

type Measure = (&'static str, &'static str, &'static str, fn(&Score) -> Share);

/// Each has its key in JSON, its words, Burt's figure, and its part of one conversation.
const MEASURES: [Measure; 13] = [
    ("observed", "observed behaviour matched, within five cards", "59.3%", |it| it.observed),
    ("observed_at_once", "  at the first try", "", |it| it.observed_at_once),
    ("expected", "expected behaviour matched", "53.1%", |it| it.expected),
    ("expected_argument", "  to the argument at fault", "", |it| it.expected_argument),
    ("steps", "steps matched", "76.6%", |it| it.steps),
    ("steps_in_words", "  of those in words", "", |it| it.steps_in_words),
    ("suggestions", "suggestions of which one was right", "62.3%", |it| it.suggestions),
    ("exact_suggestions", "  with its very sizes and values", "", |it| it.exact_suggestions),
    ("later_suggestions", "  counting later steps as well as the next", "", |it| it.later_suggestions),
    ("wrong_steps", "wrong steps in the report", "8.3%", |it| it.wrong_steps),
    ("missing_steps", "missing steps in the report", "19.4%", |it| it.missing_steps),
    ("run", "reports that were run", "", |it| it.run),
    ("reproduced", "reports whose script reproduces the failure", "", |it| it.reproduced),
];

pub fn run(cases: &[Case], libraries: &Libraries, halves: Halves) -> Result<(String, Value)> {
    libraries.wait();
    let cases: Vec<&Case> = cases.iter().filter(|case| halves.include(case.is_sealed())).collect();
    let score = |case: &&Case| {
        let absent =
            || Error::new(format!("there is no library for {}", case.library.module()), "name one with --library");
        let (model, build) = libraries.of_module(case.library).ok_or_else(absent)?;
        replay(case, &model, &libraries.meaning, build.as_deref())
    };
    let scores: Vec<Score> = cases.par_iter().map(score).collect::<Result<_>>()?;
    let (mut text, mut json) = (String::new(), json!({"written_by": "model"}));
    for (name, is_sealed) in [("open", false), ("sealed", true)].into_iter().filter(|(_, it)| halves.include(*it)) {
        let own: Vec<_> = cases.iter().zip(&scores).filter(|(case, _)| case.is_sealed() == is_sealed).collect();
        let misses = own
            .iter()
            .filter(|_| !is_sealed)
            .flat_map(|(case, score)| score.misses.iter().map(|miss| format!("{}: {miss}", case.id)));
        let misses: Vec<String> = misses.collect();
        text.extend(misses.iter().map(|miss| format!("{miss}\n")));
        let _ = writeln!(text, "\n{:<66}Burt", format!("The {name} half, {} model-written conversations", own.len()));
        json[name] = json!({"conversations": own.len(), "misses": misses});
        for (key, words, burt, part) in MEASURES {
            let share = own
                .iter()
                .fold(Share::default(), |sum, (_, score)| Share(sum.0 + part(score).0, sum.1 + part(score).1));
            let _ = writeln!(text, "{}", format!("{words:<47}{share}  {burt}").trim_end());
            json[name][key] = share.json();
        }
    }
    Ok((text + "\nBurt's figures are from people and from other programs, so they do not compare directly.\n", json))
}
