// Two rules of layout that CSS cannot state.
"use strict";
{
  // Durations and dates stay on one line. The server writes ordinary spaces, since its sentences also go to files and the API.
  const QUANTITY = /\b\d+ (?:d|h|min|s)\b(?: \d+ (?:h|min)\b)?|\b\d\d? [A-Z][a-z]{2} \d{4}\b/g;

  function keepQuantitiesTogether(root) {
    const texts = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
    for (let text; (text = texts.nextNode()); ) {
      const joined = text.data.replace(QUANTITY, (found) => found.replaceAll(" ", "\u00a0"));
      if (joined !== text.data && !text.parentElement.closest("pre, code, textarea, select, svg, script")) text.data = joined;
    }
  }

  // A list that scrolls within the page ends at the end of a row.
  function endAtWholeRow(list) {
    list.style.maxHeight = "";
    if (list.scrollHeight <= list.clientHeight) return;
    const top = list.getBoundingClientRect().top + list.clientTop - list.scrollTop;
    let height = 0;
    for (const row of list.querySelectorAll("tbody tr, li, label")) {
      const end = row.getBoundingClientRect().bottom - top;
      if (end > list.clientHeight) break;
      height = Math.max(height, end);
    }
    if (height > list.clientHeight / 2) list.style.maxHeight = `${height + list.offsetHeight - list.clientHeight}px`;
  }

  // A list gets its width when it is first shown. The change waits a frame, since an observer may not resize its target.
  const widths = new WeakMap();
  const observer = new ResizeObserver((entries) => {
    for (const { target } of entries) {
      if (widths.get(target) !== target.offsetWidth) requestAnimationFrame(() => endAtWholeRow(target));
      widths.set(target, target.offsetWidth);
    }
  });

  htmx.onLoad((root) => {
    keepQuantitiesTogether(root);
    for (const list of root.querySelectorAll(".scroll:is(.tall, .short), .many > div:not(.help), .members, .changes")) observer.observe(list);
  });
}
