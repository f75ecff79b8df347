// The address says what is shown, so a reload and the back button need nothing more.
import { showConversation } from "./chat.js";
import { byId, warn } from "./common.js";
import { showPanel, showTiles } from "./libraries.js";
import { showReport } from "./report.js";

const POLL_MS = 700;
const PAGES = new Map([
  ["", ["start", showTiles]],
  ["chat", ["conversation", showConversation]],
  ["report", ["report", showReport]],
  ["maintainer", ["maintainer", showPanel]],
]);

let timer = null;

async function show(isNew) {
  clearTimeout(timer);
  const hash = location.hash;
  const [name, id = ""] = hash.slice(1).split("/");
  const [page, load] = PAGES.get(name) ?? PAGES.get("");
  let [hasMore, failure] = [false, null];
  try {
    hasMore = await load(encodeURIComponent(id));
  } catch (error) {
    [hasMore, failure] = [!error.status, error];
  }
  if (hash !== location.hash) return;
  if (isNew || failure) warn(failure?.message);
  for (const main of document.querySelectorAll("main")) main.hidden = main.id !== page || (isNew && Boolean(failure));
  if (isNew && !failure) (page === "conversation" ? byId("text") : byId(page).querySelector("h1")).focus();
  if (hasMore) timer = setTimeout(() => show(Boolean(failure)), POLL_MS);
}

addEventListener("hashchange", () => show(true));
addEventListener("refresh", () => show(false));
byId("open-help").addEventListener("click", () => byId("help").showModal());
show(true);
