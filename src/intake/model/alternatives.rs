//! Finds the likeliest next steps that lie off the likeliest path.
//!
//! A path has the ranks and the dtypes that the prober happened to choose. People choose others, and prepare their tensors in more ways.

use super::Model;
use super::path::{Goal, Path, Proposal, changes_toward, making};
use crate::intake::script::{Change, Fill, State, Tensor};
use crate::reproduce::Library;

const MAX_PATHS: usize = 6;
const RANKS: std::ops::RangeInclusive<usize> = 0..=5;

/// A path that costs this much more is e times less likely.
const COST_SCALE: f64 = 6.0;
/// The weights below are relative to making the next argument, and were chosen on the development conversations.
const FIRST_STEP: f64 = 0.3;
const OPTIONAL: f64 = 0.3;
const AFTER_NEEDED: f64 = 0.3;
const AFTER_OPTIONAL: f64 = 0.7;
const CONVERSION: f64 = 0.6;
const CHANGE_TOWARD_CALL: f64 = 0.15;
const OTHER_CHANGE: f64 = 0.08;
/// These are relative to the recorded dtype, form and emptiness.
const USUAL_DTYPE: f64 = 1.2;
const NEWEST_DTYPE: f64 = 0.2;
const DENSE_FOR_VARIABLE: f64 = 0.3;
const FORM_AT_ONCE: f64 = 0.15;
const EMPTIED_LATER: f64 = 0.5;
/// These are relative to the shares of the ranks in people's calls, which add up to 1.
const RECORDED_RANK: f64 = 0.6;
const NEWEST_RANK: f64 = 0.3;
const REFUSED_RANK: f64 = 0.4;

/// Steps that make the same kind of value count as one, and the likeliest of them stands for all.
#[derive(Default)]
struct Tally(Vec<Choice>);

struct Choice {
    kind: String,
    weight: f64,
    best: (f64, Proposal),
}

impl Tally {
    fn add(&mut self, kind: String, weight: f64, step: Proposal) {
        match self.0.iter_mut().find(|own| own.kind == kind) {
            Some(own) => {
                own.weight += weight;
                if weight > own.best.0 {
                    own.best = (weight, step);
                }
            }
            None => self.0.push(Choice { kind, weight, best: (weight, step) }),
        }
    }
}

/// The kind of tensor that `step` makes, if it can be taken in `state`.
pub fn kind_made(state: &State, step: &Proposal) -> Option<String> {
    let mut state = state.clone();
    let effect = state.run(&step.code).filter(|it| it.missing.is_empty() && it.impossible.is_none())?;
    Some(state.get(effect.targets.last()?)?.as_tensor()?.kind())
}

/// Each makes another kind of tensor, which it comes with. The likeliest is first, as it is in `paths`.
pub fn alternatives(model: &Model, paths: &[Path], state: &State, free: &[String]) -> Vec<(String, Proposal)> {
    let newest = free.last().and_then(|name| Some((name, state.get(name)?.as_tensor()?)));
    let mut tally = Tally::default();
    for path in paths.iter().take(MAX_PATHS) {
        let chance = ((paths[0].cost - path.cost) / COST_SCALE).exp();
        let mut add = |kind: Option<String>, weight: f64, step: Proposal| {
            kind.into_iter().for_each(|kind| tally.add(kind, chance * weight, step.clone()));
        };
        add(kind_made(state, &path.steps[0]), FIRST_STEP, path.steps[0].clone());
        // People mostly make the arguments in their order, and seldom those that the call can do without.
        let mut turn = 1.0;
        for goal in path.goals.iter().filter(|goal| !free.contains(&goal.name)) {
            let share = if goal.is_needed { turn } else { turn * OPTIONAL };
            turn *= if goal.is_needed { AFTER_NEEDED } else { AFTER_OPTIONAL };
            for (weight, tensor) in versions(model, goal, newest.map(|(_, tensor)| tensor)) {
                add(Some(tensor.kind()), share * weight, making(model, &goal.name, &tensor, Fill::Uniform));
            }
        }
        if let Some((name, own)) = newest {
            let goal = path.goals.iter().find(|goal| goal.name == *name);
            for (weight, change) in preparations(own, goal.map(|goal| &goal.tensor)) {
                let step = Proposal::of_change(model, &change, name, own);
                add(kind_made(state, &step), weight, step);
            }
        }
    }
    tally.0.sort_by(|a, b| b.weight.total_cmp(&a.weight));
    tally.0.into_iter().map(|choice| (choice.kind, choice.best.1)).collect()
}

