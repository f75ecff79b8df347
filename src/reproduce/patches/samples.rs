//! The ATen calls that PyTorch's OpInfo samples make on a build. They are recorded once, and kept in the cache.

use rustc_hash::FxHashMap;
use serde::Deserialize;
use serde_json::{Value as Json, json};

use crate::base::cache::{cache_folder, create, write_whole};
use crate::base::source::sha256_hex;
use crate::judge::witness::{Tensor, Value, dtype_named};
use crate::reproduce::arguments::Arguments;
use crate::reproduce::run::Runner;
use crate::reproduce::script;

/// The arguments of each callee.
pub type Samples = FxHashMap<String, Vec<Arguments>>;

#[derive(Deserialize)]
struct Recorded {
    callee: String,
    arguments: Vec<Json>,
}

pub fn load(runner: &Runner) -> Result<Samples, String> {
    let identity = script::identity(runner, &["torch".into()])?;
    let folder = cache_folder().map_err(|error| error.one_line())?.join("samples");
    let path = folder.join(format!("{}.jsonl", &sha256_hex(&identity)[..16]));
    let output = std::fs::read(&path).or_else(|_| {
        tracing::info!("recording the calls of PyTorch's OpInfo samples, once for this build");
        let output = script::output(runner, "record", &json!({}))?;
        // A cache that cannot be written costs only time.
        let _ = create(&folder).map(|()| write_whole(&path, &output));
        Ok::<_, String>(output)
    })?;
    let mut samples = Samples::default();
    for Recorded { callee, arguments } in script::replies(&output) {
        samples.entry(callee).or_default().push(arguments.iter().map(value_of).collect());
    }
    Ok(samples)
}

pub fn value_of(json: &Json) -> Value {
    let numbers = |name: &str| Vec::deserialize(&json[name]).unwrap_or_default();
    match json {
        Json::Null => Value::None,
        Json::Bool(value) => Value::Bool(*value),
        Json::String(text) => Value::Text(text.clone()),
        Json::Array(items) => Value::List(items.iter().map(value_of).collect()),
        _ if let Some(number) = json.as_i64() => Value::Int(number),
        _ if let Some(dtype) = json["dtype"].as_str() => {
            let dtype = dtype_named(dtype).unwrap_or("tensor");
            Value::Tensor(Tensor { shape: numbers("shape"), data: numbers("data"), dtype })
        }
        _ => Value::Code(json["code"].as_str().unwrap_or("?").into()),
    }
}
