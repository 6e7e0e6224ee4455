// Keeps the reader's place in a diff. The page is whole without it.

/** The file at the top of the screen. */
function fileInView() {
  // The last files cannot reach the top, so there the one that was asked for counts.
  const asked = document.querySelector(".file:target");
  const isAtEnd = scrollY + innerHeight >= document.documentElement.scrollHeight - 1;
  if (isAtEnd && asked && asked.getBoundingClientRect().top > 0) return asked;
  const top = document.querySelector(".tabs")?.getBoundingClientRect().bottom ?? 0;
  return [...document.querySelectorAll(".file")].find((file) => file.getBoundingClientRect().bottom > top);
}

function markFileInView() {
  const list = document.getElementById("file-list");
  const link = list?.querySelector(`a[href$="#${fileInView()?.id}"]`);
  if (!list || !(link instanceof HTMLElement)) return;
  list.querySelector("[aria-current]")?.removeAttribute("aria-current");
  link.setAttribute("aria-current", "true");
  // Not scrollIntoView, which may move the page too.
  const top = link.offsetTop - list.scrollTop;
  const isVisible = top >= 0 && top + link.offsetHeight <= list.clientHeight;
  if (!isVisible) list.scrollTop = link.offsetTop - list.clientHeight / 2;
}

/**
 * A file that is folded from its middle would pull the next one up past the top of the screen.
 * @param {MouseEvent} event
 */
function rewindBeforeFolding({ target }) {
  const file = target instanceof Element ? target.closest(".file[open] > summary")?.parentElement : null;
  const top = document.querySelector(".tabs")?.getBoundingClientRect().bottom ?? 0;
  if (file && file.getBoundingClientRect().top < top) file.scrollIntoView();
}

/** @param {MouseEvent} event */
function closeListOnChoice({ target }) {
  const isChoice = target instanceof Element && target.closest("#file-list:popover-open a");
  if (isChoice) document.getElementById("file-list")?.hidePopover();
}

addEventListener("click", rewindBeforeFolding);
addEventListener("click", closeListOnChoice);
addEventListener("scroll", markFileInView);
addEventListener("hashchange", markFileInView);
addEventListener("toggle", markFileInView, { capture: true });
markFileInView();