/// The tensors that a person may make for `goal`, with weights that add up to 1.
fn versions(model: &Model, goal: &Goal, newest: Option<&Tensor>) -> Vec<(f64, Tensor)> {
    let recorded = &goal.tensor;
    let usual = match (recorded.class(), model.library()) {
        ("quantised", Library::Torch) | ("floating", _) => vec!["float32"],
        ("integer", Library::Torch) => vec!["int64"],
        ("integer", _) => vec!["int32", "int64"],
        _ => vec![],
    };
    let own = match recorded.dtype.strip_prefix('q') {
        Some(plain) if model.library() != Library::Torch => plain,
        Some(_) => "float32",
        None => &recorded.dtype,
    };
    let like = newest.filter(|it| it.class() == recorded.class() && it.class() != "quantised");
    let dtypes = [(1.0, own)].into_iter().chain(usual.into_iter().map(|it| (USUAL_DTYPE, it)));
    let dtypes: Vec<(f64, &str)> = dtypes.chain(like.map(|it| (NEWEST_DTYPE, it.dtype.as_str()))).collect();
    // A variable is made in one step, and any other form from a dense tensor.
    let forms = match recorded.form.as_str() {
        "" => vec![(1.0, "")],
        "variable" | "handle" => vec![(1.0, "variable"), (DENSE_FOR_VARIABLE, "")],
        form => vec![(1.0, ""), (FORM_AT_ONCE, form)],
    };
    let emptiness = if recorded.numel() == 0 { vec![(1.0, true), (EMPTIED_LATER, false)] } else { vec![(1.0, false)] };
    let mut found = vec![];
    for rank in RANKS {
        let is = |tensor: &Tensor| f64::from(u8::from(tensor.shape.len() == rank));
        let refused = if goal.refused_ranks.contains(&rank) { REFUSED_RANK } else { 1.0 };
        let by_rank = RECORDED_RANK * is(recorded)
            + NEWEST_RANK * like.map_or(0.0, is)
            + refused * model.graph.share_of_rank(rank);
        for (by_emptiness, is_empty) in &emptiness {
            let shape = shape_of(rank, *is_empty, like.into_iter().chain([recorded]));
            for ((by_dtype, dtype), (by_form, form)) in
                dtypes.iter().flat_map(|it| forms.iter().map(move |form| (it, form)))
            {
                let tensor = Tensor { form: (*form).to_owned(), ..Tensor::new(shape.clone(), dtype) };
                // Indices and sizes keep their recorded values where they can.
                let elements = if shape == recorded.shape || recorded.elements.len() == 1 {
                    recorded.elements.clone()
                } else {
                    vec![]
                };
                found.push((by_rank * by_emptiness * by_dtype * by_form, tensor.holding(elements)));
            }
        }
    }
    let total: f64 = found.iter().map(|(weight, _)| weight).sum();
    found.into_iter().map(|(weight, tensor)| (weight / total, tensor)).collect()
}

/// That of the first of `examples` which fits, or else a small one.
fn shape_of<'t>(rank: usize, is_empty: bool, mut examples: impl Iterator<Item = &'t Tensor>) -> Vec<i64> {
    let small = || (0..rank as i64).map(|axis| if is_empty && axis == 0 { 0 } else { axis + 2 }).collect();
    examples
        .find(|it| it.shape.len() == rank && (it.numel() == 0) == is_empty)
        .map_or_else(small, |it| it.shape.clone())
}

/// What a person may do to `own` before they pass it.
fn preparations(own: &Tensor, goal: Option<&Tensor>) -> Vec<(f64, Change)> {
    let toward = goal.map_or(vec![], |goal| changes_toward(own, goal));
    let is_conversion = |change: &Change| match change {
        Change::Cast(dtype) => dtype.starts_with('q'),
        other => matches!(other, Change::Form(_)),
    };
    let mut found: Vec<(f64, Change)> = toward
        .into_iter()
        .map(|change| (if is_conversion(&change) { CONVERSION } else { CHANGE_TOWARD_CALL }, change))
        .collect();
    if !own.form.is_empty() || own.class() == "quantised" || own.numel() == 0 {
        return found;
    }

    found.extend(match own.shape[..] {
        [] => vec![],
        [length] => {
            let rows = (2..length.min(100)).find(|rows| length % rows == 0).unwrap_or(1);
            vec![(OTHER_CHANGE * 2.0, Change::Reshape(vec![rows, length / rows]))]
        }
        _ => vec![
            (OTHER_CHANGE * 2.0, Change::Swap(0, 1)),
            (OTHER_CHANGE, Change::Reshape(vec![-1])),
            (OTHER_CHANGE, Change::Unsqueeze(0)),
        ],
    });
    let single = own.shape.iter().position(|size| *size == 1);
    found.extend(single.map(|axis| (OTHER_CHANGE, Change::Squeeze(Some(axis as i64)))));
    found
}
