// The criteria field, and the boxes that pick names from a list.
"use strict";

// The name in a box's list that its text spells, or else all that have it at the start of a word.
function matchingNames(box) {
  const typed = box.value.trim().toLowerCase();
  const offered = [...(box.list?.options ?? [])].map(({ value }) => value);
  if (offered.includes(box.value)) return [box.value];
  return offered.filter((name) => startsWord(name, typed));
}

// A word starts after a space or a sign, or at a capital that follows a small letter, as in "LacticAcid".
function startsWord(name, typed) {
  const starts = name.matchAll(/(?<![\p{L}\p{M}\p{N}]).|(?<=\p{Ll})\p{Lu}/gu);
  return [...starts].some(({ index }) => name.slice(index).toLowerCase().startsWith(typed));
}

// Turns what is in a picker's box into ticked names.
function pick(box) {
  if (!box.value.trim()) return;
  const names = matchingNames(box);
  const picker = box.closest("[data-picker]");
  for (const name of names.length ? names : [box.value.trim()]) {
    const present = [...picker.querySelectorAll(".chip input")].find(({ value }) => value === name);
    (present ?? addChip(box, picker.dataset.picker, name)).checked = true;
  }
  box.value = "";
  picker.dispatchEvent(new Event("input", { bubbles: true }));
}

function addChip(box, field, name) {
  const tick = Object.assign(document.createElement("input"), { type: "checkbox", name: field, value: name });
  const chip = Object.assign(document.createElement("label"), { className: "chip" });
  chip.append(tick, name);
  box.before(chip);
  return tick;
}

on("change", "[data-picker] [list]", pick);
on("keydown", "[data-picker] [list]", (box, event) => {
  if (event.key !== "Enter") return;
  event.preventDefault();
  pick(box);
});

on("htmx:afterSettle", ".criteria-list > .stack", (rows, event) => {
  if (event.target !== rows) return;
  const row = rows.lastElementChild;
  row.querySelector(".criterion-fields :is(input, select), .criteria-menu button")?.focus();
  announce(rows);
});

on("click", "[data-remove-criterion]", (button) => {
  const list = button.closest(".criteria-list");
  button.closest("[data-criterion]").remove();
  list.querySelector(":scope > .criteria-menu > summary").focus();
  announce(list);
});

// Suggests the values of the attribute, or of the activities, that are chosen beside the box.
on("focusin", "[data-suggests]", async (box) => {
  const url = new URL(box.closest("[data-suggestions]").dataset.suggestions, location);
  const data = new FormData(box.form);
  const prefix = box.closest("[data-picker]").dataset.picker.replace(/-\w+$/, "");
  url.searchParams.set("among", box.dataset.suggests);
  url.searchParams.set("name", data.get(`${prefix}-name`) ?? "");
  const activities = data.getAll(`${prefix.replace(/-(result|attribute)$/, "")}-activities`);
  for (const activity of activities.slice(0, 20)) url.searchParams.append("activities", activity);
  const response = await fetch(url);
  if (!response.ok || response.redirected) return;
  const { values } = await response.json();
  const id = box.getAttribute("list");
  const list = box.list ?? box.parentElement.appendChild(Object.assign(document.createElement("datalist"), { id }));
  list.replaceChildren(...values.map((value) => Object.assign(document.createElement("option"), { value })));
});

// Back and reload ask the same question again. Its values may identify a patient, so they stay out of the
// address. They are kept with the page's history entry, and are used only during the same sign-in.
{
  const QUESTIONS = "form[data-filters], form[data-query]";
  const signIn = document.querySelector("script[data-session]")?.dataset.signIn;

  function remember(fields) {
    const hasCriteria = fields.some(([name, value]) => name === "criteria" && value);
    history.replaceState(hasCriteria ? { signIn, fields } : null, "");
  }

  document.addEventListener("htmx:afterSettle", ({ detail: { requestConfig: request } }) => {
    if (request?.elt.matches(QUESTIONS)) remember([...request.formData].filter(([name]) => name !== "csrfmiddlewaretoken"));
  });

  // The server draws the criteria's rows, so the form is replaced along with its answer.
  async function askAgain(form, fields) {
    const selector = form.getAttribute("hx-select");
    const part = form.closest(selector) ?? form;
    form.inert = true;
    part.style.visibility = "hidden"; // It shows the answer without the criteria.
    try {
      const response = await post(form, form.getAttribute("hx-post"), fields);
      const page = parsePage(await response.text());
      const answer = page.querySelector(part === form ? QUESTIONS : selector);
      answer.querySelectorAll("script[src]").forEach((script) => script.remove()); // They have run.
      // A list redraws only its rows, which give the refusal too. An error beside a box would outlast its cause.
      if (!form.closest(selector)) answer.querySelectorAll(".errorlist, .criteria .notice.error").forEach((error) => error.remove());
      htmx.swap(part, answer.outerHTML, { swapStyle: "outerHTML" }, { afterSettleCallback: () => remember(fields) });
    } catch {
      form.inert = false;
      part.style.visibility = "";
      showTrouble(true);
    }
  }

  const form = document.querySelector(QUESTIONS);
  const kept = history.state;
  if (form && kept?.fields) {
    // A link to the same address starts afresh.
    const isReturn = performance.getEntriesByType("navigation")[0].type !== "navigate";
    if (isReturn && kept.signIn === signIn) askAgain(form, kept.fields);
    else remember([]);
  }
}
