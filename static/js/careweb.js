// What the other scripts share, and small behaviours that a data attribute switches on. The content policy allows no inline script.
"use strict";

function on(type, selector, handle) {
  document.addEventListener(type, (event) => {
    const element = event.target.closest?.(selector);
    if (element) handle(element, event);
  });
}

// Tells whatever follows a form, such as a list or a count, of a change that the user did not type.
function announce(element) {
  for (const type of ["input", "change"]) element.dispatchEvent(new Event(type, { bubbles: true }));
}

// Posts fields with a form's CSRF token.
function post(form, url, fields, options = {}) {
  const body = new URLSearchParams(fields);
  body.set("csrfmiddlewaretoken", form.elements.csrfmiddlewaretoken.value);
  return fetch(url, { method: "POST", body, ...options });
}

const parsePage = (text) => new DOMParser().parseFromString(text, "text/html");

// Shows or hides the notice that a request has failed.
function showTrouble(isShown) {
  document.getElementById("trouble").hidden = !isShown;
}

on("submit", "form", (form, event) => {
  const question = event.submitter?.dataset.confirm ?? form.dataset.confirm;
  if (question && !confirm(question)) return event.preventDefault();
  if (!form.dataset.busy) return;
  if (form.ariaBusy === "true") return event.preventDefault();
  form.ariaBusy = "true";
  if (event.submitter) event.submitter.textContent = form.dataset.busy;
});

// A page that the browser kept for Back would still be busy, and may outlive its session.
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());

on("click", "[data-copy]", async (button) => {
  const field = document.getElementById(button.dataset.copy);
  field.select();
  await navigator.clipboard.writeText(field.value);
  button.textContent = "Copied";
});

// What is ticked stays in sight.
on("input", "[data-narrows]", (box) => {
  const typed = box.value.trim().toLowerCase();
  for (const label of box.nextElementSibling.querySelectorAll("label")) {
    label.parentElement.hidden = !label.control.checked && !label.textContent.toLowerCase().includes(typed);
  }
});
on("keydown", "[data-narrows]", (_, event) => event.key === "Enter" && event.preventDefault());

for (const type of ["click", "keydown"]) {
  document.addEventListener(type, ({ target, key }) => {
    const menu = document.querySelector(".menu[open]");
    if (menu && (key ? key === "Escape" : !menu.contains(target))) menu.open = false;
  });
}

// Sends a list's filters to its export. Unlike a submit button, this goes past htmx, which cannot download.
on("click", "[data-post-to]", ({ form, dataset }) => {
  const usual = form.action;
  form.action = dataset.postTo;
  form.submit();
  form.action = usual;
});

function showRelevantFields(form) {
  for (const field of form.querySelectorAll("[data-shown-when]")) {
    const [name, values] = JSON.parse(field.dataset.shownWhen);
    const chosen = new FormData(form).getAll(name);
    const dependsOnHidden = form.querySelector(`[data-shown-when][hidden] [name="${name}"]`);
    field.hidden = Boolean(dependsOnHidden) || !values.some((value) => chosen.includes(value));
    // The browser does not check a read-only input. Unlike a disabled one it is sent, and so keeps its value.
    for (const input of field.querySelectorAll("input")) input.readOnly = field.hidden;
  }
}
on("change", "form", showRelevantFields);

// The browser cannot point at an error that is folded away, and would silently not send the form.
document.addEventListener(
  "invalid",
  ({ target }) => {
    for (let part = target; (part = part.parentElement.closest("details")); ) part.open = true;
  },
  { capture: true },
);

// After Back the browser refills a form, but tells nothing that follows the form, such as a list or a count.
addEventListener("pageshow", () => setTimeout(() => document.querySelectorAll("form:not([inert])").forEach(announceIfRefilled)));

function announceIfRefilled(form) {
  const asServed = form.cloneNode(true);
  asServed.reset();
  const [served, now] = [asServed, form].map((each) => `${new URLSearchParams(new FormData(each))}`);
  if (served !== now) announce(form);
}

// Back returns to the same page of a list. What was typed may be an identifier, so it stays out of the address.
on("htmx:beforeRequest", "form[data-filters]", (form, event) => {
  if (event.target !== form) return;
  const query = new URLSearchParams(location.search);
  for (const { name } of form.elements) query.delete(name);
  let isSearch = false;
  for (const [name, value] of event.detail.requestConfig.formData) {
    const isCriterion = name.startsWith("criteria");
    const typed = isCriterion || ["text", "search", "hidden"].includes(form.elements[name]?.type);
    if (value && !typed && !form.elements[name]?.matches?.("[data-private]")) query.append(name, value);
    if (value && (isCriterion || form.elements[name]?.type === "search")) isSearch = true;
  }
  if (isSearch) query.delete("page"); // It counts pages of the search, which the address does not hold.
  history.replaceState(history.state, "", location.pathname + (query.size ? `?${query}` : ""));
});

document.addEventListener("htmx:beforeSwap", (event) => {
  const signedOut = new URL(event.detail.xhr.responseURL).pathname === document.body.dataset.signIn;
  if (!signedOut) return;
  event.preventDefault();
  location.reload();
});

document.addEventListener("htmx:afterRequest", (event) => {
  const { xhr, failed } = event.detail;
  if (xhr.status) showTrouble(failed);
});
document.addEventListener("htmx:sendError", () => showTrouble(true));

htmx.onLoad((root) => {
  // Such a form shows what the address asked for. After Back the browser would put the next choice in it.
  for (const form of document.querySelectorAll("form:not([method=post])")) form.setAttribute("autocomplete", "off");
  document.querySelectorAll("form").forEach(showRelevantFields);
  for (const select of root.querySelectorAll("[data-local-timezone]")) {
    const local = Intl.DateTimeFormat().resolvedOptions().timeZone;
    if ([...select.options].some((option) => option.value === local)) select.value = local;
  }
});
