//! `unsafe-output`.

use std::collections::BTreeSet;

use super::claim::{Claim, Watcher};
use super::queries::{has_walked, is_out_of_sight, is_single, is_tensor_argument, outputs, withdrawal};
use super::rule::{Hazard, Rule};
use crate::base::finding::{Confidence, Property, Symptom};
use crate::exec::{Event, Point, Use};
use crate::library::dialect::{Names, Patterns};
use crate::logic::{Id, Kind, Op, Terms};
use crate::program::{Callable, Program};
use crate::syntax::ir::Param;

pub static RULE: Rule = Rule {
    id: "unsafe-output",
    summary: "An output that the user supplies may be strided or overlap an input, and the result is then silently wrong.",
    page: "\
With `out=` or in place, the user chooses the memory that an operator writes to. `resize_` leaves
a tensor of the right shape as it is, strides included. A kernel that writes through a raw pointer
goes wrong without any error if the output

  - is strided, and is written as if it were contiguous;
  - is strided, and the kernel writes to its `contiguous()` copy and never copies that back;
  - is also an input, and the kernel reads that input at other positions than it writes.

Reported:

    for (int64_t i = 0; i < n; ++i) out_data[i] = in_data[n - 1 - i];

Instead:

    at::assert_no_overlap(out, input);
    for (int64_t i = 0; i < n; ++i) out_data[i] = in_data[n - 1 - i];

`TensorIterator` and `set_output_contiguous` take care of this, and are not reported.

In ExecuTorch a model file describes the outputs. One that is written with no `resize_tensor` and
no look at its sizes, or with no look at its dtype, is reported too.",
};

static STRIDED: Hazard = Hazard {
    symptom: Symptom::UnexpectedBehavior,
    headline: "the output {} is written as contiguous memory, and its layout is never looked at",
    need: "a contiguous output",
    consequence: "a strided output silently gets wrong values, and memory between its elements is overwritten",
    belongs_at_entry: true,
    caveat: Some("it refuses strided outputs, where a contiguous copy that is copied back may be wanted"),
    ..Hazard::missing(&RULE, Property::Layout, Confidence::Medium)
};

static LOST: Hazard = Hazard {
    headline: "a contiguous copy of the output {} is written, and is never copied back",
    consequence: "a strided output silently keeps its old values",
    ..STRIDED
};

static OVERLAP: Hazard = Hazard {
    headline: "{} may share memory with the output, and is read at other positions than are written",
    need: "an output that does not overlap it",
    consequence: "the kernel reads values that it has overwritten, and silently gives a wrong result",
    has_proof: false,
    is_about_a_tensor: true,
    caveat: None,
    ..STRIDED
};

static UNSIZED: Hazard = Hazard {
    headline: "the output {} is written through a raw pointer, and is neither resized nor measured",
    need: "an output of the right size",
    consequence: "a smaller output is written past its end",
    is_about_a_tensor: true,
    belongs_at_entry: true,
    ..Hazard::missing(&RULE, Property::Shape, Confidence::Medium)
};

static UNTYPED: Hazard = Hazard {
    property: Property::Dtype,
    headline: "the output {} is written through a raw pointer, and its dtype is never looked at",
    need: "an output of the right dtype",
    consequence: "an output with a narrower type is written past its end",
    ..UNSIZED
};

/// An element that a loop reads or writes.
#[derive(Clone, Copy, PartialEq)]
struct Touch {
    /// The parameter that the tensor comes from.
    parameter: Id,
    index: Id,
}

#[derive(Default)]
struct Outputs {
    reads: Vec<Touch>,
    /// How many of those came before the latest write.
    read_before_write: usize,
    /// The indices at which outputs are written.
    written: Vec<Id>,
    /// The shapes that a meta function, or a resize, gives to outputs.
    shapes: Vec<Id>,
}

pub fn watcher<'p>(_: &'p Program) -> Box<dyn Watcher<'p> + 'p> {
    Box::new(Outputs::default())
}

