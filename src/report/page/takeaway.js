// Makes one patch, or a baseline, of the data of several findings.
const CONTEXT = 3;
const NO_NEWLINE = "\n\\ No newline at end of file\n";

const isSameChange = (a, b) => a.line === b.line && a.count === b.count && a.text === b.text;
const overlap = (a, b) => a.line < b.line + b.count && b.line < a.line + a.count;

// Changes that are near each other share a hunk.
function hunks({ changes, lines }) {
  const runs = [];
  for (const change of changes.sort((a, b) => a.line - b.line || a.count - b.count)) {
    const last = runs.at(-1)?.at(-1);
    if (last && change.line - (last.line + last.count) <= 2 * CONTEXT) runs.at(-1).push(change);
    else runs.push([change]);
  }
  let growth = 0;
  return runs.map((run) => {
    const [start, body] = [Math.max(1, run[0].line - CONTEXT), []];
    let next = start;
    const copy = (mark, end) => {
      for (; next < end && next in lines; next++) body.push(mark + lines[next]);
    };
    for (const { line, count, text } of run) {
      copy(" ", line);
      copy("-", line + count);
      body.push(...(text.match(/[^\n]*\n|[^\n]+/g) ?? []).map((added) => `+${added}`));
    }
    copy(" ", next + CONTEXT);
    const [before, after] = ["+", "-"].map((other) => body.filter((line) => line[0] !== other).length);
    const head = `@@ -${start},${before} +${start + growth},${after} @@\n`;
    growth += after - before;
    return head + body.map((line) => (line.endsWith("\n") ? line : line + NO_NEWLINE)).join("");
  });
}

// A patch is left out if it overlaps an earlier one, or is for another version of the same file.
function jointPatch(patches) {
  const [files, taken] = [new Map(), []];
  for (const patch of patches) {
    const file = files.get(patch.header) ?? { changes: [], lines: {}, version: patch.version };
    const fresh = patch.changes.filter((change) => !file.changes.some((known) => isSameChange(known, change)));
    if (file.version !== patch.version || fresh.some((change) => file.changes.some((known) => overlap(known, change)))) continue;
    file.changes.push(...fresh);
    Object.assign(file.lines, patch.lines);
    files.set(patch.header, file);
    taken.push(patch);
  }
  const label = taken.some(({ byModel }) => byModel) ? "Some of these fixes were written by a model.\n\n" : "";
  return { taken, text: label + [...files].map(([header, file]) => header + hunks(file).join("")).join("") };
}

function jointBaseline(version, entries) {
  const byKey = new Map();
  for (const entry of entries) {
    const key = JSON.stringify({ ...entry, count: 0 });
    if (entry.count > (byKey.get(key)?.count ?? 0)) byKey.set(key, entry);
  }
  const lines = [...byKey.values()].map((entry) => `\n  ${JSON.stringify(entry)}`).sort();
  return `{"version": ${version}, "findings": [${lines.join(",")}\n]}\n`;
}
