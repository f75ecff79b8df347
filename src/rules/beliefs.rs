//! Beliefs: what the functions that resemble one require of the same variables. `unchecked-twin` reports them.

use super::candidate::Candidate;
use super::remedy::{GuardPlan, NewCheck, Placement, Remedy};
use super::rule::Hazard;
use super::twins::LACKING;
use crate::base::finding::{Location, Property, Related};
use crate::base::source::{Span, one_line, shorten, squeeze};
use crate::library::checks::property_of;
use crate::program::{Callable, Profile, Program, Requirement};
use crate::syntax::ir::walk_exprs;

/// How alike, in percent, two functions must be to be peers, and how alike their use of each variable of a belief.
const MIN_LIKENESS: usize = 10;
const MIN_LIKENESS_IN_VARIABLE: usize = 15;
/// A peer that is this alike counts although the two have no check in common.
const LIKENESS_OF_COPY: usize = 50;
/// How many functions on each side in its own file a function is compared with, so that the cost stays linear.
const MAX_DISTANCE: usize = 300;
const MAX_HOLDERS_SHOWN: usize = 3;

/// A condition that a function's peers enforce, and that it has no test for.
pub struct Belief<'p> {
    pub requirement: &'p Requirement,
    pub property: Property,
    /// The peers that enforce it, each with its check. The most alike comes first.
    holders: Vec<(Callable<'p>, Span)>,
    /// How many other conditions of the first of them the function enforces too.
    pub agreements: usize,
}

struct Peer<'p> {
    callable: Callable<'p>,
    profile: &'p Profile,
    likeness: usize,
}

/// The most alike first.
fn peers<'p>(program: &'p Program, callable: Callable, own: &Profile) -> Vec<Peer<'p>> {
    let (target, position) = (program.target(), program.target().position_of(callable.function.span).unwrap_or(0));
    let near = position.saturating_sub(MAX_DISTANCE)..target.profiles().len().min(position + MAX_DISTANCE + 1);
    let elsewhere = program.peers.iter().flat_map(|unit| unit.callables().zip(unit.profiles()));
    let mut peers: Vec<Peer> = near
        .map(|at| (target.callable(at), &target.profiles()[at]))
        .chain(elsewhere)
        .filter(|(other, profile)| !other.is(callable) && own.can_be_alike(profile, MIN_LIKENESS))
        .map(|(callable, profile)| Peer { callable, profile, likeness: own.likeness(profile) })
        .filter(|peer| peer.likeness >= MIN_LIKENESS)
        .collect();
    peers.sort_by_key(|peer| std::cmp::Reverse(peer.likeness));
    peers
}

pub fn of_peers<'p>(program: &'p Program, callable: Callable<'p>) -> Vec<Belief<'p>> {
    let Some(own) = callable.profile().filter(|_| !callable.function.on_device) else { return vec![] };
    let (peers, mut beliefs) = (peers(program, callable, own), vec![]);
    // Of the peers that have the variables of a condition, the most alike decides whether it is wanted.
    let is_nearest =
        |rank: usize, requirement| !peers[..rank].iter().any(|it| it.profile.has_variables_of(requirement));
    for (rank, peer) in peers.iter().enumerate() {
        let applicable = || peer.profile.requirements.iter().filter(|it| own.has_variables_of(it));
        let agreements = applicable().filter(|it| own.requires(it)).count();
        let is_linked =
            callable.mentions(&peer.callable.function.name) || peer.callable.mentions(&callable.function.name);
        if is_linked || agreements == 0 && peer.likeness < LIKENESS_OF_COPY {
            continue;
        }
        for requirement in applicable().filter(|it| !own.requires(it) && is_nearest(rank, it)) {
            let is_known = beliefs.iter().any(|known: &Belief| known.requirement.key == requirement.key);
            let property = property_of(program.dialect(), &requirement.test);
            if is_known || !carries_over(callable, own, peer, requirement, property) {
                continue;
            }
            let check = |other: &Peer<'p>| {
                let theirs = other.profile.requirements.iter().find(|it| it.key == requirement.key)?;
                Some((other.callable, theirs.check))
            };
            beliefs.push(Belief {
                requirement,
                property,
                holders: peers.iter().filter_map(check).collect(),
                agreements,
            });
        }
    }
    beliefs
}

