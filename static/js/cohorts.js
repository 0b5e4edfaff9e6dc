"use strict";

// Turns what is in a picker's box into ticked names: the one that it spells, or else all that contain it.
function pick(box) {
  const typed = box.value.trim().toLowerCase();
  if (!typed) return;
  const offered = [...(box.list?.options ?? [])];
  const exact = offered.filter(({ value }) => value === box.value);
  const alike = offered.filter(({ value }) => value.toLowerCase().includes(typed));
  const names = (exact.length ? exact : alike).map(({ value }) => value);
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

// Another attribute has other values.
on("change", "[data-attribute]", (select) => {
  select.closest(".rule").querySelectorAll("input").forEach((input) => (input.disabled = true));
  htmx.trigger("#conditions", "redraw");
});
