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

  const LISTS = ".scroll:is(.tall, .short), .many > div:not(.help), .members, .changes";
  const PANELS = ".beside, #panel, .one-case > .scroll, .cohort #count";
  const ROWS = "tr, li, dt, dd, p, h2, h3, label, summary, button";

  // A list or a side panel that scrolls within the page ends above the row that its edge would cut.
  function endAtWholeRow(box) {
    box.style.maxHeight = "";
    if (box.scrollHeight <= box.clientHeight) return;
    const origin = box.getBoundingClientRect().top + box.clientTop - box.scrollTop;
    let height = box.clientHeight;
    for (const row of box.querySelectorAll(ROWS)) {
      const { top, bottom } = row.getBoundingClientRect();
      if (top - origin > box.clientHeight) break;
      const isCut = bottom - origin > box.clientHeight + 1 && row.checkVisibility();
      if (isCut && top - origin > box.clientHeight / 2) height = Math.min(height, top - origin);
    }
    if (height < box.clientHeight) box.style.maxHeight = `${height + box.offsetHeight - box.clientHeight}px`;
  }
  const fitPanels = () => document.querySelectorAll(PANELS).forEach(endAtWholeRow);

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
    for (const list of root.querySelectorAll(LISTS)) observer.observe(list);
  });
  // A panel's content changes while its width stays.
  for (const type of ["load", "resize"]) addEventListener(type, fitPanels);
  for (const type of ["htmx:afterSettle", "toggle"]) addEventListener(type, fitPanels, { capture: true });
}
