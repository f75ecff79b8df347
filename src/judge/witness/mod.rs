//! What a call must satisfy to reach a finding's use, in a form that can be tried on concrete values.

mod distance;
mod patch;
mod value;

pub use distance::{Aim, Response};
pub use patch::patch_witnesses;
use rustc_hash::FxHashMap;
pub use value::{Tensor, Value, dtype_named};

use super::observer::{Interest, judge_walk};
use super::verdict::{FrameView, Ruling, Verdict};
use crate::base::finding::{Finding, Location};
use crate::base::source::{Language, Span};
use crate::library::dialect::Type;
use crate::logic::{Id, Op, Role, Terms};
use crate::program::{Callable, Program, Reach};
use crate::syntax::ir::Param;

/// The inputs that a formula is about are the bits of one word.
const MAX_SLOTS: usize = u64::BITS as usize;
const MAX_ENTRIES: usize = 24;

/// Where an input stands among an operator's arguments.
#[derive(Clone, PartialEq)]
pub enum Slot {
    Position(usize),
    Name(String),
}

/// The function that users reach.
#[derive(Clone, Default)]
pub struct Entry {
    pub path: String,
    pub name: String,
    /// Its class and those derived from it.
    pub classes: Vec<String>,
    pub dialect: &'static str,
    /// Each with its type, and whether it has a default.
    pub parameters: Vec<(String, Type, bool)>,
    /// How many of the last can be passed by name alone.
    pub keyword_only: usize,
}

enum Part {
    Operation(Op<'static>),
    Input(usize),
}

struct Node {
    part: Part,
    /// Positions of earlier nodes.
    args: Vec<usize>,
    slots: u64,
    has_counter: bool,
}

/// The default knows of no condition, and so accepts any call.
#[derive(Default)]
pub struct Witness {
    pub entry: Entry,
    pub slots: Vec<Slot>,
    nodes: Vec<Node>,
    /// What holds at the use.
    path: Vec<usize>,
    /// What holds when the entry returns.
    valid: Vec<usize>,
    /// The unproven condition.
    goal: Option<usize>,
}

/// For each finding, one witness for each entry that leads to it.
pub fn witnesses(program: &Program, findings: &[&Finding]) -> Vec<Vec<Witness>> {
    let holder = |finding: &Finding| program.target().callables().find(|it| it.function.span == finding.function_span);
    let mut holders: Vec<Callable> = findings.iter().filter_map(|finding| holder(finding)).collect();
    holders.dedup_by_key(|holder| holder.key());
    let mut found: Vec<Vec<Witness>> = findings.iter().map(|_| vec![]).collect();
    for root in entries(program, &holders) {
        let mut terms = Terms::default();
        let interest = Interest { uses: &|_, _| false, wants_subjects: false };
        let (trace, rulings) = judge_walk(program, root, Reach::Entry, interest, &Default::default(), &mut terms);
        for (finding, found) in findings.iter().zip(&mut found).filter(|(_, found)| found.len() < MAX_ENTRIES) {
            // Where several uses became one finding, the first needs the least and the last the most.
            let last =
                finding.related.iter().filter(|related| related.note == super::findings::LAST_USE).map(|last| &last.at);
            let known = found.len();
            let at_use = |at: &Location| rulings.iter().find_map(|ruling| unproven(program, ruling, finding, at.span));
            for (path, goal) in [&finding.at].into_iter().chain(last).filter_map(at_use) {
                let later: Vec<Id> =
                    trace.exit_facts.iter().flatten().filter(|it| !path.contains(it)).copied().collect();
                found.push(Export::witness(program, root, &terms, goal, path, &later));
            }
            // A finding with no condition to break can still be tried through its entries.
            let leads_to_it = holder(finding).is_some_and(|it| trace.walked.contains(&it.key()));
            if leads_to_it && found.len() == known {
                found.push(Witness { entry: entry(program, root), ..Witness::default() });
            }
        }
    }
    found
}

/// The functions that users reach, and that lead to `holders`.
fn entries<'p>(program: &'p Program, holders: &[Callable<'p>]) -> impl Iterator<Item = Callable<'p>> {
    let least = if program.dialect().language == Language::Python { Reach::Public } else { Reach::Entry };
    let is_entry = move |root: &Callable| program.reach(*root) >= least || program.is_override(*root);
    crate::program::with_callers(program, holders).into_iter().filter(is_entry)
}

pub fn entries_of<'p>(program: &'p Program, holders: &[Callable<'p>]) -> Vec<Entry> {
    entries(program, holders).map(|root| entry(program, root)).collect()
}

fn unproven<'s>(program: &Program, ruling: &'s Ruling, finding: &Finding, at: Span) -> Option<(&'s [Id], Id)> {
    let Verdict::Open(unproven) = &ruling.verdict else { return None };

    let is_own = |view: &FrameView| {
        program.is_target(view.callable.unit) && view.span == at && view.subjects.first() == finding.subjects.first()
    };
    let (path, goal) = unproven.refuted.as_ref()?;
    (ruling.hazard.rule.id == finding.rule && unproven.views.iter().any(is_own)).then_some((path, *goal))
}

pub fn entry(program: &Program, root: Callable) -> Entry {
    let classes = program.units.iter().flat_map(|unit| &unit.module.classes).map(|class| &class.name);
    let own = root.function.class.as_ref();
    let derived = classes.filter(|class| own.is_some_and(|own| program.lineage(class).contains(&own.as_str())));
    let parameters = root.function.params.iter().filter(|param| !param.variadic);
    let is_after_star = |param: &&Param| {
        let before = root.unit.file.slice(Span::new(root.function.span.start, param.span.start));
        program.dialect().language == Language::Python
            && crate::base::source::squeeze(before).split([',', '(']).any(|piece| piece.starts_with('*'))
    };
    Entry {
        keyword_only: parameters.clone().filter(is_after_star).count(),
        path: root.unit.file.path.clone(),
        name: root.function.name.clone(),
        classes: own.into_iter().chain(derived).cloned().collect(),
        dialect: program.dialect().name,
        parameters: parameters
            .map(|param| (param.name.clone(), program.dialect().type_of(&param.ty), param.default.is_some()))
            .collect(),
    }
}

struct Export<'a, 'p> {
    terms: &'a Terms<'p>,
    /// The function whose parameters the inputs are named after.
    source: Callable<'p>,
    witness: Witness,
    done: FxHashMap<Id, usize>,
}

impl<'p> Export<'_, 'p> {
    fn witness(
        program: &'p Program,
        root: Callable<'p>,
        terms: &Terms<'p>,
        goal: Id,
        path: &[Id],
        valid: &[Id],
    ) -> Witness {
        let source = program.prelude(root).filter(|_| root.function.defined_by_macro).unwrap_or(root);
        let witness = Witness { entry: entry(program, root), ..Witness::default() };
        let mut export = Export { terms, source, witness, done: FxHashMap::default() };
        export.witness.goal = Some(export.node(goal));
        export.witness.path = path.iter().map(|fact| export.node(*fact)).collect();
        export.witness.valid = valid.iter().map(|fact| export.node(*fact)).collect();
        export.witness
    }

