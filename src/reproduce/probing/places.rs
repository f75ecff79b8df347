//! Finds the functions of a failure in the repository: the operator's entry, its stack, and its assertion.

use std::sync::Arc;

use super::failure::Failure;
use crate::base::error::Result;
use crate::base::finding::Location;
use crate::base::source::{Language, Span};
use crate::change::tree::confined;
use crate::program::{Callable, Unit};
use crate::reproduce::operator::{Catalogue, Operator, short_name};
use crate::reproduce::sources::is_for_accelerator;
use crate::workspace::{Comparer, Snapshot};

const MAX_FRAMES: usize = 10;
const SPECIAL_FOLDERS: [&str; 4] = ["sparse", "quantized", "mkldnn", "nested"];

/// A function, which keeps its file alive.
#[derive(Clone)]
pub struct Definition {
    pub unit: Arc<Unit>,
    position: usize,
}

impl Definition {
    pub fn callable(&self) -> Callable<'_> {
        self.unit.callable(self.position)
    }

    pub fn path(&self) -> &str {
        &self.unit.file.path
    }

    pub fn head(&self) -> Location {
        Location::new(&self.unit.file, self.unit.file.code_line(self.callable().function.span.start))
    }

    pub fn is(&self, other: &Self) -> bool {
        self.callable().is(other.callable())
    }
}

pub struct Places {
    pub entry: Option<Definition>,
    /// Innermost first.
    pub frames: Vec<Definition>,
    /// The function that holds the assertion which failed, and its line.
    pub assertion: Option<(Definition, usize)>,
}

impl Places {
    /// A check that compiled code lacks belongs in the Python versions that the compiler runs, and in no kernel.
    pub fn of_lost_check(comparer: Option<&Comparer>, failure: &Failure) -> Result<Self> {
        let declared =
            comparer.and_then(|it| Some((it, it.overloads().find(|it| it.schema.path() == failure.overload())?)));
        let mut frames = vec![];
        if let Some(comparison) = declared.map(|(comparer, function)| comparer.compare(function)).transpose()?.flatten()
        {
            let run = [comparison.last, comparison.first].into_iter().flatten().map(|at| &comparison.versions[at].0);
            frames.extend(run.map(|version| Definition { unit: version.unit.clone(), position: version.function }));
        }
        Ok(Self { entry: frames.first().cloned(), frames, assertion: None })
    }
}

pub struct Locator<'s> {
    pub snapshot: &'s Snapshot,
    pub catalogue: &'s Catalogue<'s>,
    pub on_gpu: bool,
}

