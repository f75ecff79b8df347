// Everything that the server or a person wrote enters the page through `element`, as text.

export const byId = (id) => document.getElementById(id);

export function element(tag, attributes = {}, ...children) {
  const isDrawn = ["svg", "rect", "path", "text", "circle"].includes(tag);
  const made = isDrawn ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") made.addEventListener(name, value);
    else if (value !== false && value != null) made.setAttribute(name, value === true ? "" : value);
  }
  made.append(...children.flat().filter(Boolean));
  return made;
}

export function button(label, click, attributes = {}) {
  return element("button", { type: "button", click, ...attributes }, label);
}

/** Text in which backticks mark code. */
export function withCode(text) {
  const pieces = text.split("`");
  return pieces.length % 2 ? pieces.map((piece, at) => (at % 2 ? element("code", {}, piece) : piece)) : [text];
}

export function warn(text) {
  byId("alert").hidden = !text;
  byId("alert").replaceChildren(...withCode(text ?? ""));
}

/** Throws an error with the server's cause and remedy, and with its `status`. */
export async function request(path, body) {
  const isForm = body instanceof FormData;
  const sent = body && { method: "POST", body: isForm ? body : JSON.stringify(body), headers: isForm ? {} : { "content-type": "application/json" } };
  const response = await fetch(`/api/${path}`, sent).catch(() => {
    throw new Error("The server does not answer. What it confirmed is saved, so try again once it is back.");
  });
  const answer = await response.json().catch(() => ({ error: `the server answered ${response.status}`, help: "reload the page" }));
  if (response.ok && !answer.error) return answer;
  const text = `${answer.error}; ${answer.help}`.replace(/\.?$/, ".");
  throw Object.assign(new Error(text[0].toUpperCase() + text.slice(1)), { status: response.status });
}

/** Draws `container` anew only if `data` has changed, so that polling does not take the focus away. */
export function redraw(container, data, draw) {
  const key = JSON.stringify(data);
  if (container.drawn === key) return;
  const focused = container.contains(document.activeElement) && document.activeElement.dataset.key;
  container.drawn = key;
  container.replaceChildren(...draw());
  if (focused) container.querySelector(`[data-key="${CSS.escape(focused)}"]:enabled`)?.focus();
}
