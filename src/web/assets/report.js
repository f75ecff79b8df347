import { byId, element, redraw, request, warn, withCode } from "./common.js";

const PARTS = {
  observed: "Observed",
  expected: "Expected",
  steps: "Steps to reproduce",
  script: "Script",
  outcome: "Outcome",
  missing_check: "The missing check",
  versions: "Versions",
};

let markdown = "";

function block({ text, quote, steps, code }) {
  if (code) return element("pre", { tabindex: 0 }, code.text);
  if (steps) return element("ol", {}, steps.map((step) => element("li", {}, step.quote ? withCode(step.quote) : block(step))));
  return quote ? element("blockquote", {}, quote) : element("p", {}, withCode(text));
}

/** Returns whether there is more to come. */
export async function showReport(id) {
  const answer = await request(`conversations/${id}/report`);
  const { report, is_pending } = answer;
  markdown = answer.markdown;
  [byId("back").href, byId("download").href] = [`#chat/${id}`, `/api/conversations/${id}/report.md`];
  byId("report-title").textContent = report.title || "Your report";
  redraw(byId("parts"), report, () => [
    element("p", {}, element("span", { id: "verdict", class: "badge" }, report.verdict)),
    report.warning ? element("p", { class: "problem" }, report.warning) : "",
    ...Object.entries(PARTS).flatMap(([key, name]) => (report[key].length ? [element("h2", {}, name), ...report[key].map(block)] : [])),
  ]);
  return is_pending;
}

byId("copy").addEventListener("click", async () => {
  try {
    await navigator.clipboard.writeText(markdown);
    byId("copied").textContent = "Copied.";
    setTimeout(() => (byId("copied").textContent = ""), 4000);
  } catch {
    warn("The browser did not allow copying. Choose Download instead.");
  }
});
