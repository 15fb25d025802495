// Keys, following a running session, and finding the login from a plain address.
// Every page can be read without this file.

const POLL_MS = 1000;
const SCROLLING = "#brief pre, .log";
const $ = (selector, root = document) => root.querySelector(selector);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const sources = new WeakMap(); // each node's markup as it was sent, before anyone unfolded it
const scroller = $("#scroller");

const inView = (node) =>
  node.getBoundingClientRect().bottom > (scroller?.getBoundingClientRect().top ?? 0);

function step(by) {
  const stops = all(".entry, [data-step]");
  const current = stops.findIndex((stop) => stop.contains(document.activeElement));
  const next = current < 0 ? stops.find(inView) : stops[current + by];
  next?.focus();
}

const KEYS = {
  "/": () => $("input[type=search]")?.select(),
  j: () => step(1),
  k: () => step(-1),
  o: () => {
    const folds = document.activeElement.closest(".entry")?.querySelectorAll("details");
    folds?.forEach((fold) => fold.toggleAttribute("open"));
  },
};

addEventListener("keydown", (event) => {
  if (event.target.matches("input, select")) {
    if (event.key === "Escape") event.target.blur();
  } else if (Object.hasOwn(KEYS, event.key) && !(event.ctrlKey || event.metaKey || event.altKey)) {
    event.preventDefault();
    KEYS[event.key]();
  }
});

/** The page at a URL, or null if it has not changed. */
async function load(url) {
  const response = await fetch(url);
  if (!response.ok) throw new Error(response.statusText);
  if (response.status === 204) return null;
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

/** Give a region the children of `fresh`. Unchanged ones stay, with their focus and selection. */
function update(region, fresh) {
  const old = [...region.children];
  const scrolled = all(SCROLLING, region).map((node) => node.scrollTop);
  const wanted = [...fresh.children].map((node) => {
    const source = node.outerHTML;
    const same = old.findIndex((child) => sources.get(child) === source);
    if (same >= 0) return old.splice(same, 1)[0];
    sources.set(node, source);
    const earlier = old.find((child) => child.id && child.id === node.id);
    const folds = earlier ? all("details", earlier) : [];
    all("details", node).forEach((fold, index) => (fold.open = folds[index]?.open ?? fold.open));
    return node;
  });
  const focused = old.find((child) => child.contains(document.activeElement));
  old.forEach((child) => child.remove());
  wanted.forEach((node, index) => {
    if (region.children[index] !== node) region.insertBefore(node, region.children[index] ?? null);
  });
  all(SCROLLING, region).forEach((node, index) => (node.scrollTop = scrolled[index] ?? 0));
  region.toggleAttribute("data-last", fresh.hasAttribute("data-last"));
  document.getElementById(focused?.id)?.focus({ preventScroll: true });
}

const atEnd = () =>
  $("#conversation[data-last]") &&
  scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 40;

async function refresh(main) {
  const query = new URLSearchParams({ seen: main.dataset.version });
  if (!atEnd()) {
    query.set("at", main.dataset.focus);
    query.set("around", all(".entry").find(inView)?.id.slice(1) ?? 0);
  }
  const page = await load(`${location.pathname}?${query}`);
  if (!page) return false;
  const following = atEnd();
  for (const region of all("[data-live]")) update(region, page.getElementById(region.id));
  if (following) scroller.scrollTop = scroller.scrollHeight;
  main.dataset.version = $("main", page).dataset.version;
  return true;
}

async function follow(main) {
  for (const node of all("[data-live] > *")) sources.set(node, node.outerHTML);
  if (!location.search && !location.hash) scroller.scrollTop = scroller.scrollHeight;
  const memory = $("#memory");
  for (let stale = true; ; await new Promise((wake) => setTimeout(wake, POLL_MS))) {
    if (document.hidden) continue;
    let state = "Following";
    try {
      stale = (await refresh(main)) || stale;
      if (stale) update(memory, $("#memory", await load(memory.dataset.source)));
      stale = false;
    } catch {
      state = "Offline";
    }
    if ($("#live").textContent !== state) $("#live").textContent = $("#live").className = state;
  }
}

/** The login holds under one secret path. Unlike a cookie, local storage is this port's alone. */
function findLogin() {
  const { base } = document.body.dataset;
  if (base) return localStorage.setItem("base", base);
  const known = localStorage.getItem("base");
  if (known && $("[data-status='401']") && !location.pathname.startsWith(known)) {
    const path = location.pathname.replace(/^\/-\/[^/]*/, ""); // that of an earlier run
    location.replace(known + path + location.search + location.hash);
  }
}

if (scroller) follow($("main"));
findLogin();
