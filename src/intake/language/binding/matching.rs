//! Weighs which variable is meant for which parameter, where the sentence leaves room for doubt.

use crate::intake::language::phrase::{Token, has};
use crate::intake::language::scope::{Scope, place_of, telling_term};
use crate::intake::language::words::{is_name_for, terms};
use crate::intake::model::data::Argument;
use crate::intake::script::Value;

/// What speaks for a parameter: the dtype and the rank of its recorded value, its name, and the sentence.
const SAME_CLASS: f64 = 1.0;
const SAME_RANK: f64 = 0.4;
const SAME_FORM: f64 = 3.0;
const SAME_NAME: f64 = 0.5;
const DESCRIBED_BY_NAME: f64 = 1.2;
const MENTIONED: f64 = 2.0;
const CUED: f64 = 1.5;
const FIRST_READING: f64 = 0.2;
/// What speaks against the places of two variables.
const NAMED_OUT_OF_ORDER: f64 = 2.5;
const MADE_OUT_OF_ORDER: f64 = 0.6;
/// Of two readings that are closer than this, the reporter must confirm one.
const CLOSE: f64 = 0.8;

/// A variable, and the position of the parameter that it is passed for, if it is passed.
pub struct Passed {
    pub name: String,
    pub parameter: Option<usize>,
    /// The sentence ties a word that describes it to that parameter.
    pub is_cued: bool,
}

/// Where the sentence speaks of each variable, and how sure that is, from 0 to 1.
fn references(scope: &Scope, tokens: &[Token], passed: &[Passed]) -> Vec<Option<(usize, f64)>> {
    let descriptions: Vec<Vec<String>> = passed.iter().map(|it| scope.terms_of(&it.name)).collect();
    let mut found: Vec<Option<(usize, f64)>> = vec![None; passed.len()];
    for (at, token) in tokens.iter().enumerate() {
        let said = telling_term(token);
        // A word early in a description is likelier to be its noun.
        let weight = |own: &Vec<String>| {
            said.as_ref().and_then(|term| place_of(term, own)).map_or(0.0, |place| 1.0 / (1.0 + 0.3 * place as f64))
        };
        let total = descriptions.iter().map(weight).sum::<f64>().max(f64::MIN_POSITIVE);
        for ((best, it), own) in found.iter_mut().zip(passed).zip(&descriptions) {
            let sureness = match scope.variable(token) {
                Some(spelt) => f64::from(u8::from(spelt == it.name)),
                None => 0.8 * weight(own).powi(2) / total,
            };
            if sureness > best.map_or(0.0, |(_, sureness)| sureness) {
                *best = Some((at, sureness));
            }
        }
    }
    found
}

/// How well a variable suits a parameter by its value and its description.
fn fit(scope: &Scope, name: &str, argument: &Argument) -> f64 {
    let is = |holds: bool| f64::from(u8::from(holds));
    let by_value = match (scope.state.get(name), argument.value()) {
        (Some(Value::Tensor(own)), Value::Tensor(recorded)) => {
            let is_variable = |form: &str| ["variable", "handle"].contains(&form);
            SAME_CLASS * is(own.class() == recorded.class())
                + SAME_RANK * is(own.shape.len() == recorded.shape.len())
                + SAME_FORM * is(is_variable(&own.form) == is_variable(&recorded.form))
        }
        // Where either is no known tensor, only a handle tells anything.
        (Some(own), _) => {
            SAME_FORM * (1.0 + is(*own == Value::Unknown && argument.is_made())) + (SAME_CLASS + SAME_RANK) / 2.0
        }
        (None, _) => 0.0,
    };
    let (own, wanted) = (scope.terms_of(name), terms(&argument.name));
    let place = own.iter().position(|term| wanted.contains(term));
    let shared = wanted.iter().filter(|term| own.contains(term)).count() as f64 / wanted.len().max(1) as f64;
    by_value
        + SAME_NAME * is(is_name_for(name, argument))
        + place.map_or(0.0, |at| DESCRIBED_BY_NAME * shared / (1.0 + 0.15 * at as f64))
}

/// Exchanges the parameters of two variables for as long as that fits better. Returns two that fit nearly as well if exchanged.
pub fn improve(scope: &Scope, arguments: &[Argument], tokens: &[Token], passed: &mut [Passed]) -> Option<[String; 2]> {
    let references = references(scope, tokens, passed);
    let ages: Vec<_> = passed.iter().map(|it| scope.free.iter().position(|own| *own == it.name)).collect();
    let fits: Vec<Vec<f64>> =
        passed.iter().map(|it| arguments.iter().map(|own| fit(scope, &it.name, own)).collect()).collect();
    let first: Vec<Option<usize>> = passed.iter().map(|it| it.parameter).collect();
    // People name the arguments in their order, and mostly make them in that order too.
    let disorder = |a: usize, b: usize| {
        let by_mention = references[a].zip(references[b]).filter(|_| !passed[a].is_cued && !passed[b].is_cued).map_or(
            0.0,
            |(a, b)| {
                let is_put_into = has(&tokens[a.0.min(b.0)..a.0.max(b.0)], "into onto") && !has(tokens, "out writing");
                if (a.0 > b.0) != is_put_into { NAMED_OUT_OF_ORDER * a.1.min(b.1) } else { 0.0 }
            },
        );
        by_mention + if ages[a].zip(ages[b]).is_some_and(|(a, b)| a > b) { MADE_OUT_OF_ORDER } else { 0.0 }
    };
    let score = |places: &[Option<usize>]| {
        let given = || places.iter().enumerate().filter_map(|(at, place)| Some((at, (*place)?)));
        let own = given().map(|(at, place)| {
            let stays = if first[at] != Some(place) {
                0.0
            } else if passed[at].is_cued {
                CUED
            } else {
                FIRST_READING
            };
            fits[at][place] + stays + references[at].map_or(0.0, |it| MENTIONED * it.1)
        });
        let pairs =
            given().flat_map(|(a, place)| given().filter(move |(_, other)| place < *other).map(move |(b, _)| (a, b)));
        own.sum::<f64>() - pairs.map(|(a, b)| disorder(a, b)).sum::<f64>()
    };
    let (mut places, count, mut rivals) = (first.clone(), passed.len(), None);
    for _ in 0..count {
        let exchanged = (0..count)
            .flat_map(|a| (0..a).map(move |b| (a, b)))
            .filter(|(a, b)| places[*a] != places[*b])
            .map(|(a, b)| {
                let mut places = places.clone();
                places.swap(a, b);
                (score(&places), places, [b, a])
            });
        let Some((best, other, pair)) = exchanged.max_by(|a, b| a.0.total_cmp(&b.0)) else { break };
        if best <= score(&places) {
            rivals = (best > score(&places) - CLOSE).then(|| pair.map(|at| passed[at].name.clone()));
            break;
        }
        places = other;
    }
    passed.iter_mut().zip(places).for_each(|(it, place)| it.parameter = place);
    rivals
}
