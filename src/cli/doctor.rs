//! `doctor`: lists what is installed, and how to get what is missing.

use serde_json::{Map, json};

use super::args::Doctor;
use super::outputs::{CANNOT_RUN, Output};
use crate::base::error::Result;
use crate::report::printable_line;

pub fn run(args: &Doctor) -> Output {
    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    let state = |name| format!("{name} is {}", if is_set(name) { "set" } else { "not set" });
    let mut checks = vec![("version", Ok(env!("CARGO_PKG_VERSION").to_owned()))];
    checks.extend(retrieval(args));
    checks.push((
        "agents",
        Ok(format!("off unless --model is given; {}, {}", state("OPENAI_BASE_URL"), state("OPENAI_API_KEY"))),
    ));
    let (mut text, mut json) = (String::new(), Map::new());
    for (name, result) in &checks {
        let detail = result.clone().unwrap_or_else(|error| error.one_line());
        text += &format!("{name:8} {:8} {}\n", if result.is_ok() { "ok" } else { "missing" }, printable_line(&detail));
        json.insert((*name).to_owned(), json!({"ok": result.is_ok(), "detail": detail}));
    }
    let has_failed = args.setup && checks.iter().any(|(_, result)| result.is_err());
    Output { text, json: json.into(), status: if has_failed { CANNOT_RUN } else { 0 } }
}

#[cfg(feature = "index")]
fn retrieval(args: &Doctor) -> Vec<(&'static str, Result<String>)> {
    use crate::base::cache::cache_folder;
    use crate::index::setup::{Fetch, model, runtime};
    let fetch = if args.setup { Fetch::IfMissing } else { Fetch::Never };
    let address = crate::index::store::Address::of(args.store.index.as_deref());
    let precision = address
        .as_ref()
        .ok()
        .and_then(|address| Some(address.open().ok()??.precision()))
        .unwrap_or_else(model::default_precision);
    let index = address.and_then(|address| super::index::status(&address));
    vec![
        ("cache", cache_folder().map(|folder| folder.display().to_string())),
        (
            "runtime",
            runtime::load(fetch)
                .map(|found| format!("ONNX Runtime from {}: {}", found.found_in, found.library.display())),
        ),
        (
            "model",
            model::read(precision, fetch)
                .and_then(|_| model::folder())
                .map(|folder| format!("{} in {precision}, hashes checked: {}", model::NAME, folder.display())),
        ),
        ("index", index.map(|status| crate::base::source::one_line(&status.text))),
    ]
}

#[cfg(not(feature = "index"))]
fn retrieval(_args: &Doctor) -> Vec<(&'static str, Result<String>)> {
    vec![("index", Err(crate::index::not_built()))]
}
