"use strict";
const FACETS = ["confidence", "rule", "violation", "element", "symptom", "status"];
const byId = (id) => document.getElementById(id);
const findings = [...document.querySelectorAll(".finding")].map((node) => {
  const parts = node.dataset.folder.split("/").filter(Boolean);
  const folders = parts.map((_, at) => parts.slice(0, at + 1).join("/"));
  return { ...node.dataset, node, folders, text: node.firstElementChild.textContent.toLowerCase() };
});
// The filters are kept in the address, so that a view can be shared.
const filters = () => new URLSearchParams(location.hash.slice(1));

function passes(finding, name, value) {
  if (name === "folder") return finding.folders.includes(value);
  if (name === "text") return finding.text.includes(value.toLowerCase());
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
  if (value) active.set(name, value);
  else active.delete(name);
  location.replace(`#${active}`);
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
  for (const finding of findings) finding.node.hidden = ![...active].every((filter) => passes(finding, ...filter));
  byId("shown").value = `${findings.filter(({ node }) => !node.hidden).length} of ${findings.length} shown`;
  byId("clear").hidden = active.size === 0;
  byId("facets").replaceChildren(...FACETS.map((name) => facet(active, name)));
  const folders = counts(active, "folder", (finding) => finding.folders).sort((a, b) => a[0].localeCompare(b[0]));
  const options = folders.map(([folder, count]) => new Option(`${folder} (${count})`, folder));
  byId("folder").replaceChildren(new Option("all", ""), ...options);
  byId("folder").value = active.get("folder") ?? "";
  if (focused !== "text") byId("text").value = active.get("text") ?? "";
  if (focused) byId(focused)?.focus();
}

for (const name of ["folder", "text"]) byId(name).oninput = (event) => choose(name, event.target.value);
byId("clear").onclick = () => location.replace("#");
addEventListener("hashchange", show);
show();
