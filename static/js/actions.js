// Asks before a page is left with text that has not been sent.
"use strict";

{
  let isSent = false;
  addEventListener("submit", (event) => (isSent = event.target.matches("[data-keeps-text]") && !event.defaultPrevented));
  addEventListener("beforeunload", (event) => {
    const boxes = [...document.querySelectorAll("[data-keeps-text] :is(textarea, [type=text])")];
    // A form that was refused holds its unsaved text as the default.
    const isUnsaved = (box) => box.value !== (box.form.dataset.keepsText === "refused" ? "" : box.defaultValue);
    if (!isSent && boxes.some(isUnsaved)) event.preventDefault();
    isSent = false;
  });
}
