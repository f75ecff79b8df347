import { element, withCode } from "./common.js";

/** A length on the page that grows slowly with the size of an axis. */
const extent = (size, most) => (size === "0" ? 5 : Math.min(most, 11 + 6 * Math.log2(Number(size) || Infinity)));

/** The last two axes are a grid, and each of the others adds a sheet behind it. */
function drawing(shape) {
  const [rows, columns] = ["1", "1", ...shape].slice(-2);
  const [width, height] = [extent(columns, 40), extent(rows, 28)];
  const sheets = Math.min(Math.max(shape.length - 2, 0), 3);
  const [x, y] = [(54 - width - 4 * sheets) / 2, (42 - height + 4 * sheets) / 2];
  const cuts = (size) => Array.from({ length: Math.min(Number(size) || 0, 5) }, (_, at) => at).slice(1);
  const across = cuts(rows).map((at, _, all) => `M${x} ${y + (height * at) / (all.length + 1)}h${width}`);
  const down = cuts(columns).map((at, _, all) => `M${x + (width * at) / (all.length + 1)} ${y}v${height}`);
  const layers = Array.from({ length: sheets + 1 }, (_, at) => 4 * (sheets - at));
  const parts = shape.length
    ? [...layers.map((by) => element("rect", { x: x + by, y: y - by, width, height })), element("path", { d: [...across, ...down].join("") })]
    : [element("circle", { cx: 27, cy: 21, r: 5 })];
  return element("svg", { viewBox: "0 0 54 42", class: shape.includes("0") ? "empty" : null, "aria-hidden": "true" }, parts);
}

function value({ name, shape, label, is_marked }) {
  const sizes = shape && element("span", { class: "sizes" }, shape.length ? shape.join(" × ") : "scalar");
  return element(
    "span",
    { class: `value ${shape ? "tensor" : "plain"}${is_marked ? " marked" : ""}` },
    shape && drawing(shape),
    element("b", {}, name),
    sizes,
    element("span", {}, label),
    is_marked && element("span", { class: "unseen" }, "(in question)"),
  );
}

/** It is made of spans alone, so that it can stand in a button or a label. */
export function card({ title, summary, code, values, outcome, tone }, tag = "div", attributes = {}, control = null) {
  // A title such as "Call `f(x)`" has the code in it already.
  const repeats = code && title.includes(code);
  return element(
    tag,
    { class: `card ${tone}`, ...attributes },
    element("span", { class: "title" }, control, title !== code && element("span", {}, withCode(title))),
    summary && element("span", { class: "quiet" }, summary),
    code && (title === code || !repeats) && element("code", { class: "call" }, code),
    values.length > 0 && element("span", { class: "values" }, values.map(value)),
    outcome && element("span", { class: "outcome" }, withCode(outcome)),
  );
}
