//! The list of tools, and those that review no code.

use rmcp::model::{JsonObject, ToolAnnotations};
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::project::{Call, Project};
use super::reviewing::{self, part};
use super::shapes::{self, Explanation, Failures, PastFix, PastFixes, page};
use crate::base::error::{Error, Explain, Result};
use crate::base::finding::Precedent;
use crate::base::source::shorten;
use crate::index::Query;
use crate::reproduce::{Failure, Request, Runner};

const MAX_EXPLANATION_CHARS: usize = 12_000;
const MAX_DIFF_CHARS: usize = 1_500;
const FAILURES_ON_A_PAGE: usize = 5;

type Handler = Box<dyn Fn(&Call, Value) -> Result<Value> + Send>;

pub struct Tool {
    pub declaration: rmcp::model::Tool,
    pub run: Handler,
}

fn tool<A, R>(name: &'static str, description: &'static str, run: fn(&Call, A) -> Result<R>) -> Tool
where
    A: DeserializeOwned + JsonSchema + 'static,
    R: Serialize + JsonSchema + 'static,
{
    let declaration = rmcp::model::Tool::new(name, description, JsonObject::new())
        .with_input_schema::<A>()
        .with_output_schema::<R>()
        .with_annotations(ToolAnnotations::new().read_only(true).open_world(false));
    let run = move |call: &Call, arguments: Value| {
        let arguments =
            serde_json::from_value(arguments).explain("the arguments do not fit", "follow the tool's input schema")?;
        run(call, arguments).map(|result| json!(result))
    };
    Tool { declaration, run: Box::new(run) }
}

pub fn all(project: &Project) -> Vec<Tool> {
    let mut tools = vec![
        tool(
            "scan",
            "Report the checker bugs that a change brings in: by default, the uncommitted work.",
            reviewing::scan,
        ),
        tool("audit", "Report the checker bugs of whole files or folders.", reviewing::audit),
        tool("explain", "Give a rule's page, or say which version of a PyTorch operator enforces what.", explain),
        tool("judge", "Say whether a function and its callers enforce a condition on its inputs.", reviewing::judge),
        tool("precedents", "Find past fixes of checker bugs that are like a description.", precedents),
        tool(
            "verify_patch",
            "Test whether an edit mends a finding or enforces your claim, without making it.",
            reviewing::verify_patch,
        ),
    ];
    tools.extend(project.python.is_some().then(|| {
        tool("probe", "Call an operator of the installed build with bad inputs, and give the calls that crash.", probe)
    }));
    tools
}

fn explain(call: &Call, shapes::Explain { name }: shapes::Explain) -> Result<Explanation> {
    let (text, _) = crate::report::explanation::render(name.as_deref(), || Ok(call.reviewer()?.snapshot(call.tree())))?;
    Ok(Explanation { text: shorten(&anstream::adapter::strip_str(&text).to_string(), MAX_EXPLANATION_CHARS) })
}

fn precedents(call: &Call, shapes::Precedents { query, limit }: shapes::Precedents) -> Result<PastFixes> {
    let query = Query::for_fixes(query, limit.unwrap_or(3).clamp(1, 10));
    let brief = |Precedent { source, commit, path, subject, diff, .. }| PastFix {
        source,
        commit,
        path,
        subject,
        diff: shorten(&diff, MAX_DIFF_CHARS),
    };
    Ok(PastFixes { precedents: call.project.retriever.search(&[query])?.into_iter().flatten().map(brief).collect() })
}

fn probe(call: &Call, shapes::Probe { operator, seconds, offset }: shapes::Probe) -> Result<Failures> {
    let Project { root, python, imports, .. } = call.project;
    let python =
        python.as_ref().ok_or_else(|| Error::new("no Python is configured", "start the server with --python"))?;
    let runner = Runner::for_probing(python, imports, Some(root), false)?;
    if let Some(why) = runner.sandbox_problem() {
        return Err(Error::new(
            format!("calls cannot be kept from the machine, as {why}"),
            "run `tensorguard probe` yourself",
        ));
    }
    let seconds = Some(seconds.unwrap_or(30).clamp(1, 600));
    let probing = crate::reproduce::probe(
        &runner,
        &Request { names: vec![operator], seconds, is_strict: true, stops_early: true, ..Request::default() },
    )?;
    let (reached, total) = (probing.reached.len(), probing.failures.len());
    let (shown, next_offset) = page(probing.failures, offset, Some(FAILURES_ON_A_PAGE));
    let brief = |it: Failure| {
        part(json!({"operator": it.family, "outcome": it.outcome, "code": it.code, "control": it.control}))
    };
    Ok(Failures { reached, total, failures: shown.into_iter().map(brief).collect::<Result<_>>()?, next_offset })
}
