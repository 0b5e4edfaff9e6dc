// Presses the control whose aria-keyshortcuts names the key. Keys count only while the focus is in the screen.
"use strict";

on("keydown", "#screen", (screen, event) => {
  if (event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches("input, textarea, select")) {
    // Enter in a note must not press the form's first verdict.
    if (event.key !== "Escape" && !(event.key === "Enter" && event.target.matches("input"))) return;
    event.preventDefault();
    return screen.focus({ preventScroll: true });
  }
  const control = screen.querySelector(`[aria-keyshortcuts="${CSS.escape(event.key.toUpperCase())}"]`);
  if (!control) return;
  event.preventDefault();
  if (control.matches("input")) control.focus();
  else control.click();
});

htmx.onLoad(() => document.querySelector("#screen, [autofocus]")?.focus({ preventScroll: true }));
document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  if (detail.boosted && detail.shouldSwap) history.replaceState(null, "", detail.xhr.responseURL);
});
