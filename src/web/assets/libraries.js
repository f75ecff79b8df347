import { begin } from "./chat.js";
import { button, byId, element, redraw, request, warn, withCode } from "./common.js";

const MAX_UPLOAD_BYTES = 32 << 20;

const address = (library, file) => `/api/libraries/${encodeURIComponent(library.id)}/${file}`;
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

function icon(library) {
  if (library.has_icon) return element("img", { class: "icon", src: address(library, "icon"), alt: "" });
  return element("span", { class: "icon", "aria-hidden": "true" }, [...library.name][0].toUpperCase());
}

function facts({ model, work, why_not_run }) {
  const line = (text) => element("span", { class: "quiet" }, text);
  return [
    model && line(`${model.module} ${model.release}`),
    model && line(`${counted(model.operators, "operator")}, ${counted(model.failures, "known failure")}`),
    model && why_not_run && line(`Steps are not run, since ${why_not_run}.`),
    work && line(`${work.what}…`),
    work && element("progress", { value: work.share, "aria-label": work.what }),
  ];
}

/** Each of these two returns whether there is more to come. */
export async function showTiles() {
  const libraries = await request("libraries");
  const tile = (it) => element("button", { type: "button", class: "tile", "data-key": it.id, disabled: !it.model, click: () => begin(it.id) }, icon(it), element("b", {}, it.name), facts(it), it.error && element("span", { class: "problem" }, withCode(it.error)));
  redraw(byId("tiles"), libraries, () => libraries.map((it) => element("li", {}, tile(it))));
  return libraries.some((it) => it.work);
}

async function remove(library) {
  if (library.model && !confirm(`Remove ${library.name}? Its reports cannot be opened until it is added again.`)) return;
  await request(`libraries/${encodeURIComponent(library.id)}/remove`, {}).catch((error) => warn(error.message));
  dispatchEvent(new Event("refresh"));
}

export async function showPanel() {
  const [libraries, reports] = await Promise.all([request("libraries"), request("reports")]);
  const library = (it) =>
    element(
      "li",
      {},
      element("b", {}, it.name),
      facts(it),
      it.error && element("span", { class: "problem" }, withCode(`${it.model ? "Its model could not be made anew" : "It was not added"}: ${it.error}.`)),
      it.warnings.map((warning) => element("span", { class: "warning" }, withCode(warning))),
      it.model && element("a", { href: address(it, "execution.json"), download: "execution.json" }, "Download its execution data"),
      it.is_removable && button("Remove", () => remove(it), { "aria-label": `Remove ${it.name}`, "data-key": it.id }),
    );
  const report = (it) =>
    element(
      "li",
      {},
      element("a", { href: `#report/${it.conversation}` }, `${it.number}. ${it.title}`),
      element("span", {}, element("span", { class: "badge" }, it.verdict), it.duplicate_of && ` Likely a duplicate of ${it.duplicate_of}.`),
      element("span", { class: "quiet" }, `${libraries.find((own) => own.id === it.library)?.name ?? it.library}, ${new Date(it.finished).toLocaleString()}`),
    );
  redraw(byId("libraries"), libraries, () => libraries.map(library));
  redraw(byId("reports"), reports, () => (reports.length ? reports.map(report) : [element("li", { class: "quiet" }, "There are none yet.")]));
  return libraries.some((it) => it.work);
}

byId("upload").addEventListener("submit", async (event) => {
  event.preventDefault();
  const form = new FormData(event.target);
  warn(null);
  // A browser reports only a broken connection if the server refuses a body that is still being sent.
  if (form.get("archive").size + form.get("icon").size > MAX_UPLOAD_BYTES - 4096) return warn("An upload has at most 32 MiB; leave some files out.");
  byId("uploading").textContent = "Uploading…";
  try {
    await request("libraries", form);
    event.target.reset();
    dispatchEvent(new Event("refresh"));
  } catch (error) {
    warn(error.message);
  }
  byId("uploading").textContent = "";
});
