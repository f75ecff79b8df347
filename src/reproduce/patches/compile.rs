//! Compiles patched C++ against a build's headers.

use rayon::prelude::*;
use serde::Deserialize;
use serde_json::json;

use super::patched::{Ending, Patch, PatchedFile, patched_files};
use crate::base::cache::setting;
use crate::reproduce::message::abbreviate;
use crate::reproduce::run::Runner;
use crate::reproduce::script;

/// A warning with this text stands before each edit, to show whether the preprocessor kept it.
const MARK: &str = "tensorguard-patch";
const DEVICE_EXTENSIONS: [&str; 5] = [".cu", ".cuh", ".cu.cc", ".hip", ".mm"];

#[derive(Deserialize)]
struct Compiled {
    error: Option<String>,
    /// The marks that the compiler saw.
    marks: Vec<usize>,
}

pub fn compile(runner: &Runner, patches: &[Patch]) -> Vec<(usize, Ending)> {
    let endings = |file: &PatchedFile| {
        tracing::info!("compiling {}", file.before.path.escape_debug());
        let untried = |why: String| file.patches.iter().map(|(at, _)| (*at, Ending::Untried(why.clone()))).collect();
        compile_file(runner, file).unwrap_or_else(untried)
    };
    patched_files(patches).par_iter().with_max_len(1).flat_map_iter(endings).collect()
}

fn compile_file(runner: &Runner, file: &PatchedFile) -> Result<Vec<(usize, Ending)>, String> {
    if DEVICE_EXTENSIONS.iter().any(|extension| file.before.path.ends_with(extension)) {
        return Err("its file needs a compiler for a GPU".into());
    }
    let with = |patches: &[Patch]| {
        let text = patched_files(patches).first().map_or_else(|| file.before.text.clone(), marked);
        run_compiler(runner, &file.before.path, &text)
    };
    // Patches that fail together are halved, so those that are kept compile together.
    let (mut pending, mut kept, mut endings) = (vec![&file.patches[..]], vec![], vec![]);
    while let Some(patches) = pending.pop() {
        let Compiled { error, marks } = with(&[&kept, patches].concat())?;
        if error.is_some()
            && patches.len() == file.patches.len()
            && let Some(error) = with(&[])?.error
        {
            return Err(format!("its file does not compile without it either: {}", abbreviate(&error)));
        }
        match (error, patches) {
            (Some(error), [(at, _)]) => {
                endings.push((*at, Ending::Failed(format!("it does not compile: {}", abbreviate(&error)))));
            }
            (Some(_), _) => pending.extend(<[_; 2]>::from(patches.split_at(patches.len() / 2)).into_iter().rev()),
            (None, _) => {
                let count = |all: &mut dyn Iterator<Item = usize>, at| all.filter(|other| *other == at).count();
                let is_seen = |at| {
                    count(&mut marks.iter().copied(), at) >= count(&mut file.lines.iter().map(|(own, _)| *own), at)
                };
                let left_out = || Ending::Untried("this build's preprocessor leaves it out".into());
                endings.extend(
                    patches.iter().map(|(at, _)| (*at, if is_seen(*at) { Ending::Passed } else { left_out() })),
                );
                kept.extend(patches);
            }
        }
    }
    Ok(endings)
}

fn marked(file: &PatchedFile) -> String {
    let mut lines: Vec<String> = file.after.text.trim_start_matches('\u{feff}').lines().map(str::to_owned).collect();
    for (at, written) in &file.lines {
        // A directive cannot stand within the definition of a macro.
        let ends_statement = |line: &String| !line.trim_end().ends_with('\\');
        let line = lines.iter().take(written.start() - 1).rposition(ends_statement).map_or(0, |before| before + 1);
        lines.get_mut(line).into_iter().for_each(|line| line.insert_str(0, &format!("#warning {MARK} {at}\n")));
    }
    lines.join("\n") + "\n"
}

fn run_compiler(runner: &Runner, path: &str, text: &str) -> Result<Compiled, String> {
    let [compiler, flags] = ["CXX", "CXXFLAGS"].map(|name| setting(name).and_then(|value| value.into_string().ok()));
    let (compiler, flags) = (compiler.unwrap_or("c++".into()), flags.unwrap_or_default());
    let request = json!({"path": path, "text": text, "compiler": compiler, "flags": flags, "mark": MARK});
    let output = script::output(runner, "compiler", &request)
        .map_err(|why| format!("`{compiler}` could not be run ({why}); install it, or set CXX"))?;
    script::replies(&output).pop().ok_or_else(|| "the compiler gave no answer".into())
}
