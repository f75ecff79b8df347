//! Which sides of which arguments a term depends on.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;

use crate::library::operators::contract::Topic;
use crate::logic::{Id, Kind, Op, Terms};

pub type Aspects = BTreeSet<(Id, Topic)>;

pub fn aspects(terms: &Terms, id: Id) -> Aspects {
    let (mut found, mut seen, mut open) = (Aspects::new(), FxHashSet::default(), vec![(id, None)]);
    while let Some((id, topic)) = open.pop() {
        let args = terms.args(id);
        match terms.op(id) {
            _ if !seen.insert((id, topic)) => {}
            Op::Input(_, ty) if matches!(ty.kind, Kind::Tensor | Kind::Tensors) => {
                let all = [Topic::Shape, Topic::Dtype, Topic::Values].into_iter();
                found.extend(all.filter(|own| topic.is_none_or(|topic| topic == *own)).map(|topic| (id, topic)));
            }
            // A real number changes no shape and no dtype.
            Op::Input(_, ty) if ty.kind == Kind::Real && topic.is_some() => {}
            Op::Input(..) => _ = found.insert((id, Topic::Number)),
            Op::Dtype => open.push((args[0], Some(Topic::Dtype))),
            Op::Data(_) => open.push((args[0], Some(Topic::Values))),
            Op::Rank | Op::Dim | Op::Numel | Op::Shape | Op::Len => {
                open.extend(args.iter().map(|arg| (*arg, Some(Topic::Shape))))
            }
            Op::Ite if !terms.is_formula(id) => open.extend(args[1..].iter().map(|arm| (*arm, topic))),
            // Whether a tensor is given is no side of it.
            Op::Present if let Op::Input(..) = terms.op(args[0]) => _ = found.insert((args[0], Topic::Number)),
            _ => open.extend(args.iter().map(|arg| (*arg, topic))),
        }
    }
    found
}

/// Whether `aspects` are those of a tensor, and not of a number that is worked out from one.
pub fn is_tensor(aspects: &Aspects) -> bool {
    aspects.iter().any(|(_, topic)| *topic == Topic::Values)
}
