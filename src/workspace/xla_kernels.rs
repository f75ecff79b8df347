//! Finds the eager kernels of the TensorFlow operators that a file implements for the XLA compiler.

use std::sync::Arc;

use super::imports::ancestors;
use super::snapshot::Snapshot;
use super::symbols::Name;
use crate::base::error::Result;
use crate::base::source::{Language, SourceFile};
use crate::change::tree::join;
use crate::library::dialect::XLA_KERNELS;
use crate::library::operators::tensorflow::{self, Kernel};
use crate::program::{Callable, EagerKernel, Reading, Unit};

/// Those of the XLA kernels of `unit` that are in `focus`.
pub fn eager_kernels(snapshot: &Snapshot, unit: &Unit, focus: &dyn Fn(Callable) -> bool) -> Result<Vec<EagerKernel>> {
    let mut compiled = tensorflow::xla_kernels(&unit.file.text);
    compiled.retain(|kernel| unit.callables().any(|it| it.function.class.as_ref() == Some(&kernel.class) && focus(it)));
    let root = ancestors(&unit.file.path)
        .find(|folder| folder.ends_with("compiler"))
        .map(|it| &it[..it.len() - "compiler".len()]);
    let Some(root) = root.filter(|_| !compiled.is_empty() && unit.file.fragment_offset.is_none()) else {
        return Ok(vec![]);
    };
    let files = |folder: &str, word: &str| -> Result<Vec<Arc<SourceFile>>> {
        let index = snapshot.symbol_index(&join(root.trim_end_matches('/'), folder), Language::Cpp)?;
        let mut paths: Vec<&str> = index.mentioning(Name::of(word)).map(|(path, _)| path).collect();
        paths.sort_unstable();
        Ok(paths.into_iter().filter_map(|path| snapshot.file(path).ok().flatten()).collect())
    };
    let (kernels, declarations) =
        (files("core/kernels", "REGISTER_KERNEL_BUILDER")?, files("core/ops", "REGISTER_OP")?);
    let mut found = vec![];
    for Kernel { op, class: xla_class, .. } in compiled {
        let quoted = format!("\"{op}\"");
        let names_it = |file: &&Arc<SourceFile>| file.text.contains(&quoted);
        let eager = kernels.iter().filter(names_it).find_map(|file| {
            let kernel = tensorflow::kernels(&file.text).into_iter().find(|it| it.op == op && it.runs_on_cpu)?;
            Some((snapshot.unit(&file.path).ok()??, kernel.class))
        });
        let mut declared = declarations.iter().filter(names_it).flat_map(|file| tensorflow::ops(&file.text, |_| None));
        if let (Some((home, class)), Some(declared)) = (eager, declared.find(|it| it.name == op)) {
            let mut program = snapshot.program(home, &|it| it.function.class.as_ref() == Some(&class))?;
            let dialect = snapshot.workspace.dialect(XLA_KERNELS);
            program.reading = Some(Reading { dialect, backend: "CPU", meta_functions: vec![] });
            found.push(EagerKernel { declared, xla_class, class, program });
        }
    }
    Ok(found)
}