impl<'p> Watcher<'p> for Outputs {
    fn claims(&mut self, event: &Event<'_, 'p>, point: &mut Point<'_, 'p>) -> Vec<Claim<'p>> {
        match *event {
            Event::Use(Use::Pointer { tensor, .. }) if !point.dialect.strided => unfitted(point, tensor),
            _ if !point.dialect.strided => vec![],
            Event::Escape { call, arguments: [_, (_, shape), ..], .. } if call.name().starts_with("set_output") => {
                self.shapes.push(*shape);
                vec![]
            }
            Event::Use(Use::Memory { tensor }) => layout(point, tensor),
            Event::Use(Use::Element { list, index }) if matches!(point.terms.op(list), Op::Data(_)) => {
                Vec::from_iter(self.overlap(point, point.terms.owner(list), index))
            }
            _ => vec![],
        }
    }
}

/// Where the runtime allocates outputs as a model file describes them, the kernel has to fit them to its inputs.
fn unfitted<'p>(point: &mut Point, tensor: Id) -> Vec<Claim<'p>> {
    let (versions, params) = (history(point, tensor), &point.frames[0].callable.function.params);
    let given = versions[versions.len() - 1];
    let is_output = |(param, value): (&Param, &Id)| *value == given && point.dialect.names.trusted.has(&param.name);
    // The runtime calls only the overload that takes a context.
    let is_kernel = params.first().is_some_and(|first| first.ty.contains("Context"));
    if !is_kernel
        || point.terms.kind(given) != Kind::Tensor
        || !params.iter().zip(&point.trace.parameters).any(is_output)
    {
        return vec![];
    }
    let dtypes: Vec<Id> = versions.iter().map(|version| point.terms.attribute_of(Op::Dtype, *version)).collect();
    let size = Claim::omission(&UNSIZED, given, None).once_for(given).unless(move |point| {
        let trace = point.trace;
        trace.resized.values().any(|old| *old == given)
            || trace.measured.contains(&given)
            || is_out_of_sight(point, given)
    });
    let dtype = Claim::omission(&UNTYPED, tensor, None).once_for(given).unless(move |point| {
        dtypes.iter().any(|dtype| point.trace.examined.contains(dtype))
            || versions.iter().any(|version| is_out_of_sight(point, *version))
    });
    vec![size, dtype]
}

/// `tensor`, and what it was before each resize.
fn history(point: &Point, tensor: Id) -> Vec<Id> {
    let earlier = |later: &Id| point.trace.resized.get(later).copied().filter(|earlier| earlier < later);
    std::iter::successors(Some(tensor), earlier).collect()
}

/// Makes the test of whether the walk, or the operator's meta function, calls one of `names`.
fn has_called(point: &Point, names: fn(&Names) -> &Patterns) -> impl Fn(&Point) -> bool + use<> {
    let calls = move |callable: Callable| {
        callable.function.mentions.iter().any(|name| names(&callable.unit.dialect.names).has(name))
    };
    let is_in_prelude = point.program.prelude(point.frames[0].callable).is_some_and(calls);
    move |point| is_in_prelude || has_walked(point, calls)
}

fn layout<'p>(point: &mut Point<'_, 'p>, tensor: Id) -> Vec<Claim<'p>> {
    let forms = history(point, tensor);
    let Some(output) = outputs(point).into_iter().find(|output| forms.contains(output)) else { return vec![] };
    let dense: Vec<Id> = forms.iter().map(|form| point.terms.node(Op::Property("dense"), &[*form])).collect();
    let is_copy = forms.iter().any(|form| point.trace.compacted.contains_key(form));
    let (is_single, goal) = (is_single(point.terms, tensor), point.terms.present(dense[0]));
    let is_declared = has_called(point, |names| &names.output_layouts);
    let claim = Claim::omission(if is_copy { &LOST } else { &STRIDED }, tensor, Some(goal)).once_for(output);
    vec![claim.withdrawn_by(move |point| {
        let (terms, trace) = (&*point.terms, point.trace);
        let mut tests = trace.conditions();
        let is_examined = match is_copy {
            true => tests.any(|test| dense.iter().any(|it| terms.contains(*test, *it))),
            // The strides may be looked at only after a further resize.
            false => trace.examined.iter().any(|it| {
                terms.op(*it) == Op::Property("dense") && history(point, terms.arg(*it, 0)).contains(&output)
            }),
        };
        let is_lost = forms.iter().any(|form| is_out_of_sight(point, *form) || trace.moved.contains(form));
        let is_settled = is_examined || is_lost || is_single(point) || is_declared(point);
        let is_open = trace.stepped.contains(&tensor) && !is_settled;
        withdrawal(point, |part| dense.contains(&part), is_open)
    })]
}

