//! A rule's page, the list of rules, or the contract of an operator.

use serde_json::{Value, json};

use super::contracts;
use crate::base::error::{Error, Result};
use crate::base::settings::suggestion;
use crate::library::operators::schema::Schema;
use crate::library::operators::versions::OperatorName;
use crate::rules;
use crate::workspace::{Comparer, Snapshot};

/// The modules of `torch` whose functions have these prefixes as operators.
const MODULES: [(&str, &str); 6] = [
    ("torch.linalg.", "linalg_"),
    ("torch.special.", "special_"),
    ("torch.fft.", "fft_"),
    ("torch.nn.functional.", ""),
    ("torch.Tensor.", ""),
    ("torch.", ""),
];

/// As text and as JSON. The repository is opened only for an operator.
pub fn render(name: Option<&str>, repository: impl FnOnce() -> Result<Snapshot>) -> Result<(String, Value)> {
    let describe = |rule: &rules::Rule| json!({"rule": rule.id, "summary": rule.summary, "page": rule.page});
    let Some(name) = name else {
        let list = rules::all().map(|rule| format!("{:20} {}\n", rule.id, rule.summary)).collect();
        return Ok((list, json!({"rules": rules::all().map(describe).collect::<Vec<_>>()})));
    };
    let why = match rules::find(name) {
        Ok(rule) => {
            return Ok((format!("{}: {}\n\n{}\n", rule.id, rule.summary, rule.page), describe(rule)));
        }
        Err(why) => why,
    };
    let ids = rules::all().map(|rule| rule.id).collect::<Vec<_>>().join(", ");
    let remedy = format!("the rules are {ids}; for an operator, give --repo the source of PyTorch or of an extension");
    let shown = (!name.contains('-')).then(|| operator(name, &repository()?)).transpose()?;
    shown.flatten().ok_or_else(|| Error::new(why, remedy))
}

fn is_named(name: &str, schema: &Schema) -> bool {
    let public = MODULES.iter().find_map(|(module, prefix)| Some(format!("{prefix}{}", name.strip_prefix(module)?)));
    let own = public.as_deref().unwrap_or(name);
    [schema.name(), &format!("{}.{}", schema.name(), schema.overload())].contains(&own)
        || OperatorName::parse(name).is_some_and(|it| it.names(schema))
}

/// `None` if the repository declares no operators.
fn operator(name: &str, snapshot: &Snapshot) -> Result<Option<(String, Value)>> {
    let Some(comparer) = Comparer::near(snapshot, "")?.filter(|it| it.overloads().next().is_some()) else {
        return Ok(None);
    };
    let mut overloads = vec![];
    for function in comparer.overloads().filter(|it| is_named(name, &it.schema)) {
        overloads.push((function, comparer.compare(function)?));
    }
    if overloads.is_empty() {
        let hint = suggestion(crate::syntax::ir::unqualified(name), comparer.overloads().map(|it| it.schema.name()));
        let remedy =
            "name it as its schema does; a Python function such as `conv1d` calls an operator such as `convolution`";
        return Err(Error::new(format!("there is no rule and no operator `{name}`{hint}"), remedy));
    }
    Ok(Some(contracts::render(&overloads)))
}
