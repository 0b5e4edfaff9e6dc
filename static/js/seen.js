// Ignores clicks on a case's controls until the case has been on the screen long enough to be seen.
// Otherwise the second half of a double click lands on the next patient's button, which is in the same place.
// It is loaded without `defer`, since a page can be clicked before deferred scripts have run.
"use strict";
{
  const UNSEEN_MS = 500; // The usual limit of a double click.
  const CONTROLS = "#content :is(form[method=post]:not(.find) button, a[aria-keyshortcuts])";

  let seenAt = Infinity;
  let boardShown;
  let timer;

  // By the event's own time, since a busy browser delivers it late.
  window.wasSeenBy = ({ timeStamp }) => timeStamp >= seenAt;

  function markControls(isUnseen) {
    for (const control of document.querySelectorAll(CONTROLS)) control.ariaDisabled = isUnseen ? "true" : null;
  }

  function show() {
    seenAt = performance.now() + UNSEEN_MS;
    markControls(true);
    clearTimeout(timer);
    timer = setTimeout(markControls, UNSEEN_MS + 1, false);
  }

  // The ward board refreshes itself, which matters only if its buttons have moved or stand for other alerts.
  function hasBoardChanged() {
    const before = boardShown;
    const describe = (form) => [form.action, form.elements.newest.value, Math.round(form.getBoundingClientRect().top + scrollY)];
    boardShown = [...document.querySelectorAll("#board form")].map(describe).join();
    return boardShown !== before;
  }

  document.addEventListener("DOMContentLoaded", () => {
    hasBoardChanged();
    show();
  });
  document.addEventListener("htmx:afterSwap", ({ target }) => {
    if (!target.matches("#content, #board")) return;
    if (hasBoardChanged() || target.id === "content") show();
  });

  addEventListener("click", (event) => {
    const control = event.isTrusted && event.target.closest(CONTROLS); // keys.js checks the keys that it presses for.
    if (!control || (wasSeenBy(event) && !control.closest('#screen[aria-busy="true"]'))) return;
    event.preventDefault();
    event.stopPropagation();
  }, { capture: true });
}
