"use strict";

// The name in a box's list that its text spells, or else all that contain it.
function meant(box) {
  const typed = box.value.trim().toLowerCase();
  const offered = [...(box.list?.options ?? [])].map(({ value }) => value);
  if (offered.includes(box.value)) return [box.value];
  return offered.filter((name) => name.toLowerCase().includes(typed));
}

function complete(box) {
  const names = meant(box);
  if (!box.value.trim() || names.length !== 1) return;
  box.value = names[0];
  box.dispatchEvent(new Event("input", { bubbles: true }));
}

// Turns what is in a picker's box into ticked names.
function pick(box) {
  if (!box.value.trim()) return;
  const names = meant(box);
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

for (const [selector, take] of [["[data-picker] [list]", pick], ["[data-completes]", complete]]) {
  on("change", selector, take);
  on("keydown", selector, (box, event) => {
    if (event.key !== "Enter") return;
    event.preventDefault();
    take(box);
  });
}

// Another attribute has other values.
on("change", "[data-attribute]", (select) => {
  select.closest(".rule").querySelectorAll("input").forEach((input) => (input.disabled = true));
  htmx.trigger("#conditions", "redraw");
});