/// The tensor whose memory a view such as `x.expand(...)` shares.
fn viewed(terms: &Terms, tensor: Id) -> Id {
    match terms.op(tensor) {
        Op::Call("expand" | "view" | "reshape" | "squeeze" | "unsqueeze") => {
            terms.args(tensor).first().map_or(tensor, |base| viewed(terms, *base))
        }
        _ => tensor,
    }
}

fn unknowns(terms: &Terms, index: Id) -> BTreeSet<Id> {
    terms.subterms(index).into_iter().filter(|part| matches!(terms.op(*part), Op::Fresh(..) | Op::Call(_))).collect()
}

impl Outputs {
    fn overlap<'p>(&mut self, point: &mut Point<'_, 'p>, tensor: Id, index: Id) -> Option<Claim<'p>> {
        let outputs = point.is_in_loop().then(|| outputs(point))?;
        let forms = history(point, viewed(point.terms, tensor));
        let touch = Touch { parameter: *forms.last()?, index };
        if !outputs.contains(&touch.parameter) {
            if outputs.is_empty() || !is_tensor_argument(point.terms, touch.parameter) {
                return None;
            }
            // An element that is read again after a write may have been overwritten, wherever that write went.
            let is_again = self.reads[..self.read_before_write.min(self.reads.len())].contains(&touch)
                && !self.written.contains(&index);
            self.reads.push(touch);
            let is_open = is_again && !self.shapes.is_empty() && self.can_be_output(point.terms, touch.parameter);
            return is_open.then(|| self.claim(point, touch.parameter)).flatten();
        }
        // Only a write shows which reads are elsewhere, and an element that is read is evaluated before it is assigned.
        self.written.push(index);
        self.read_before_write = self.reads.len();
        let resized = forms.iter().filter(|form| **form != touch.parameter);
        self.shapes.extend(resized.filter_map(|form| point.terms.args(*form).last().copied()));
        // Two indices that rest on different unknown values may well be equal.
        let own_unknowns = unknowns(point.terms, index);
        let is_shifted =
            |read: &&Touch| !self.written.contains(&read.index) && unknowns(point.terms, read.index) == own_unknowns;
        let shifted: Vec<Id> = self.reads.iter().filter(is_shifted).map(|read| read.parameter).collect();
        let input = shifted.into_iter().find(|input| self.can_be_output(point.terms, *input))?;
        // Without a resize, only a loop or a check that spans both shows that the two are as large.
        let count = point.terms.numel(input);
        let ties = |fact: &Id| {
            point.terms.contains(*fact, count)
                && [index, touch.parameter].iter().any(|it| point.terms.contains(*fact, *it))
        };
        let is_as_large = !self.shapes.is_empty() || point.state.facts.iter().any(ties);
        is_as_large.then(|| self.claim(point, input)).flatten()
    }

    fn claim<'p>(&mut self, point: &Point, input: Id) -> Option<Claim<'p>> {
        if point.frame().callable.function.on_device {
            return None;
        }
        self.reads.retain(|read| read.parameter != input);
        let is_compared = has_called(point, |names| &names.overlap_checks);
        Some(
            Claim::omission(&OVERLAP, input, None)
                .once_for(input)
                .unless(move |point| point.trace.moved.contains(&input) || point.trace.exhausted || is_compared(point)),
        )
    }

    /// A user passes an input as the output only if the two have one shape.
    fn can_be_output(&self, terms: &mut Terms, input: Id) -> bool {
        let own = terms.shape(input);
        // A shape that is worked out from the input's, as by broadcasting, may be that very shape.
        let is_broadcast =
            |shape: &Id| !matches!(terms.op(*shape), Op::List | Op::Shape) && terms.inputs(*shape).contains(&input);
        self.shapes.is_empty() || self.shapes.iter().any(|shape| *shape == own || is_broadcast(shape))
    }
}
