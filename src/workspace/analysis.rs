//! Analyses one file, with the other files that its findings depend on.

use std::sync::Arc;

use super::callers::{self, Callee};
use super::comparison::Comparer;
use super::related::add_with_helpers;
use super::snapshot::{Snapshot, stop_if_cancelled};
use super::xla_kernels::eager_kernels;
use crate::base::error::Result;
use crate::judge::{Analysis, Scope, analyse};
use crate::program::{Callable, Program, Unit};

/// How many files of callers one round of the analysis may add.
const MAX_CALLER_FILES: usize = 8;
/// A caller may itself be a helper whose callers check.
const CALLER_ROUNDS: usize = 2;

impl Snapshot {
    /// Analyses the functions of `unit` that `focus` accepts. Callers are added where they could clear a finding.
    pub fn analyse_in(&self, unit: Arc<Unit>, focus: &dyn Fn(Callable) -> bool) -> Result<(Program, Analysis)> {
        self.analyse_scope(unit, Scope::of(focus))
    }

    pub fn analyse_scope(&self, unit: Arc<Unit>, scope: Scope) -> Result<(Program, Analysis)> {
        let focus = scope.reported;
        let mut program = self.program(unit, focus)?;
        program.duties = Comparer::duties(self, &program.units[0], focus)?;
        program.eager_kernels = eager_kernels(self, &program.units[0], focus)?.into();
        let mut analysis = analyse(&program, scope);
        let rounds = if program.target().file.fragment_offset.is_none() { CALLER_ROUNDS } else { 0 };
        for _ in 0..rounds {
            let callee = |name: &String| {
                let named = |callable| {
                    let Callable { function, .. } = callable;
                    program
                        .call_names(function)
                        .into_iter()
                        .find(|own| own == name)
                        .map(|name| Callee { callable, name })
                };
                program.units.iter().flat_map(|unit| unit.callables()).find_map(named)
            };
            let wanted: std::collections::BTreeSet<&String> = analysis.wanted_callers.iter().collect();
            let callees: Vec<Callee> = wanted.into_iter().filter_map(callee).collect();
            let found = callers::find(self, &program, &callees, MAX_CALLER_FILES)?.units;
            if found.is_empty() {
                break;
            }
            add_with_helpers(self, found, &mut program.units);
            analysis = analyse(&program, scope);
        }
        stop_if_cancelled(&self.cancel).map(|()| (program, analysis))
    }
}
