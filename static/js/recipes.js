// The editor of a recipe. Each change sends the form, and the answer takes the place of its content.
"use strict";

const editor = document.getElementById("recipe");
const isOpen = new Map(); // Whether each <details> is open, once it has been clicked.
let changes = 0;
let changesSent = 0;
let isSent = false;
let focusedId;

const nameOf = (details) => `${details.closest("[aria-label]")?.ariaLabel} ${details.firstElementChild.textContent}`;

on("input", "#recipe", () => changes++);
on("click", "#recipe [data-sets]", ({ dataset, value }) => {
  editor.elements[dataset.sets].value = value;
  changes++;
  htmx.trigger(editor, "try");
});
on("click", "#recipe summary", ({ parentElement: details }) => {
  if (!details.closest(".day")) isOpen.set(nameOf(details), !details.open);
});
// Enter would import.
on("keydown", "#recipe input", (_, event) => event.key === "Enter" && event.preventDefault());

editor.addEventListener("htmx:beforeRequest", ({ target }) => target === editor && (changesSent = changes));
// An answer that lacks what was typed meanwhile would undo it. A newer one is on its way.
editor.addEventListener("htmx:beforeSwap", ({ target, detail }) => {
  if (target === editor && changesSent !== changes) detail.shouldSwap = false;
  focusedId = document.activeElement.id;
});
editor.addEventListener("htmx:afterSwap", ({ target }) => {
  if (target !== editor) return;
  const focused = focusedId && document.getElementById(focusedId);
  for (const details of editor.querySelectorAll("details")) details.open = isOpen.get(nameOf(details)) ?? details.open;
  // htmx cannot give the focus back to a field while that is folded away.
  if (focused && document.activeElement === document.body) focused.focus({ preventScroll: true });
});

// Changes are stored only when a button sends the form, so the browser asks before they are lost.
editor.addEventListener("submit", ({ submitter }) => (isSent = submitter?.value !== "download"));
window.addEventListener("beforeunload", (event) => {
  if (editor.querySelector("[data-unsaved]") && !isSent) event.preventDefault();
});

// A job that ends asks for the page to be reloaded, which would lose the changes.
on("htmx:beforeOnLoad", "[data-counting]", (progress, event) => {
  if (!event.detail.xhr.getResponseHeader("HX-Refresh")) return;
  event.preventDefault();
  progress.remove();
  htmx.trigger(editor, "try");
});
