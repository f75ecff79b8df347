const FACETS = ["confidence", "rule", "violation", "element", "symptom", "status"];
const byId = (id) => document.getElementById(id);
const toTake = JSON.parse(byId("to-take").textContent);
const findings = [...document.querySelectorAll(".finding")].map((node) => {
  const parts = node.dataset.folder.split("/").filter(Boolean);
  const folders = parts.map((_, at) => parts.slice(0, at + 1).join("/"));
  // The code around a finding is not searched, since it names other functions.
  const texts = [...node.querySelectorAll("summary, dl, figcaption, .hit")].map((part) => part.textContent);
  const [row, text] = [node.parentElement, texts.join(" ").toLowerCase()];
  return { ...node.dataset, ...toTake.findings[node.dataset.index], node, row, box: row.firstElementChild, folders, text };
});
// The filters and the open finding are kept in the address, so that a view can be shared.
const address = () => new URLSearchParams(location.hash.slice(1));
const filters = () => new URLSearchParams([...address()].filter(([name]) => name !== "finding"));

function passes(finding, name, value) {
  if (name === "folder") return finding.folders.includes(value);
  if (name === "text") return value.toLowerCase().split(/\s+/).every((word) => finding.text.includes(word));
  return !FACETS.includes(name) || finding[name] === value;
}

// Counts go by the other filters alone, so that each says what a click on it would show.
function counts(active, name, values) {
  const tally = new Map(active.has(name) ? [[active.get(name), 0]] : []);
  const others = [...active].filter(([other]) => other !== name);
  for (const finding of findings.filter((each) => others.every((filter) => passes(each, ...filter)))) {
    for (const value of values(finding)) tally.set(value, (tally.get(value) ?? 0) + 1);
  }
  return [...tally];
}

function choose(name, value) {
  const active = filters();
  // Back undoes a whole search, and not each letter of it.
  const isTyping = name === "text" && active.has(name);
  if (value) active.set(name, value);
  else active.delete(name);
  if (isTyping) location.replace(`#${active}`);
  else location.assign(`#${active}`);
}

function element(tag, ...children) {
  const node = document.createElement(tag);
  node.append(...children);
  return node;
}

function facet(active, name) {
  const rows = counts(active, name, (finding) => [finding[name]]).sort((a, b) => b[1] - a[1]);
  const buttons = rows.map(([value, count]) => {
    const button = element("button", element("span", value.replaceAll("_", " ")), element("span", count));
    const isChosen = active.get(name) === value;
    button.id = `${name}:${value}`;
    button.ariaPressed = String(isChosen);
    button.onclick = () => choose(name, isChosen ? "" : value);
    return button;
  });
  return element("section", element("h2", name[0].toUpperCase() + name.slice(1)), ...buttons);
}

function show() {
  const [active, focused] = [filters(), document.activeElement.id];
  for (const finding of findings) finding.row.hidden = ![...active].every((filter) => passes(finding, ...filter));
  for (const group of document.querySelectorAll(".group")) group.hidden = !group.querySelector(".row:not([hidden])");
  byId("shown").value = `${findings.filter(({ row }) => !row.hidden).length} of ${findings.length} shown`;
  byId("clear").hidden = active.size === 0;
  byId("facets").replaceChildren(...FACETS.map((name) => facet(active, name)));
  const folders = counts(active, "folder", (finding) => finding.folders).sort((a, b) => a[0].localeCompare(b[0]));
  const options = folders.map(([folder, count]) => new Option(`${folder} (${count})`, folder));
  byId("folder").replaceChildren(new Option("all", ""), ...options);
  byId("folder").value = active.get("folder") ?? "";
  if (byId("text").value !== (active.get("text") ?? "")) byId("text").value = active.get("text") ?? "";
  if (focused) byId(focused)?.focus({ preventScroll: true });
  const linked = findings.find(({ fingerprint }) => fingerprint === address().get("finding"));
  const top = document.querySelector("main");
  if (linked) {
    linked.node.open = true;
    linked.row.scrollIntoView();
  } else if (top.getBoundingClientRect().top < 0) top.scrollIntoView();
}

function remember({ target }) {
  const now = address();
  if (target.open) now.set("finding", target.dataset.fingerprint);
  else if (now.get("finding") === target.dataset.fingerprint) now.delete("finding");
  history.replaceState(null, "", `#${now}`);
}

const ticked = () => findings.filter(({ box }) => box.checked);

function tick(some, isTicked) {
  for (const { box } of some) box.checked = isTicked;
  const count = ticked().length;
  byId("ticked").hidden = count === 0;
  byId("untick").textContent = `Untick ${count}`;
}

function save(name, text, message) {
  byId("saved").value = message;
  if (!text) return;
  const link = Object.assign(element("a"), { href: URL.createObjectURL(new Blob([text])), download: name });
  link.click();
}

function savePatch() {
  const patches = ticked().flatMap(({ patch }) => patch ?? []);
  const { taken, text } = jointPatch(patches.sort((a, b) => b.checked - a.checked));
  const unchecked = taken.filter(({ checked }) => !checked).length;
  const [without, clashing] = [ticked().length - patches.length, patches.length - taken.length];
  save("tensorguard.patch", text, `Patches saved: ${taken.length}, of which unchecked: ${unchecked}. Findings with no patch: ${without}. Left out as they overlap: ${clashing}.`);
}

function saveBaseline() {
  const { file, version, accepted } = toTake.baseline;
  const text = jointBaseline(version, [...accepted, ...ticked().flatMap((finding) => finding.accepted)]);
  save(file, text, `Findings added to the baseline: ${ticked().length}. Put the file at the repository's root.`);
}

for (const name of ["folder", "text"]) byId(name).oninput = (event) => choose(name, event.target.value);
for (const { node, box } of findings) [node.ontoggle, box.onchange] = [remember, () => tick([], true)];
byId("clear").onclick = () => location.assign("#");
byId("tick-shown").onclick = () => tick(findings.filter(({ row }) => !row.hidden), true);
byId("untick").onclick = () => tick(findings, false);
[byId("save-patch").onclick, byId("save-baseline").onclick] = [savePatch, saveBaseline];
byId("filters").open = !matchMedia("(max-width: 50rem)").matches;
history.scrollRestoration = "manual";
addEventListener("hashchange", show);
tick([], true);
show();
