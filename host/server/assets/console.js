// Keeps live pages fresh, and adds shortcuts. Every page works without it.

const REFRESH_MS = 1500;
const LIVE = "[data-live]";

/**
 * The markup that the host last sent for each live region, by id.
 * @type {Map<string, string>}
 */
const sent = new Map();

/**
 * Whether replacing a region would lose what the user is typing, selecting or pressing.
 * @param {Element} region
 */
function isInUse(region) {
  const selection = getSelection();
  const areas = [...region.querySelectorAll("textarea")];
  return (
    region.querySelector("textarea:focus, :is(a, button):active") !== null ||
    areas.some((area) => area.value !== area.defaultValue) ||
    (selection?.type === "Range" && selection.containsNode(region, true))
  );
}

/**
 * Replaces a region, and carries the focus, the scrolling and the open folds over.
 * @param {Element} region
 * @param {Element} fresh
 */
function replace(region, fresh) {
  const stateful = "a, button, summary, details, pre, .drawing";
  const before = [...region.querySelectorAll(stateful)].map((element) => ({
    tag: element.tagName,
    address: element.getAttribute("href"),
    isFocused: element === document.activeElement,
    isOpen: element.hasAttribute("open"),
    scroll: { left: element.scrollLeft, top: element.scrollTop },
  }));
  region.replaceWith(fresh);
  const after = [...fresh.querySelectorAll(stateful)];
  before.forEach((old, index) => {
    const element = old.address ? old.isFocused && findLink(after, old.address) : after[index];
    if (element instanceof HTMLElement && element.tagName === old.tag) {
      element.toggleAttribute("open", old.isOpen);
      element.scrollTo(old.scroll);
      if (old.isFocused) element.focus({ preventScroll: true });
    }
  });
}

/**
 * @param {Element[]} elements
 * @param {string} address
 */
function findLink(elements, address) {
  return elements.find((element) => element.getAttribute("href") === address);
}

/** Fetches this page again, and says whether the host gave it. */
async function refresh() {
  const response = await fetch(location.href);
  if (response.status === 401) location.reload();
  if (!response.ok) return false;
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  for (const region of document.querySelectorAll(LIVE)) {
    const fresh = page.getElementById(region.id);
    if (fresh && fresh.outerHTML !== sent.get(region.id) && !isInUse(region)) {
      sent.set(region.id, fresh.outerHTML);
      replace(region, fresh);
    }
  }
  return true;
}

async function stayLive() {
  for (const region of document.querySelectorAll(LIVE)) sent.set(region.id, region.outerHTML);
  while (document.querySelector(LIVE)) {
    await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
    if (document.hidden) continue;
    const isFresh = await refresh().catch(() => false);
    document.getElementById("offline")?.toggleAttribute("hidden", isFresh);
  }
}

// The arrow keys step through time, and the slider goes where it is let go.
addEventListener("keydown", (event) => {
  const isPlain = !(event.altKey || event.ctrlKey || event.metaKey || event.shiftKey);
  if (isPlain && !document.activeElement?.matches("input, textarea, select, pre")) {
    const link = document.querySelector(`a[aria-keyshortcuts="${CSS.escape(event.key)}"]`);
    if (link instanceof HTMLAnchorElement) link.click();
  }
});
addEventListener("change", ({ target }) => {
  if (target instanceof HTMLInputElement && target.type === "range") target.form?.requestSubmit();
});

// A double click must not spend a sign-in link, or answer a question, and then be refused.
let lastSent = -Infinity;
addEventListener("submit", (event) => {
  if (event.timeStamp - lastSent < 1000) event.preventDefault();
  else lastSent = event.timeStamp;
});

// A form's key makes a repeat of it act once. One that comes back from the browser's cache is
// sent again on purpose.
addEventListener("pageshow", ({ persisted }) => {
  if (persisted) document.querySelector("form [name=key]")?.remove();
});

void stayLive();
