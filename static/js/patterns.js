// The form of a pattern study: code search, and the editor for rules.
"use strict";
{
  const BOX = ".code-picker [role=combobox]";
  const listOf = (box) => box.parentElement.querySelector("[role=listbox]");
  const boxOf = (part) => part.closest(".code-picker").querySelector("[role=combobox]");
  const changed = (element) => element.dispatchEvent(new Event("change", { bubbles: true }));
  const CODE = /^([a-z]|\S*\d\S*|generic|brand)$/i;

  function show(box, open) {
    listOf(box).hidden = !open;
    box.ariaExpanded = open;
    if (!open) box.removeAttribute("aria-activedescendant");
  }

  // Gives a fragment of options, the best match first.
  async function search(box, text) {
    const response = await post(box.form, box.form.dataset.codes, { field: box.parentElement.dataset.field, text });
    const options = response.ok && !response.redirected ? await response.text() : "";
    return Object.assign(document.createElement("template"), { innerHTML: options }).content;
  }

  async function suggest(box) {
    const asked = box.value;
    const options = await search(box, asked);
    if (box.value !== asked || document.activeElement !== box) return;
    listOf(box).replaceChildren(options);
    box.removeAttribute("aria-activedescendant");
    show(box, true);
  }

  function add(box, { code, label }) {
    const chips = box.parentElement.querySelector(".chosen-codes");
    if (![...chips.querySelectorAll("input")].some((input) => input.value === code)) {
      const chip = box.parentElement.querySelector("template").content.firstElementChild.cloneNode(true);
      chip.querySelector("input").value = chip.querySelector("b").textContent = code;
      chip.querySelector("span").textContent = label;
      chip.querySelector("button").ariaLabel = `Remove ${code}`;
      chips.append(chip);
    }
  }

  function choose(box, entries, left = "") {
    entries.forEach((entry) => add(box, entry));
    box.value = left;
    show(box, false);
    changed(box);
  }

  const bestMatch = async (box, text) => (await search(box, text)).querySelector("[data-code]")?.dataset;

  // A whole name, or a code, which need not be in these claims.
  async function exactMatch(box, text) {
    const bare = (name) => name.toUpperCase().replaceAll(".", "");
    const best = await bestMatch(box, text);
    if (best && [best.code, best.label].map(bare).includes(bare(text))) return best;
    return CODE.test(text) && { code: text.toUpperCase(), label: "" };
  }

  // The best match of a name, which may hold commas; else a list of exact matches; else nothing.
  async function entriesFor(box, text) {
    const parts = text.split(/[,;]/).map((part) => part.trim()).filter(Boolean);
    const isCodes = parts.length === 1 ? /^(generic|brand)$/i.test(parts[0]) : parts.every((part) => CODE.test(part));
    const best = !isCodes && (await bestMatch(box, parts.join(" ")));
    const entries = best ? [best] : await Promise.all(parts.map((part) => exactMatch(box, part)));
    return entries.every(Boolean) ? entries : [];
  }

  async function accept(box) {
    const marked = !listOf(box).hidden && listOf(box).querySelector("[aria-selected=true]");
    if (marked) return choose(box, [marked.dataset]);
    const typed = box.value;
    const entries = await entriesFor(box, typed);
    if (!entries.length) return suggest(box); // The list says that nothing matches.
    choose(box, entries, box.value.replace(typed, "")); // What was typed meanwhile stays.
  }

  async function move(box, by) {
    if (listOf(box).hidden) await suggest(box);
    const options = [...listOf(box).querySelectorAll("[data-code]")];
    const now = options.findIndex((option) => option.ariaSelected === "true");
    const next = options.at(now < 0 && by < 0 ? -1 : (now + by) % options.length);
    if (!next) return;
    options.forEach((option, place) => Object.assign(option, { ariaSelected: option === next, id: `${box.id}_${place}` }));
    show(box, true);
    box.setAttribute("aria-activedescendant", next.id);
    next.scrollIntoView({ block: "nearest" });
  }

  // Not on focus: removing a code moves the focus here, and the list would open under the pointer.
  for (const type of ["input", "click"]) on(type, BOX, suggest);
  on("focusout", BOX, (box) => show(box, false));
  on("keydown", BOX, (box, event) => {
    const act = { Enter: accept, Escape: () => show(box, false), ArrowDown: () => move(box, 1), ArrowUp: () => move(box, -1) }[event.key];
    if (!act) return;
    event.preventDefault();
    act(box);
  });
  on("mousedown", ".suggestions", (list, event) => event.preventDefault()); // The box keeps the focus.
  on("click", ".suggestions [data-code]", (option) => choose(boxOf(option), [option.dataset]));
  on("click", "[data-remove-code]", (button, { detail: clicks }) => {
    if (clicks > 1) return; // A double click's second half lands on whatever has moved under the pointer.
    const box = boxOf(button);
    button.parentElement.remove();
    box.focus();
    changed(box);
  });

  const editor = document.querySelector("[data-editor]");
  const gutter = editor.parentElement.querySelector("pre");
  function numberLines() {
    gutter.textContent = editor.value.split("\n").map((_, line) => line + 1).join("\n") + "\n\n";
    gutter.scrollTop = editor.scrollTop;
  }
  editor.addEventListener("input", numberLines);
  editor.addEventListener("scroll", numberLines);
  numberLines();

  on("change", "[data-examples]", (menu) => {
    const [example] = menu.selectedOptions;
    if (!example.dataset.rules) return;
    editor.value = `${editor.value.trimEnd()}\n\n% ${example.text}\n${example.dataset.rules}`.trimStart();
    menu.value = "";
    numberLines();
    editor.focus();
  });
  on("click", "[data-line]", ({ dataset }) => {
    const lines = editor.value.split("\n").slice(0, dataset.line);
    const end = lines.join("\n").length;
    editor.focus();
    editor.setSelectionRange(end - lines.at(-1).length, end);
    editor.scrollTop = (dataset.line - 3) * parseFloat(getComputedStyle(editor).lineHeight);
  });
  document.querySelector("#study :is(.errorlist, .problems)")?.scrollIntoView({ block: "center" });
}