    fn slot(&mut self, role: Role, key: Id) -> Option<usize> {
        let slot = match (role, self.terms.op(key)) {
            (Role::Parameter, Op::Text(name)) => {
                Slot::Position(self.source.function.params.iter().position(|param| param.name == name)?)
            }
            (Role::Operand, Op::Int(position)) => Slot::Position(position.try_into().ok()?),
            (Role::Operand | Role::Attribute, Op::Text(name)) => Slot::Name(name.to_owned()),
            _ => return None,
        };
        let slots = &mut self.witness.slots;
        if !slots.contains(&slot) && slots.len() < MAX_SLOTS {
            slots.push(slot.clone());
        }
        slots.iter().position(|known| *known == slot)
    }

    fn node(&mut self, id: Id) -> usize {
        if let Some(done) = self.done.get(&id) {
            return *done;
        }
        use Op::*;
        const UNKNOWN: Op = Call("");
        let leaf = |op| (Part::Operation(op), false);
        let (part, has_args) = match self.terms.op(id) {
            Input(role, _) => {
                self.slot(role, self.terms.arg(id, 0)).map_or(leaf(UNKNOWN), |slot| (Part::Input(slot), false))
            }
            Text(text) => leaf(Int(value::number_of(text))),
            Const(name) => leaf(dtype_named(name).map_or(UNKNOWN, |dtype| Int(value::number_of(dtype)))),
            Counter(..) => leaf(Counter("", 0)),
            op => evaluated(op).map_or(leaf(UNKNOWN), |op| (Part::Operation(op), true)),
        };
        let args: Vec<usize> = self.terms.args(id).iter().filter(|_| has_args).map(|arg| self.node(*arg)).collect();
        let parts = || args.iter().map(|arg| &self.witness.nodes[*arg]);
        let (slots, has_counter) = match part {
            Part::Input(slot) => (1 << slot, false),
            Part::Operation(op) => (
                parts().fold(0, |slots, part| slots | part.slots),
                matches!(op, Counter(..)) || op != Forall && parts().any(|part| part.has_counter),
            ),
        };
        self.witness.nodes.push(Node { part, args, slots, has_counter });
        self.done.insert(id, self.witness.nodes.len() - 1);
        self.witness.nodes.len() - 1
    }
}

/// `op`, if its result follows from concrete values.
fn evaluated(op: Op) -> Option<Op<'static>> {
    use Op::*;
    const PLAIN: [Op; 21] = [
        Null, Nullable, List, Rank, Dim, Numel, Shape, Len, Element, Dtype, Mul, Div, Mod, Ite, AtMostZero, IsZero,
        Same, Present, Not, And, Or,
    ];
    Some(match op {
        Int(value) => Int(value),
        Bool(value) => Bool(value),
        Sum(constant) => Sum(constant),
        Data(kind) | Grid(kind, _) => Data(kind),
        Forall => Forall,
        _ => PLAIN.into_iter().find(|plain| *plain == op)?,
    })
}
