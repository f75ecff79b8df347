import { card } from "./card.js";
import { button, byId, element, redraw, request, warn, withCode } from "./common.js";

let view = null;
let isBusy = false;
/** The position of the step that is being edited. */
let editing = null;

const draftKey = () => `draft ${view.id}`;

export async function showConversation(id) {
  const loaded = await request(`conversations/${id}`);
  if (view?.id !== id) byId("messages").replaceChildren();
  [view, editing] = [loaded, null];
  byId("text").value = sessionStorage.getItem(draftKey()) ?? "";
  draw();
}

/** Returns whether the server confirmed the action. */
async function act(action) {
  if (isBusy) return false;
  const { id, revision, stage } = view;
  isBusy = true;
  warn(null);
  const slow = setTimeout(() => (byId("busy").textContent = "Running your steps in the sandbox…"), 400);
  try {
    const answer = await request(`conversations/${id}`, { revision, ...action });
    if (view.id !== id) return false;
    [view, editing] = [answer, null];
    draw();
    if (view.stage === "finished" && (stage !== "finished" || action.do === "finish")) byId("see-report").focus();
    else if (document.activeElement === document.body) byId("text").focus();
    return true;
  } catch (error) {
    if (error.status === 409) await showConversation(id).catch(() => {});
    warn(error.message);
    return false;
  } finally {
    clearTimeout(slow);
    [isBusy, byId("busy").textContent] = [false, ""];
  }
}

function choices(cards, offer) {
  const pick = (cards) => () => act({ do: "pick", cards });
  const row = (...buttons) => element("div", { class: "actions" }, buttons);
  const grid = (drawn) => element("div", { class: "cards" }, drawn);
  if (offer.kind === "steps") {
    const boxes = cards.map(() => element("input", { type: "checkbox" }));
    const ticked = () => boxes.flatMap((box, at) => (box.checked ? [at] : []));
    const add = () => (ticked().length ? pick(ticked())() : warn("Tick the steps that you did, or choose None of these."));
    const drawn = cards.map((it, at) => card(it, "label", {}, boxes[at]));
    const [path, others] = [drawn.slice(0, offer.on_path), drawn.slice(offer.on_path)];
    const all = path.length > 1 && button(others.length ? `Add the first ${path.length}` : "Add all", pick([...path.keys()]));
    const instead = others.length ? [element("p", { class: "quiet" }, "Or was it one of these?"), grid(others)] : [];
    return [grid(path), ...instead, row(button("Add the ticked steps", add, { class: "primary" }), all, button("None of these", pick([])))];
  }
  if (offer.kind === "doubtful") return [grid(cards.map((it) => card(it))), row(button("Keep it", pick([0])), button("Leave it out", pick([])))];
  const isOne = cards.length === 1;
  return [
    grid(cards.map((it, at) => (isOne ? card(it) : card(it, "button", { type: "button", click: pick([at]) })))),
    row(
      isOne && button("Yes, that is it", pick([0]), { class: "primary" }),
      offer.has_more && button("Show more", () => act({ do: "more" })),
      button(isOne ? "No" : "None of these", pick([])),
    ),
  ];
}

function message({ is_reporter, text, cards }, isLast) {
  const offer = isLast && view.offer;
  const drawn = cards.length > 0 && element("div", { class: "cards" }, cards.map((it) => card(it)));
  const folded = drawn && !isLast ? element("details", {}, element("summary", {}, cards.length > 1 ? `${cards.length} cards` : "1 card"), drawn) : drawn;
  const isEnd = isLast && view.stage === "finished";
  return element(
    "div",
    { class: `message ${is_reporter ? "reporter" : "guide"}` },
    element("p", {}, element("span", { class: "unseen" }, is_reporter ? "You: " : "Guide: "), is_reporter ? text : withCode(text)),
    offer ? choices(cards, offer) : folded,
    isEnd && element("div", { class: "actions" }, element("a", { id: "see-report", class: "button primary", href: `#report/${view.id}` }, "See the report")),
  );
}

