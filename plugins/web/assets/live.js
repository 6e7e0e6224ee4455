// Keeps the page up to date, and shows times in the reader's zone. The page is whole without it.

const PAUSE_WHILE_ACTIVE = 1500;
const PAUSE_AT_REST = 5000;
const LONGEST_REQUEST = 60000;
/** These follow the reader, so a newer page has no say in them. */
const READER_ATTRIBUTES = ["open", "aria-current"];

/** @param {Document} page */
function localiseTimes(page) {
  const format = new Intl.DateTimeFormat(undefined, {
    month: "short",
    day: "numeric",
    hour: "numeric",
    minute: "2-digit",
  });
  for (const time of page.querySelectorAll("time")) {
    time.textContent = format.format(new Date(time.dateTime));
  }
}

/**
 * Makes one node like another with few changes, so that scrolling, selections and what is folded stay.
 * @param {ChildNode} old
 * @param {ChildNode} fresh
 */
function morph(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (!(old instanceof Element && fresh instanceof Element && old.tagName === fresh.tagName)) {
    old.replaceWith(fresh);
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (READER_ATTRIBUTES.includes(name) || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  const [olds, freshes] = [[...old.childNodes], [...fresh.childNodes]];
  for (const [index, child] of freshes.entries()) {
    const counterpart = olds[index];
    if (counterpart) morph(counterpart, child);
    else old.append(child);
  }
  for (const extra of olds.slice(freshes.length)) extra.remove();
}

/**
 * Asks for a newer page once.
 * @param {HTMLElement} page
 * @returns {Promise<"current" | "changed" | "ended" | "offline">}
 */
async function refresh(page) {
  const url = new URL(location.href);
  url.searchParams.set("since", page.dataset.revision ?? "");
  // A running job's transcript opens on its last page, which must not turn under the reader.
  const shown = page.querySelector("[data-page]")?.getAttribute("data-page");
  if (shown) url.searchParams.set("page", shown);
  const response = await fetch(url, { signal: AbortSignal.timeout(LONGEST_REQUEST) });
  if (response.status === 204) return "current";
  const parsed = new DOMParser().parseFromString(await response.text(), "text/html");
  const fresh = parsed.getElementById("page");
  // A tunnel that is down may answer 404 too, but not with the bot's own notice.
  if (!fresh) return response.status < 500 && parsed.querySelector("main.notice") ? "ended" : "offline";
  // Someone who has read half of one diff must not go on in another unawares.
  if (page.dataset.pinned && page.dataset.pinned !== fresh.dataset.pinned) return "changed";
  localiseTimes(parsed);
  morph(page, fresh);
  return "current";
}

/**
 * Waits, but no longer than until the reader comes back to the page.
 * @param {number} milliseconds
 * @returns {Promise<unknown>}
 */
function pause(milliseconds) {
  return new Promise((resolve) => {
    setTimeout(resolve, milliseconds);
    document.onvisibilitychange = resolve;
  });
}

/** @param {HTMLElement} page */
async function follow(page) {
  for (;;) {
    await pause(page.dataset.active === "true" ? PAUSE_WHILE_ACTIVE : PAUSE_AT_REST);
    if (document.hidden) continue;
    const state = await refresh(page).catch(() => "offline");
    for (const toast of document.querySelectorAll(".toasts > *")) {
      toast.toggleAttribute("hidden", toast.id !== state);
    }
    if (state === "changed" || state === "ended") return;
  }
}

localiseTimes(document);
const page = document.getElementById("page");
if (page) void follow(page);
