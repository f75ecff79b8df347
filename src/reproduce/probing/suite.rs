//! Puts the test of each finding where a maintainer would: among the operator's `ErrorInput`s, or in its test class.

use std::collections::BTreeSet;

use rayon::prelude::*;

use super::error_inputs::OpInfos;
use super::failure::Failure;
use crate::reproduce::candidate::Test;
use crate::reproduce::inject::{self, Injection, Suite};
use crate::reproduce::operator::short_name;
use crate::reproduce::sources::Sources;

/// Returns one patch for all. Only the first failure of a finding gets a test.
pub fn place(sources: &Sources, failures: &mut [Failure]) -> String {
    let (suite, mut op_infos) = (Suite::new(sources), OpInfos::new(sources));
    let (mut findings, mut names, mut rest) = (BTreeSet::new(), BTreeSet::new(), vec![]);
    for failure in failures.iter_mut().filter(|it| it.finding.clone().is_some_and(|own| findings.insert(own))) {
        failure.placement = op_infos.add(failure);
        if failure.placement.is_none() {
            let mut test = failure.test();
            let numbered =
                (1..).map(|count| if count == 1 { test.name.clone() } else { format!("{}_{count}", test.name) });
            test.name = numbered
                .into_iter()
                .find(|name| names.insert(name.replace('_', "").to_lowercase()))
                .unwrap_or_default();
            rest.push((failure, test));
        }
    }
    let injections: Vec<Injection> = rest
        .par_iter_mut()
        .filter_map(|(failure, test)| {
            let inject = |test: &Test| suite.inject(test, Some(short_name(&failure.family)), &[]);
            let injection = inject(test).or_else(|| inject(&for_pytest(test)))?;
            failure.placement = Some(injection.placement());
            Some(injection)
        })
        .collect();
    op_infos.patch() + &inject::patch(&injections.iter().collect::<Vec<_>>())
}

/// The same test for a project that has no test classes.
fn for_pytest(test: &Test) -> Test {
    let body = test.body.replace("self.assertRaisesRegex(", "pytest.raises(").replace("), \"^(?!", "), match=\"^(?!");
    Test { body: body.replace("self.assertRaises(", "pytest.raises("), ..test.clone() }
}