/// Whether what `peer` requires is likely to be needed in `callable`, which has no test of its own for it.
fn carries_over(callable: Callable, own: &Profile, peer: &Peer, requirement: &Requirement, property: Property) -> bool {
    let dialect = &*callable.unit.dialect;
    let is_used_alike = |name: &String| own.likeness_in(peer.profile, name) >= MIN_LIKENESS_IN_VARIABLE;
    // Such as `is_cpu` for `is_cuda`, or a rank of 5 for a rank of 4.
    let is_variant = |other: &Requirement| {
        other.variables == requirement.variables
            && !peer.profile.requires(other)
            && property_of(dialect, &other.test).is_akin(property)
    };
    let calls_own_checker = || {
        let mut calls = false;
        walk_exprs(&callable.function.body, &mut |expr| {
            calls |= expr.as_call().map(|call| call.name()).is_some_and(|name| {
                dialect.names.checkers.has(name)
                    && !dialect.has_contract(name)
                    && !peer.callable.mentions(name)
                    && requirement.variables.iter().all(|variable| expr.variables().contains(&variable.as_str()))
            });
        });
        calls
    };
    // Dispatch decides the device and whether a tensor is defined, so peers differ there by design.
    !requirement.is_assertion
        && !matches!(property, Property::Device | Property::Null)
        && requirement.variables.iter().all(is_used_alike)
        && !own.tests_otherwise(requirement, peer.profile)
        && !own.requirements.iter().any(is_variant)
        && !calls_own_checker()
}

impl Belief<'_> {
    pub fn peers(&self) -> impl Iterator<Item = Related> {
        self.holders.iter().take(MAX_HOLDERS_SHOWN).map(|(holder, check)| Related {
            at: Location::new(&holder.unit.file, *check),
            note: format!("`{}` has this check", holder.function.full_name),
        })
    }

    /// The finding, for when the judge has shown that `callable` lets an input break the condition. `check` has the
    /// condition in the function's words, which hold from the statement at the position `from` on.
    pub fn candidate(&self, callable: Callable, check: Option<NewCheck>, from: usize) -> Candidate {
        let (requirement, (peer, _)) = (self.requirement, self.holders[0]);
        let test = peer.unit.file.slice(requirement.test.span);
        // The span of a guard such as `checkDim` ends at its last operand.
        let unclosed = test.matches('(').count().saturating_sub(test.matches(')').count());
        let written = shorten(&(one_line(test) + &")".repeat(unclosed)), 80);
        let (name, verb) = (&peer.function.full_name, if requirement.is_negated { "refuses" } else { "checks" });
        let message = format!("`{name}` {verb} `{written}`, and this similar function does not");
        let root_cause = format!(
            "`{name}` uses `{}` in much the same way, and {verb} `{written}`. Nothing in this function or on the way to it does, so an input that `{name}` refuses gets through.",
            requirement.variables.join("` and `")
        );
        let caveat = Some("only a similar function shows that this check is needed");
        let hazard = Hazard { property: self.property, caveat, ..LACKING };
        let at = entrance(callable, &requirement.variables[0]);
        let mut candidate = Candidate::new(&hazard, callable, at, message, root_cause);
        let finding = &mut candidate.finding;
        (finding.subjects, finding.predicate) = (requirement.variables.clone(), squeeze(test));
        finding.condition = check.as_ref().map(|check| check.condition.clone());
        finding.related.extend(self.peers());
        candidate.remedies.extend(check.and_then(|check| remedy(callable, check, from)));
        candidate
    }
}

fn remedy(callable: Callable, check: NewCheck, before: usize) -> Option<Remedy> {
    let (file, next) = (&callable.unit.file, callable.function.body.get(before)?.span.start);
    let (line, indent) = (file.whole_lines(Span::new(next, next)).start, file.indent_at(next));
    let condition = check.condition.clone();
    let placements = vec![Placement::new(Span::new(line, line), indent, check)];
    (line + indent.len() == next).then_some(Remedy::Guard(GuardPlan { condition, placements }))
}

/// Where the function gets a variable: its parameter, or else its first mention.
fn entrance(callable: Callable, name: &str) -> Span {
    let function = callable.function;
    let mut first = function.params.iter().find(|param| param.name == name).map(|param| param.span);
    walk_exprs(&function.body, &mut |expr| first = first.or((expr.as_name() == Some(name)).then_some(expr.span)));
    first.unwrap_or(function.span)
}
