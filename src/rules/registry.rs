//! The list of rules, and how each is run.

use Detector::{Elements, Events, Peers, Source, Stateful};

use super::bounds::Access;
use super::candidate::Candidate;
use super::choices::understood_forms;
use super::claim::{Basis, Claim, Watcher};
use super::rule::Rule;
use super::{
    aborting, aliases, broken_errors, constant_tests, count, device, divisor, dtype, empty, extents, external,
    failing_call, history, index, ineffective, late, layout, lost, lost_in_xla, miscopied, misleading, mismatch,
    object_type, optional, output, overflow, peers, rank, redundant, removed, rows, size, statuses, threads, twins,
    unheeded, width,
};
use crate::base::settings::suggestion;
use crate::exec::{Event, Point, Use};
use crate::library::checks::{self, Check};
use crate::program::{Callable, Program};

type Claims = for<'p> fn(&Event<'_, 'p>, &mut Point<'_, 'p>) -> Vec<Claim<'p>>;

enum Detector {
    /// Turns one event into claims.
    Events(Claims),
    /// The same, with a memory of the walk's earlier events.
    Stateful(for<'p> fn(&'p Program) -> Box<dyn Watcher<'p> + 'p>),
    /// Turns the read of an element into a claim, if the cause is its own.
    Elements(for<'p> fn(&Access, &mut Point<'_, 'p>) -> Option<Claim<'p>>),
    /// Inspects a function and its checks as they are written.
    Source(fn(&Program, Callable, &[Check]) -> Vec<Candidate>),
    /// Compares a function with others. It runs last, since it may add evidence to what the others found.
    Peers(fn(&Program, Callable, &mut Vec<Candidate>)),
}

/// The rules with no detector are retired, or need several versions of the code, an index, a build or a model.
static RULES: &[(&Rule, &[Detector])] = &[
    (&rank::RULE, &[Events(rank::claims), Elements(rank::element)]),
    (&divisor::RULE, &[Events(divisor::claims)]),
    (&index::RULE, &[Events(index::claims), Elements(index::element), Stateful(threads::watcher)]),
    (&empty::RULE, &[Events(empty::claims), Elements(empty::element)]),
    (&optional::RULE, &[Events(optional::claims)]),
    (
        &mismatch::RULE,
        &[Events(mismatch::claims), Elements(mismatch::element), Stateful(extents::watcher), Events(rows::claims)],
    ),
    (&size::RULE, &[Events(size::claims), Events(threads::limits)]),
    (&overflow::RULE, &[Events(overflow::claims)]),
    (&width::RULE, &[Events(width::claims), Source(width::offsets::inspect), Peers(width::counts::inspect)]),
    (&count::RULE, &[Source(count::inspect)]),
    (&external::UNCHECKED_OPTION, &[]),
    (&dtype::RULE, &[Events(dtype::claims)]),
    (&object_type::RULE, &[Events(object_type::claims)]),
    (&layout::RULE, &[Events(layout::claims)]),
    (&device::RULE, &[Events(device::claims)]),
    (&output::RULE, &[Stateful(output::watcher)]),
    (&lost::RULE, &[Peers(lost_in_xla::inspect)]),
    (&peers::RULE, &[Events(peers::claims)]),
    (&twins::RULE, &[Peers(twins::inspect)]),
    (&aborting::RULE, &[Events(aborting::claims)]),
    (
        &ineffective::RULE,
        &[
            Stateful(late::watcher),
            Source(ineffective::inspect),
            Source(statuses::inspect),
            Source(aliases::inspect),
            Source(constant_tests::inspect),
            Source(unheeded::inspect),
        ],
    ),
    (&misleading::RULE, &[Source(misleading::inspect), Source(miscopied::inspect), Source(broken_errors::inspect)]),
    (&redundant::RULE, &[Source(redundant::inspect)]),
    (&removed::RULE, &[]),
    (&history::RULE, &[]),
    (&failing_call::RULE, &[]),
    (&external::MODEL_REVIEW, &[]),
    (&external::BAD_SUPPRESSION, &[]),
];

pub fn all() -> impl Iterator<Item = &'static Rule> {
    RULES.iter().map(|(rule, _)| *rule)
}

pub fn id_of(name: &str) -> Result<&'static str, String> {
    find(name).map(|rule| rule.id)
}

pub fn find(id: &str) -> Result<&'static Rule, String> {
    let unknown = || format!("there is no rule `{id}`{}", suggestion(id, all().map(|rule| rule.id)));
    all().find(|rule| rule.id == id).ok_or_else(unknown)
}

/// The rules under which release 2a5ea1f reported some of what `rule` reports now.
pub fn former_rules(rule: &str) -> &'static [&'static str] {
    match rule {
        "mismatched-sizes" => &["empty-input", "unchecked-sibling"],
        "assumed-layout" | "assumed-device" => &["unchecked-sibling"],
        _ => &[],
    }
}

fn detectors() -> impl Iterator<Item = &'static Detector> {
    RULES.iter().flat_map(|(_, detectors)| *detectors)
}

/// Runs the rules that need no events, and adds what they find to `candidates`.
pub fn inspect(program: &Program, callable: Callable, candidates: &mut Vec<Candidate>) {
    let checks = checks::find(program.dialect(), callable.function);
    for detector in detectors() {
        if let Source(inspect) = detector {
            candidates.extend(inspect(program, callable, &checks));
        }
    }
    for detector in detectors() {
        if let Peers(inspect) = detector {
            inspect(program, callable, candidates);
        }
    }
}

impl<'p> Watcher<'p> for Claims {
    fn claims(&mut self, event: &Event<'_, 'p>, point: &mut Point<'_, 'p>) -> Vec<Claim<'p>> {
        self(event, point)
    }
}

/// The rules that read events, set up for one walk.
pub struct Watchers<'p>(Vec<Box<dyn Watcher<'p> + 'p>>);

impl<'p> Watchers<'p> {
    pub fn new(program: &'p Program) -> Self {
        let watcher = |detector: &Detector| match detector {
            Events(claims) => Some(Box::new(*claims) as Box<dyn Watcher<'p>>),
            Stateful(watcher) => Some(watcher(program)),
            Elements(_) | Source(_) | Peers(_) => None,
        };
        Self(detectors().filter_map(watcher).collect())
    }

    pub fn claims(&mut self, event: &Event<'_, 'p>, point: &mut Point<'_, 'p>) -> Vec<Claim<'p>> {
        let mut claims: Vec<Claim> = self.0.iter_mut().flat_map(|watcher| watcher.claims(event, point)).collect();
        let Event::Use(operation) = *event else { return claims };
        claims.extend(of_element(point, operation));
        for (tests, operation) in understood_forms(point.terms, operation) {
            let mut own = Vec::from_iter(of_element(point, operation));
            for detector in detectors() {
                if let Events(claims) = detector {
                    own.extend(claims(&Event::Use(operation), point));
                }
            }
            own.retain(|claim| claim.basis == Basis::Use);
            claims.extend(own.into_iter().map(|claim| claim.given(point.terms, &tests)));
        }
        claims
    }
}

fn of_element<'p>(point: &mut Point<'_, 'p>, operation: Use) -> Option<Claim<'p>> {
    let Use::Element { list, index } = operation else { return None };
    let Some(access) = Access::of(point, list, index) else { return index::of_unknown_range(point, list, index) };
    detectors().find_map(|detector| if let Elements(claim) = detector { claim(&access, point) } else { None })
}
