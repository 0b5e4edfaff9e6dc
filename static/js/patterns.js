// The form of a pattern study: code search, and the editor for rules. `on` comes from careweb.js.
"use strict";
{
  const BOX = ".code-picker [role=combobox]";
  const listOf = (box) => box.parentElement.querySelector("[role=listbox]");
  const changed = (element) => element.dispatchEvent(new Event("change", { bubbles: true }));
  const searches = new WeakMap();

  function show(box, open) {
    listOf(box).hidden = !open;
    box.ariaExpanded = open;
    if (!open) box.removeAttribute("aria-activedescendant");
  }

  async function suggest(box) {
    const body = new URLSearchParams({ field: box.parentElement.dataset.field, text: box.value });
    body.set("csrfmiddlewaretoken", box.form.elements.csrfmiddlewaretoken.value);
    const asked = box.value;
    const response = await fetch(box.form.dataset.codes, { method: "POST", body });
    const options = await response.text();
    if (!response.ok || response.redirected || box.value !== asked || document.activeElement !== box) return;
    listOf(box).innerHTML = options;
    box.removeAttribute("aria-activedescendant");
    show(box, true);
  }

  function add(box, code, label = "") {
    const chips = box.parentElement.querySelector(".chosen-codes");
    if (![...chips.querySelectorAll("input")].some((input) => input.value === code)) {
      const chip = box.parentElement.querySelector("template").content.firstElementChild.cloneNode(true);
      chip.querySelector("input").value = chip.querySelector("b").textContent = code;
      chip.querySelector("span").textContent = label;
      chip.querySelector("button").ariaLabel = `Remove ${code}`;
      chips.append(chip);
    }
    box.value = "";
    show(box, false);
    changed(box);
  }

  // The marked suggestion; else a list as typed; else the best match.
  async function accept(box) {
    const typed = box.value.split(/[,;]/).map((code) => code.trim().toUpperCase()).filter(Boolean);
    let option = !listOf(box).hidden && listOf(box).querySelector("[aria-selected=true]");
    if (!option && typed.length === 1 && !["GENERIC", "BRAND"].includes(typed[0])) {
      await searches.get(box);
      option = listOf(box).querySelector("[data-code]");
    }
    if (option) add(box, option.dataset.code, option.dataset.label);
    else typed.forEach((code) => add(box, code));
  }

  function move(box, by) {
    const options = [...listOf(box).querySelectorAll("[data-code]")];
    const now = options.findIndex((option) => option.ariaSelected === "true");
    const next = options.at(now < 0 && by < 0 ? -1 : (now + by) % options.length);
    if (!next) return;
    options.forEach((option, place) => Object.assign(option, { ariaSelected: option === next, id: `${box.id}_${place}` }));
    show(box, true);
    box.setAttribute("aria-activedescendant", next.id);
    next.scrollIntoView({ block: "nearest" });
  }

  for (const type of ["input", "click", "focusin"]) on(type, BOX, (box) => searches.set(box, suggest(box)));
  on("focusout", BOX, (box) => show(box, false));
  on("keydown", BOX, (box, event) => {
    const act = { Enter: accept, Escape: () => show(box, false), ArrowDown: () => move(box, 1), ArrowUp: () => move(box, -1) }[event.key];
    if (!act) return;
    event.preventDefault();
    act(box);
  });
  on("mousedown", ".suggestions", (list, event) => event.preventDefault()); // The box keeps the focus.
  on("click", ".suggestions [data-code]", (option) =>
    add(option.closest(".code-picker").querySelector("[role=combobox]"), option.dataset.code, option.dataset.label),
  );
  on("click", "[data-remove-code]", (button) => {
    const box = button.closest(".code-picker").querySelector("[role=combobox]");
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
