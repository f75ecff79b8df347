//! Symbolic values and formulas, interned so that equal ones share an id.

use std::cell::OnceCell;
use std::hash::BuildHasher;
use std::rc::Rc;

use rustc_hash::FxBuildHasher;

use super::kind::{Kind, Type};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Id(u32);

impl Id {
    pub fn number(self) -> u32 {
        self.0
    }
}

/// How a user's value reaches the function.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Role {
    Parameter,
    Operand,
    /// An output tensor whose description the user supplies.
    Output,
    Attribute,
    /// A size that shape inference was given.
    Inferred,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Op<'p> {
    Int(i64),
    Bool(bool),
    Null,
    Text(&'p str),
    /// A name from outside the function: an enumerator, a template parameter, a global.
    Const(&'p str),
    /// A value that the user chooses. Its argument is its name or position.
    Input(Role, Type),
    /// A value about which nothing is known. The name and number keep it the same across versions.
    Fresh(&'p str, u32, Kind),
    Counter(&'p str, u32),
    Closure(u32),
    /// The sum or product that a loop makes of the elements of its argument.
    Total(u32),
    /// The result of a call that is not understood.
    Call(&'p str),
    Field(&'p str),
    /// A property that says nothing about sizes or values.
    Property(&'p str),
    /// A floating-point value computed from its argument.
    Real,
    /// A pointer to its argument that may be null.
    Nullable,
    List,
    /// A list of the given length. Its elements are unknown, unless `Terms::elements` has them.
    Sized(u32),
    /// A new tensor of the given shape.
    Tensor(u32),
    Rank,
    Dim,
    Numel,
    Shape,
    Len,
    Element,
    Dtype,
    Device,
    /// A tensor's elements as a flat list of the given kind.
    Data(Kind),
    /// A pointer to a tensor's elements that has no type yet.
    Untyped,
    /// A tensor's elements by axis: tensor, then the indices applied so far.
    Grid(Kind, u8),
    Range,
    Numbered,
    Zipped,
    /// The constant, plus pairs of atom and coefficient.
    Sum(i64),
    Mul,
    Div,
    Mod,
    Ite,
    /// Its argument is at most zero.
    AtMostZero,
    IsZero,
    /// Two lists are equal.
    Same,
    Present,
    Not,
    And,
    Or,
    /// The formula holds for each value of the counter.
    Forall,
}

struct Node<'p> {
    op: Op<'p>,
    args: Rc<[Id]>,
    depth: u16,
    /// How many connectives and choices it has when written out, shared parts each time.
    size: u16,
    has_forall: bool,
    /// The same facts are examined at every use, so these are worked out once.
    is_understood: OnceCell<bool>,
    operands: OnceCell<Box<[Id]>>,
    atoms: OnceCell<Box<[Id]>>,
    subterms: OnceCell<Box<[Id]>>,
}

#[derive(Default, Clone, Copy)]
pub struct Sizes {
    pub shape: Option<Id>,
    pub rank: Option<Id>,
    pub numel: Option<Id>,
}

#[derive(Default)]
pub struct Terms<'p> {
    nodes: Vec<Node<'p>>,
    ids: hashbrown::HashTable<Id>,
    /// What is known of the tensors that calls give.
    pub results: rustc_hash::FxHashMap<Id, Sizes>,
    /// For a list of `Op::Sized` whose elements are known: a counter, and the element at that position.
    pub elements: rustc_hash::FxHashMap<Id, (Id, Id)>,
    /// Terms built and constraints solved so far: a clock that is the same on every machine.
    pub work: usize,
}

impl<'p> Terms<'p> {
    /// Interns a node as it stands. The constructors in `algebra` normalise first.
    pub fn node(&mut self, op: Op<'p>, args: &[Id]) -> Id {
        self.work += 1;
        let nodes = &self.nodes;
        let hash = |op: Op, args: &[Id]| FxBuildHasher.hash_one((op, args));
        let is_same = |id: &Id| nodes[id.0 as usize].op == op && *nodes[id.0 as usize].args == *args;
        let entry =
            self.ids.entry(hash(op, args), is_same, |id| hash(nodes[id.0 as usize].op, &nodes[id.0 as usize].args));
        let id = *entry.or_insert(Id(nodes.len() as u32)).get();
        if id.0 as usize == self.nodes.len() {
            let depth = args.iter().map(|arg| self.depth(*arg).saturating_add(1)).max().unwrap_or(0);
            let parts = args.iter().filter(|_| matches!(op, Op::And | Op::Or | Op::Not | Op::Ite));
            let size = parts.fold(1, |size: u16, part| size.saturating_add(self.size(*part)));
            let has_forall = op == Op::Forall || args.iter().any(|arg| self.has_forall(*arg));
            let (is_understood, operands, atoms, subterms) = Default::default();
            let args = args.into();
            self.nodes.push(Node { op, args, depth, size, has_forall, is_understood, operands, atoms, subterms });
        }
        id
    }

    pub fn size(&self, id: Id) -> u16 {
        self.nodes[id.0 as usize].size
    }

    pub fn has_forall(&self, id: Id) -> bool {
        self.nodes[id.0 as usize].has_forall
    }

    pub fn leaf(&mut self, op: Op<'p>) -> Id {
        self.node(op, &[])
    }

    pub fn op(&self, id: Id) -> Op<'p> {
        self.nodes[id.0 as usize].op
    }

    pub fn args(&self, id: Id) -> Rc<[Id]> {
        self.nodes[id.0 as usize].args.clone()
    }

    pub fn arg(&self, id: Id, index: usize) -> Id {
        self.nodes[id.0 as usize].args[index]
    }

    pub fn depth(&self, id: Id) -> u16 {
        self.nodes[id.0 as usize].depth
    }

    pub fn as_int(&self, id: Id) -> Option<i64> {
        if let Op::Int(value) = self.op(id) { Some(value) } else { None }
    }

    pub fn as_bool(&self, id: Id) -> Option<bool> {
        if let Op::Bool(value) = self.op(id) { Some(value) } else { None }
    }

    pub fn is_formula(&self, id: Id) -> bool {
        use Op::*;
        matches!(self.op(id), Bool(_) | AtMostZero | IsZero | Same | Present | Not | And | Or | Forall)
    }

    pub fn kind(&self, id: Id) -> Kind {
        use Op::*;
        match self.op(id) {
            Input(_, ty) => ty.kind,
            Fresh(_, _, kind) => kind,
            Int(_) | Counter(..) | Total(_) | Rank | Dim | Numel | Len | Sum(_) | Mul | Div | Mod => Kind::Integer,
            Real => Kind::Real,
            Tensor(_) => Kind::Tensor,
            Shape | Data(Kind::Integer) | Range => Kind::Integers,
            List | Sized(_) | Data(_) | Grid(..) => Kind::List,
            Nullable => self.kind(self.arg(id, 0)),
            Ite => self.kind(self.arg(id, if self.op(self.arg(id, 1)) == Null { 2 } else { 1 })),
            Element => match (self.op(self.arg(id, 0)), self.kind(self.arg(id, 0))) {
                (Data(kind), _) => kind,
                (_, Kind::Integers) => Kind::Integer,
                (_, Kind::Tensors) => Kind::Tensor,
                (_, Kind::Untyped) => Kind::Untyped,
                _ => Kind::Other,
            },
            Field(_) if matches!(self.op(self.arg(id, 0)), Input(Role::Attribute, _)) => Kind::Untyped,
            _ if self.is_formula(id) => Kind::Truth,
            _ => Kind::Other,
        }
    }

    /// The comparisons and predicates that `formula` joins.
    pub fn literals(&self, formula: Id) -> Vec<Id> {
        let is_connective = |id| matches!(self.op(id), Op::And | Op::Or | Op::Not | Op::Forall);
        self.reachable(formula, is_connective).into_iter().filter(|id| !is_connective(*id)).collect()
    }

    /// `id` and every term within it, each once. `descend` says whether to look inside a term.
    pub fn reachable(&self, id: Id, descend: impl Fn(Id) -> bool) -> Vec<Id> {
        // A term's parts are older than it, so one bit for each older term says which were found.
        let mut seen = vec![0u64; id.0 as usize / 64 + 1];
        let (mut found, mut next) = (Vec::with_capacity(16), 0);
        found.push(id);
        while let Some(&current) = found.get(next) {
            let args = if descend(current) { &self.nodes[current.0 as usize].args[..] } else { &[] };
            for arg in args {
                let (word, bit) = (&mut seen[arg.0 as usize / 64], 1 << (arg.0 % 64));
                if *word & bit == 0 {
                    *word |= bit;
                    found.push(*arg);
                }
            }
            next += 1;
        }
        found
    }

    pub fn subterms(&self, id: Id) -> Vec<Id> {
        self.all_within(id).to_vec()
    }

    fn all_within(&self, id: Id) -> &[Id] {
        self.nodes[id.0 as usize].subterms.get_or_init(|| self.reachable(id, |_| true).into())
    }

    pub fn contains(&self, id: Id, part: Id) -> bool {
        id == part || id > part && self.all_within(id).contains(&part)
    }

    /// The quantities that a formula or sum relates: what the prover treats as variables.
    pub fn atoms(&self, id: Id) -> &[Id] {
        self.nodes[id.0 as usize].atoms.get_or_init(|| self.find_atoms(id).into())
    }

    fn find_atoms(&self, id: Id) -> Vec<Id> {
        use Op::*;
        let is_structure = |id| matches!(self.op(id), Sum(_) | AtMostZero | IsZero | Not | And | Or);
        let mut atoms = self.reachable(id, is_structure);
        atoms.retain(|atom| !is_structure(*atom) && !matches!(self.op(*atom), Int(_) | Bool(_)));
        atoms
    }

    /// The atoms, with products, quotients and choices opened up into their operands.
    pub fn operands(&self, id: Id) -> Vec<Id> {
        self.nodes[id.0 as usize].operands.get_or_init(|| self.find_operands(id).into()).to_vec()
    }

    fn find_operands(&self, id: Id) -> Vec<Id> {
        use Op::*;
        let is_structure = |id| {
            matches!(
                self.op(id),
                Sum(_) | AtMostZero | IsZero | Not | And | Or | Forall | Mul | Div | Mod | Ite | Same | List
            )
        };
        let mut operands = self.reachable(id, is_structure);
        operands.retain(|operand| !is_structure(*operand) && !matches!(self.op(*operand), Int(_) | Bool(_)));
        operands
    }

    /// The user's values that `id` is computed from.
    pub fn inputs(&self, id: Id) -> Vec<Id> {
        let is_input = |id| matches!(self.op(id), Op::Input(..));
        self.reachable(id, |id| !is_input(id)).into_iter().filter(|id| is_input(*id)).collect()
    }

    /// Whether the analysis knows how `id` follows from the user's values and loop counters.
    pub fn is_understood(&self, id: Id) -> bool {
        use Op::*;
        let node = &self.nodes[id.0 as usize];
        *node.is_understood.get_or_init(|| match node.op {
            Input(..) => true,
            // Which element is read does not matter: the user chooses them all.
            Element | Total(_) if self.is_input_list(node.args[0]) => true,
            Element | Fresh(..) | Call(_) | Const(_) | Closure(_) | Real => false,
            Field(_) if self.kind(id) != Kind::Untyped => false,
            _ => node.args.iter().all(|arg| self.is_understood(*arg)),
        })
    }

    pub fn is_input_list(&self, id: Id) -> bool {
        match self.op(id) {
            Op::Input(..) => true,
            Op::Data(_) | Op::Element => self.is_input_list(self.arg(id, 0)),
            _ => false,
        }
    }

    /// Whether `id` is a number that the user passes, as opposed to the size of something.
    pub fn is_user_value(&self, id: Id) -> bool {
        matches!(self.op(id), Op::Input(..) | Op::Element | Op::Total(_) | Op::Field(_))
            && matches!(self.kind(id), Kind::Integer | Kind::Unsigned | Kind::Untyped)
            && !matches!(self.op(id), Op::Input(Role::Inferred, _))
            && self.is_understood(id)
    }

    pub fn is_extent(&self, id: Id) -> bool {
        matches!(self.op(id), Op::Rank | Op::Dim | Op::Numel | Op::Len | Op::Input(Role::Inferred, _))
    }

    pub fn is_counter(&self, id: Id) -> bool {
        matches!(self.op(id), Op::Counter(..))
    }

    /// The values that `id` may be, with its choices opened up.
    pub fn arms(&self, id: Id) -> Vec<Id> {
        let (mut found, mut open) = (vec![], vec![id]);
        while let Some(next) = open.pop() {
            match self.op(next) {
                Op::Ite => open.extend([self.arg(next, 2), self.arg(next, 1)]),
                _ if !found.contains(&next) => found.push(next),
                _ => {}
            }
        }
        found
    }

    pub fn is_optional(&self, id: Id) -> bool {
        match self.op(id) {
            Op::Input(_, ty) => ty.optional,
            Op::Nullable | Op::Null => true,
            Op::Ite => self.is_optional(self.arg(id, 1)) || self.is_optional(self.arg(id, 2)),
            _ => false,
        }
    }
}
