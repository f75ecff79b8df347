//! Evaluates the conditions that a C++ patch adds on valid calls, since the patched library cannot be built.

use super::patched::Ending;
use super::valid_calls::{Route, describe};
use crate::judge::witness::Response;

pub fn evaluate(routes: &[Route]) -> Ending {
    let calls = routes.iter().flat_map(|route| route.calls.iter().map(move |call| (route, call)));
    let responses = calls.map(|(route, call)| (route.response(call), route, call));
    let Some((response, route, call)) = responses.max_by_key(|(response, ..)| *response) else {
        return Ending::Untried("no valid call was found of an operator that leads to it".into());
    };
    let call = describe(&route.operator, call);
    match response {
        Response::Silent => Ending::Untried("no valid call gets to it with values that decide its condition".into()),
        Response::Accepts => Ending::Passed,
        Response::MayRefuse => Ending::Untried(format!("{call} breaks its condition, but may not get to it")),
        Response::Refuses => Ending::Failed(format!("it refuses {call}, which the build accepts")),
    }
}