/** Only new messages are added, so that a screen reader does not read the old ones again. */
function drawMessages() {
  const [log, last] = [byId("messages"), view.messages.length - 1];
  const first = Math.max(Math.min(log.children.length - 1, last), 0);
  [...log.children].slice(first).forEach((old) => old.remove());
  log.append(...view.messages.slice(first).map((it, at) => message(it, first + at === last)));
  requestAnimationFrame(() => (log.scrollTop = log.lastElementChild.offsetTop - 90));
}

function editor(step, at) {
  const field = element("textarea", { rows: 3, "aria-label": `Step ${at + 1}`, "data-key": "editor" }, step.text.includes("`") ? step.code : step.text);
  const close = () => {
    editing = null;
    drawSteps();
    byId("steps").querySelector(`[data-key="edit ${at}"]`).focus();
  };
  const save = () => act({ do: "edit", step: at, text: field.value });
  field.addEventListener("keydown", (event) => (event.key === "Escape" ? close() : onEnter(event, save)));
  return element("li", {}, field, element("div", { class: "actions" }, button("Save", save, { class: "primary" }), button("Cancel", close)));
}

function stepItem(step, at) {
  const control = (label, name, click, disabled = false) => button(label, click, { "aria-label": `${name} step ${at + 1}`, "data-key": `${name.toLowerCase()} ${at}`, disabled });
  const edit = () => {
    editing = at;
    drawSteps();
    byId("steps").querySelector("textarea").focus();
  };
  // The focus follows the step, so that it can be moved again.
  const move = (name, to) => async () => (await act({ do: "move", step: at, to })) && (byId("steps").querySelector(`[data-key="${name} ${to}"]:enabled`) ?? byId("steps-title")).focus();
  return element(
    "li",
    {},
    !(step.code && step.text.includes(step.code)) && element("span", { class: "said" }, withCode(step.text)),
    step.code && element("code", { class: "call" }, step.code),
    step.problem && element("span", { class: "problem" }, withCode(step.problem)),
    element(
      "div",
      { class: "actions small" },
      control("Edit", "Edit", edit),
      control("↑", "Move up", move("move up", at - 1), at === 0),
      control("↓", "Move down", move("move down", at + 1), at === view.steps.length - 1),
      control("Delete", "Delete", () => act({ do: "delete", step: at })),
    ),
  );
}

function drawSteps() {
  redraw(byId("steps"), [view.steps, editing], () => view.steps.map((step, at) => (at === editing ? editor : stepItem)(step, at)));
}

function draw() {
  byId("library-name").textContent = view.library.name;
  for (const item of byId("stages").children) item.ariaCurrent = item.dataset.stage === view.stage ? "step" : null;
  drawMessages();
  drawSteps();
  [byId("no-steps").hidden, byId("recent-panel").hidden] = [view.steps.length > 0, !view.steps.length];
  byId("recent").replaceChildren(...view.recent.map((it) => card(it)));
  byId("tips").replaceChildren(...view.tips.map((tip) => element("li", {}, tip)));
  byId("preview").textContent = view.stage === "finished" ? "Report" : "Preview";
}

function onEnter(event, send) {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  send();
}

export async function begin(library) {
  const { id } = await request("conversations", { library }).catch((error) => warn(error.message) ?? {});
  if (id) location.hash = `chat/${id}`;
}

async function send() {
  const [field, text] = [byId("text"), byId("text").value];
  if (!text.trim() || !(await act({ do: "say", text }))) return;
  // What was typed while the reply was on its way stays.
  field.value = field.value.startsWith(text) ? field.value.slice(text.length) : field.value;
  sessionStorage.setItem(draftKey(), field.value);
}

byId("composer").addEventListener("submit", (event) => {
  event.preventDefault();
  send();
});
byId("text").addEventListener("keydown", (event) => onEnter(event, send));
byId("text").addEventListener("input", () => sessionStorage.setItem(draftKey(), byId("text").value));
byId("finish").addEventListener("click", () => act({ do: "finish" }));
byId("preview").addEventListener("click", () => (location.hash = `report/${view.id}`));
byId("restart").addEventListener("click", () => begin(view.library.id));
