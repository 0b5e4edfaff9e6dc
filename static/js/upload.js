// The pages of an upload: the limit on its size, and the choice of columns.
"use strict";

on("change", "input[type=file]", (input) => {
  const tooLarge = [...input.files].reduce((sum, { size }) => sum + size, 0) > Number(input.dataset.maxBytes);
  input.setCustomValidity(tooLarge ? input.dataset.tooLarge : "");
  input.reportValidity();
});

// The page reloads when the whole file has been checked, which would undo what has been changed meanwhile.
on("input", "main form :is(input, select)", () => document.querySelector("[data-until-changed]")?.remove());

// Shows, in the file's first rows, what each column will be read as.
function markColumns() {
  const roles = new Map();
  for (const field of document.querySelectorAll("[data-column-role]")) {
    if (field.type !== "checkbox" || field.checked) roles.set(field.value, field.dataset.columnRole);
  }
  document.querySelectorAll("[data-column]").forEach((header, index) => {
    const role = roles.get(header.dataset.column);
    header.querySelector(".role").textContent = role ?? "";
    for (const row of header.closest("table").rows) row.cells[index + 1].classList.toggle("chosen", Boolean(role));
  });
}
on("change", "[data-column-role]", markColumns);
markColumns();
