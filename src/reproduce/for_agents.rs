//! Runs a model's calls and patches on the user's build.

use serde_json::json;

use super::message::abbreviate;
use super::operator::{Catalogue, Library, makes_inputs, short_name};
use super::patches::{Ending, PatchTester};
use super::run::{Outcome, RunResult};
use crate::agents::Build;
use crate::base::finding::{Finding, Trial, Verdict};
use crate::base::source::{Language, identifiers, is_word_char, mentions};
use crate::judge::witness::{entries_of, patch_witnesses, witnesses};
use crate::program::{Callable, Program};
use crate::review::Review;
use crate::syntax::blank_literals;

/// Beside the functions that make tensors, these are the only names that the arguments of a claim's call may have.
const PLAIN_NAMES: &str = "torch tf jax numpy True False None float long half double bool int8 int16 uint8 float16 \
    bfloat16 complex64 complex128 string reshape t transpose fill";

fn library_of(code: &str) -> Option<Library> {
    Library::ALL.into_iter().find(|library| mentions(code, library.alias()))
}

/// The dotted name and the arguments of `call`, if these are only literals and new tensors. Any other code could end
/// the process by itself, and pass for a crash of the operator.
fn plain_call(call: &str) -> Option<(&str, &str)> {
    let (callee, arguments) = call.trim().strip_suffix(')')?.split_once('(')?;
    let is_dotted = callee.chars().all(|c| is_word_char(c) || c == '.') && !callee.contains("__");
    let code = String::from_utf8(blank_literals(arguments, Language::Python)).ok()?;
    let is_plain = |(at, piece): (usize, &str)| {
        let is_keyword =
            code[at + piece.len()..].trim_start().strip_prefix('=').is_some_and(|rest| !rest.starts_with('='));
        identifiers(piece).all(|name| is_keyword || makes_inputs(name) || PLAIN_NAMES.split(' ').any(|it| it == name))
    };
    let mut words =
        code.split(|c| !is_word_char(c)).scan(0, |at, word| Some((std::mem::replace(at, *at + word.len() + 1), word)));
    // Without line breaks, `;` and comments, it is one expression, and a `=` can only name an argument.
    let is_expression = call.trim().is_ascii() && !call.trim().contains(['\n', '\r', ';', ':', '#', '\\', '{']);
    (is_dotted && is_expression && words.all(is_plain)).then_some((callee, arguments))
}

impl PatchTester {
    fn run_code(&self, code: &str) -> Result<RunResult, String> {
        let library = library_of(code);
        let source = library.map_or(String::new(), |it| format!("import {} as {}\n", it.module(), it.alias()));
        self.runner.run_untrusted(library, json!({"source": source, "call": code})).map_err(|error| error.one_line())
    }
}

impl Build for PatchTester {
    fn has_sandbox(&self) -> bool {
        self.runner.sandbox_problem().is_none()
    }

    fn run(&self, code: &str) -> String {
        self.run_code(code).map_or_else(|why| why, |it| format!("{}: {}", json!(it.outcome), it.message))
    }

    fn try_call(&self, program: &Program, callable: Callable, call: &str) -> Result<Trial, String> {
        let (callee, arguments) = plain_call(call).ok_or(
            "it must be one call on one line, as in torch.NAME(...), whose arguments are literals and new tensors",
        )?;
        let (catalogue, bare) = (Catalogue::new(&self.sources), |name: &str| name.replace('_', "").to_lowercase());
        let operators = entries_of(program, &[callable]).into_iter().flat_map(|entry| catalogue.implemented_by(&entry));
        let mut operators = operators.filter(|operator| !operator.is_for_accelerator());
        let operator =
            operators.find(|it| callee.split('.').skip(1).any(|name| bare(name) == bare(short_name(&it.callee))));
        let operator = operator.ok_or("it calls no operator that is known to lead to this function on a CPU")?;
        let module = callee.split('.').next().unwrap_or("");
        let control = self.run_code(&format!("{module}; (lambda *inputs, **named: None)({arguments})"))?;
        if control.outcome != Outcome::Passed {
            return Err(format!("its arguments cannot be made: {}", abbreviate(&control.message)));
        }
        // The name that the library declares is called, since the model's could lead anywhere from the same module.
        let code = format!(
            "{}{}({arguments})",
            operator.import.as_ref().map_or(String::new(), |it| format!("{it}\n")),
            operator.callee
        );
        let result = self.run_code(&code)?;
        let verdict = match result.outcome {
            outcome if outcome.is_crash() => Verdict::Confirmed,
            Outcome::CleanError => Verdict::Refuted,
            Outcome::Passed => Verdict::Accepted,
            _ => return Err(abbreviate(&result.message)),
        };
        let test = (verdict == Verdict::Confirmed).then_some(code);
        Ok(Trial {
            verdict,
            operator: Some(operator.callee),
            detail: abbreviate(&result.message),
            test,
            test_by_model: true,
        })
    }

    fn objection(&self, program: &Program, finding: &Finding) -> Option<String> {
        let mut review = Review {
            findings: vec![finding.clone()],
            witnesses: witnesses(program, &[finding]),
            patch_witnesses: vec![patch_witnesses(program, finding)],
            ..Review::default()
        };
        self.test(&mut review)
            .into_iter()
            .find_map(|test| if let Ending::Failed(why) = test.ending { Some(why) } else { None })
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_call_with_plain_arguments_can_confirm_a_claim() {
        assert!(super::plain_call("torch.roll(torch.ones(2, 3, dtype=torch.long).t(), [2**62], mode='a b')").is_some());
        for call in [
            "torch.roll(torch.os.abort())",
            "torch.roll(1); torch.ones(2)",
            "torch.roll(f'{torch.os.abort()}')",
            "torch.roll(eval('1'))",
            "torch.roll(1)\ntorch.roll=torch.ones\ntorch.roll(1)",
            "__import__('os').abort()",
        ] {
            assert!(super::plain_call(call).is_none(), "{call}");
        }
    }
}
