//! `assumed-device`.

use super::claim::Claim;
use super::queries::{is_checked, is_out_of_sight, is_tensor_argument, withdrawal};
use super::rule::{Hazard, Rule};
use crate::base::finding::{Confidence, Property, Violation};
use crate::exec::{Event, Point, Step, Use};
use crate::logic::{Id, Kind, Op};

pub static RULE: Rule = Rule {
    id: "assumed-device",
    summary: "A tensor's memory is used on a device where it may not be.",
    page: "\
The dispatcher calls an extension's CUDA kernel if any one tensor is on a GPU, and a function
that is bound with pybind11 gets tensors from anywhere. A pointer into another device's memory
crashes the process or the GPU.

Reported:

    TORCH_CHECK(values.is_cuda());
    gather<<<blocks, threads>>>(values.data_ptr<float>(), index.data_ptr<int64_t>());

Instead:

    TORCH_CHECK(index.device() == values.device(), \"index must be on the device of values\");

Where the code compares the devices of some tensors, `is_cuda()` is not enough for another.

Also reported is host code that reads an element of a tensor which it has copied to a GPU, or
checked to be there.
Generated code compares devices for ATen's own operators, so they are asked to only if they are
composite, or are declared with `device_check: NoCheck`.",
};

static UNPLACED: Hazard = Hazard {
    headline: "the memory of {} is used directly, and its device is never looked at",
    need: "a tensor on the device where this code runs",
    consequence: "a tensor on another device is read through an invalid pointer",
    is_fallback: true,
    ..Hazard::missing(&RULE, Property::Device, Confidence::Medium)
};

static ELSEWHERE: Hazard = Hazard {
    violation: Violation::Insufficient,
    headline: "{} is checked to be on a GPU, but not on the same one as the others",
    consequence: "a tensor on another GPU is read through a pointer that is not valid there",
    ..UNPLACED
};

static ON_HOST: Hazard = Hazard {
    violation: Violation::Improper,
    headline: "{} is on a GPU, and the host reads its memory",
    need: "a copy on the CPU",
    consequence: "the process crashes",
    is_self_evident: true,
    ..Hazard::missing(&RULE, Property::Device, Confidence::Medium)
};

/// A function with one of these may run its lambdas on a device.
const DEVICE_CODE: [&str; 4] = ["__device__", "GPU_LAMBDA", "sycl::", "thrust::"];

pub fn claims<'p>(event: &Event<'_, 'p>, point: &mut Point<'_, 'p>) -> Vec<Claim<'p>> {
    Vec::from_iter(match *event {
        _ if !point.dialect.strided => None,
        Event::Use(Use::Memory { tensor } | Use::View { tensor, .. }) => {
            return unplaced(point, tensor).into_iter().chain(elsewhere(point, tensor)).collect();
        }
        Event::Use(Use::Element { list, .. }) if matches!(point.terms.op(list), Op::Data(_)) => {
            on_host(point, point.terms.owner(list))
        }
        _ => None,
    })
}

fn unplaced<'p>(point: &mut Point, tensor: Id) -> Option<Claim<'p>> {
    let (terms, program) = (&mut *point.terms, point.program);
    let root = point.frames[0].callable;
    if !is_tensor_argument(terms, tensor) || program.compares_devices(root) {
        return None;
    }
    // Older code asks the tensor's type, as in `x.type().is_cuda()`.
    let dtype = terms.attribute_of(Op::Dtype, tensor);
    let [device, of_type] = [tensor, dtype].map(|of| terms.attribute_of(Op::Device, of));
    let is_other = |value: &Id| *value != tensor && terms.kind(*value) == Kind::Tensor && !terms.is_optional(*value);
    let first = point.trace.parameters.iter().copied().take_while(|value| *value != tensor).find(is_other);
    let goal = first.map(|first| {
        let theirs = terms.attribute_of(Op::Device, first);
        terms.eq(device, theirs)
    });
    let takes_any_device = program.is_bound(root) || program.is_composite(root);
    // The dispatcher goes by the first tensor if the others agree with it, and gives a CPU kernel no other tensors.
    let claim =
        (takes_any_device || first.is_some()).then(|| Claim::omission(&UNPLACED, tensor, goal).once_for(tensor))?;
    Some(claim.withdrawn_by(move |point| {
        let is_examined = [device, of_type].iter().any(|aspect| point.trace.examined.contains(aspect));
        let is_open = (takes_any_device || point.trace.launches) && !is_examined && !is_out_of_sight(point, tensor);
        withdrawal(point, |part| [device, of_type].contains(&part), is_open)
    }))
}

/// Few extensions compare their tensors' GPUs, so one is left out only where the code compares others.
fn elsewhere<'p>(point: &mut Point, tensor: Id) -> Option<Claim<'p>> {
    let terms = &mut *point.terms;
    let device = terms.attribute_of(Op::Device, tensor);
    let is_pair = |fact: &&Id| {
        terms.op(**fact) == Op::IsZero
            && matches!(terms.atoms(**fact), [one, other] if [one, other].iter().all(|it| terms.op(**it) == Op::Device))
    };
    let paired: Vec<Id> =
        point.state.facts.iter().filter(is_pair).flat_map(|fact| terms.atoms(*fact)).copied().collect();
    let theirs = *paired.first().filter(|_| !paired.contains(&device))?;
    let on_gpu = terms.node(Op::Property("is_cuda"), &[device]);
    let is_own = is_tensor_argument(terms, tensor) && !point.program.compares_devices(point.frames[0].callable);
    let claim = is_own.then(|| Claim::omission(&ELSEWHERE, tensor, Some(terms.eq(device, theirs))).once_for(tensor))?;
    Some(claim.unless(move |point| {
        let (terms, trace) = (&*point.terms, point.trace);
        let is_used_otherwise = |test: &Id| {
            terms.contains(*test, device) && terms.reachable(*test, |part| part != on_gpu).contains(&device)
        };
        let mut tests = trace.conditions();
        let is_settled = !trace.launches || trace.moved.contains(&tensor) || is_out_of_sight(point, tensor);
        is_settled || tests.any(is_used_otherwise) || !is_checked(point, |part| part == on_gpu)
    }))
}

fn on_host<'p>(point: &mut Point, tensor: Id) -> Option<Claim<'p>> {
    let may_be_on_device = point.frames.iter().any(|frame| {
        let in_lambda = frame.trail.iter().any(|step| matches!(step, Step::Lambda));
        frame.callable.function.on_device
            || in_lambda && DEVICE_CODE.iter().any(|it| frame.callable.text().contains(it))
    });
    let terms = &*point.terms;
    let says_cuda = |fact: &Id| {
        let property = terms.arg(*fact, 0);
        terms.op(property) == Op::Property("is_cuda") && terms.arg(terms.arg(property, 0), 0) == tensor
    };
    let is_truth = |fact: &&Id| matches!(terms.op(**fact), Op::Present);
    let is_on_gpu = !may_be_on_device
        && (point.trace.on_gpu.contains(&tensor) || point.state.facts.iter().filter(is_truth).any(says_cuda));
    let claim = is_on_gpu.then(|| Claim::omission(&ON_HOST, tensor, None).once_for(tensor))?;
    Some(claim.unless(move |point| point.trace.moved.contains(&tensor)))
}