impl Locator<'_> {
    fn find(&self, name: &str, is_it: impl Fn(Callable) -> bool) -> Result<Vec<Definition>> {
        let units = self.snapshot.defining(name, Language::Cpp, |path| self.on_gpu || !is_for_accelerator(path))?;
        let within = |unit: &Arc<Unit>| {
            let positions = (0..unit.module.functions.len()).filter(|at| is_it(unit.callable(*at)));
            positions.map(|position| Definition { unit: unit.clone(), position }).collect::<Vec<_>>()
        };
        Ok(units.iter().flat_map(within).collect())
    }

    /// The definitions of a function as a stack names it, such as `at::native::f` or `tensorflow::PoolOp::Compute`.
    fn frame(&self, frame: &str) -> Result<Vec<Definition>> {
        let mut parts = frame.rsplit("::");
        let (name, owner) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
        if let Some(own) = owner.strip_prefix("structured_") {
            return self.by_macro(own, if name == "meta" { "META" } else { "IMPL" });
        }
        let is_method = |it: Callable| {
            it.function.class.as_deref() == Some(owner)
                && (it.function.name == name || name == owner && it.is_constructor())
        };
        match owner.starts_with(char::is_uppercase) {
            true => self.find(owner, is_method),
            false => self.find(name, |it| {
                it.function.name == name && it.function.class.is_none() && !it.function.defined_by_macro
            }),
        }
    }

    /// A meta function of an overload is written as `TORCH_META_FUNC2(name, overload)`.
    fn by_macro(&self, name: &str, kind: &str) -> Result<Vec<Definition>> {
        let is_it = |it: Callable| {
            it.function.defined_by_macro && it.function.name == name && it.function.decorators[0].contains(kind)
        };
        for end in [name.len()].into_iter().chain(name.rmatch_indices('_').map(|(at, _)| at).take(2)) {
            if let found @ [_, ..] = &self.find(&name[..end], is_it)?[..] {
                return Ok(found.to_vec());
            }
        }
        Ok(vec![])
    }

    /// The functions by which a call enters `operator`, likeliest first.
    pub fn kernels(&self, operator: &Operator) -> Result<Vec<Definition>> {
        let mut found = vec![];
        // The registration of `Class::run` leaves out the class.
        for name in operator.kernels.iter().filter(|name| *name != "run") {
            let is_method =
                |it: Callable| it.function.class.as_ref() == Some(name) && it.function.name.starts_with("Compute");
            let takes_all = |it: Callable| {
                it.function.name == *name
                    && it.function.class.is_none()
                    && it.function.params.len() >= operator.parameters.len()
                    && !it.function.params.iter().any(|param| param.ty.contains("Dimname"))
            };
            found.extend(self.by_macro(name, "META")?);
            found.extend(self.find(name, |it| is_method(it) || takes_all(it))?);
        }
        found.sort_by_key(|it| {
            let function = it.callable().function;
            (!function.decorators.iter().any(|it| it.contains("META")), function.params.len())
        });
        Ok(found)
    }

    pub fn places(&self, failure: &Failure) -> Result<Places> {
        let mut frames = vec![];
        for frame in failure.stack.iter().take(MAX_FRAMES).filter(|frame| !frame.contains(".py:")) {
            let mut found = self.frame(frame)?;
            found.sort_by_key(|it| it.callable().function.params.len() != failure.parameters.len());
            frames.extend(found.into_iter().next());
        }
        let assertion =
            failure.place.as_ref().and_then(|place| Some((self.holder(&place.path, place.line)?, place.line)));
        Ok(Places { entry: self.entry(failure, &frames)?, frames, assertion })
    }

    fn entry(&self, failure: &Failure, frames: &[Definition]) -> Result<Option<Definition>> {
        let has_context = |it: &&Definition| {
            it.callable().function.class.is_some()
                && it.callable().function.params.iter().any(|param| param.ty.contains("OpKernel"))
        };
        if let Some(kernel) = frames.iter().rev().find(has_context) {
            return Ok(Some(kernel.clone()));
        }
        let mut kernels = vec![];
        let mut operators: Vec<&Operator> =
            self.catalogue.called(failure.operator.trim_end_matches(".default")).collect();
        // A generated or a structured overload shares the kernel of another.
        if operators.is_empty() {
            operators.extend(self.catalogue.in_family(&failure.family));
        }
        for operator in operators {
            kernels.extend(self.kernels(operator)?);
        }
        // An operator that is registered in a way that is not read, or a bound function, has its own name.
        if kernels.is_empty() {
            let name = short_name(&failure.family);
            kernels =
                self.find(name, |it| it.function.name == name && it.function.params.len() == failure.parameters.len())?;
        }
        let forms: Vec<&str> = failure.arguments.iter().filter_map(|it| it["form"].as_str()).collect();
        let has_form = |folder: &str| {
            forms.iter().any(|form| form.starts_with(folder) || folder == "quantized" && form.contains("int8"))
        };
        let fit = |kernel: &Definition| {
            let folder = SPECIAL_FOLDERS.into_iter().find(|folder| kernel.path().split('/').any(|it| it == *folder));
            let is_dense = !SPECIAL_FOLDERS.into_iter().any(has_form);
            // The checks of a structured kernel belong in its meta function, which is not on the stack.
            let has_run = frames.iter().any(|frame| frame.is(kernel)) && !kernel.callable().function.defined_by_macro;
            (!has_run, !folder.map_or(is_dense, has_form))
        };
        Ok(kernels.into_iter().min_by_key(fit))
    }

    /// The path is that of the machine that built the library, so the repository has only its end.
    fn holder(&self, path: &str, line: usize) -> Option<Definition> {
        let ends = [0].into_iter().chain(path.match_indices('/').map(|(at, _)| at + 1)).map(|at| &path[at..]);
        let unit = ends.filter_map(|end| self.snapshot.unit(&confined(end.as_ref())?).ok()?).next()?;
        let holds = |span: Span| (unit.file.line(span.start)..=unit.file.line(span.end)).contains(&line);
        let functions = unit.module.functions.iter().enumerate().filter(|(_, it)| holds(it.span));
        let position = functions.max_by_key(|(_, it)| it.span.start)?.0;
        Some(Definition { unit, position })
    }
}
