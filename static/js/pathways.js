// Pans and zooms a pathway's picture, and loads a panel for the part that is clicked.
"use strict";
{
  const SMALLEST_LEGIBLE = 0.66;

  function setUp(canvas) {
    const viewport = canvas.querySelector(".viewport");
    const svg = viewport.querySelector("svg");
    const { width, height } = svg.viewBox.baseVal;
    let scale = 1;
    let dragged = false;

    // The point under (x, y) of the viewport stays where it is.
    function zoomTo(wanted, x = viewport.clientWidth / 2, y = viewport.clientHeight / 2) {
      const ratio = Math.min(3, Math.max(0.1, wanted)) / scale;
      const [left, top] = [(viewport.scrollLeft + x) * ratio - x, (viewport.scrollTop + y) * ratio - y];
      scale *= ratio;
      Object.assign(svg.style, { width: `${width * scale}px`, height: `${height * scale}px` });
      viewport.scrollTo(left, top);
    }
    const across = () => (viewport.offsetWidth - 18) / width;
    const whole = () => Math.min(1, across(), (innerHeight - 40) / height);

    // A map that is too wide takes the room of the cards beside it, and they go below.
    canvas.closest("[data-may-widen]")?.classList.toggle("widened", across() < SMALLEST_LEGIBLE);

    // The page scrolls down a tall picture. Only zooming in needs the viewport's own scrolling.
    zoomTo(Math.max(SMALLEST_LEGIBLE, Math.min(0.92, across())), 0, 0);
    viewport.style.maxHeight = `${Math.max(420, height * scale + 20)}px`;
    const start = svg.querySelector('[data-part="point-0"]').getBoundingClientRect();
    viewport.scrollLeft += start.x + start.width / 2 - viewport.getBoundingClientRect().x - viewport.clientWidth / 2;

    // A scroll bar may be hidden, or far below, so words say when the picture is cut at the sides.
    const sizes = new ResizeObserver(() => (canvas.querySelector(".more").hidden = viewport.scrollWidth <= viewport.clientWidth + 1));
    [viewport, svg].forEach((each) => sizes.observe(each));

    for (const button of canvas.querySelectorAll("[data-zoom]")) {
      button.onclick = () => zoomTo(button.dataset.zoom === "fit" ? whole() : scale * button.dataset.zoom);
    }
    viewport.onwheel = (event) => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      const { x, y } = viewport.getBoundingClientRect();
      zoomTo(scale * Math.exp(-Math.max(-40, Math.min(40, event.deltaY)) / 200), event.clientX - x, event.clientY - y);
    };
    // Fingers scroll the viewport by themselves.
    viewport.onpointerdown = (down) => {
      dragged = false;
      if (down.pointerType !== "mouse") return;
      const [left, top] = [viewport.scrollLeft + down.clientX, viewport.scrollTop + down.clientY];
      viewport.onpointermove = (move) => {
        dragged ||= Math.hypot(move.clientX - down.clientX, move.clientY - down.clientY) > 4;
        viewport.classList.toggle("dragging", dragged && move.buttons === 1);
        if (move.buttons !== 1) viewport.onpointermove = null;
        else if (dragged) viewport.scrollTo(left - move.clientX, top - move.clientY);
      };
    };
    if (canvas.dataset.panel) makeClickable(canvas, () => dragged);
  }

  function makeClickable(canvas, wasDragged) {
    const kinds = canvas.dataset.parts.split(" ");
    const parts = [...canvas.querySelectorAll("[data-part]")].filter((part) => kinds.includes(part.dataset.part.split("-")[0]));
    const select = (name) => parts.forEach((part) => (part.ariaPressed = String(part.dataset.part === name)));
    select(canvas.dataset.selected);
    const panel = document.getElementById("panel");
    const hint = [...panel.children];
    panel.onclick = ({ target }) => {
      if (!target.matches("[data-close-panel]")) return;
      parts.find((part) => part.ariaPressed === "true")?.focus();
      select(null);
      panel.replaceChildren(...hint);
    };
    for (const part of parts) {
      const open = async () => {
        select(part.dataset.part);
        await htmx.ajax("GET", canvas.dataset.panel.replace("PART", part.dataset.part), "#panel");
        panel.scrollTop = panel.parentElement.scrollTop = 0;
        if (getComputedStyle(panel).position === "sticky") part.scrollIntoView({ block: "nearest" });
      };
      Object.assign(part, { role: "button", tabIndex: 0, ariaLabel: part.querySelector("title").textContent });
      part.onclick = () => wasDragged() || open();
      part.onkeydown = async (event) => {
        if (!["Enter", " "].includes(event.key)) return;
        event.preventDefault();
        await open();
        document.querySelector("#panel a")?.focus();
      };
    }
  }

  htmx.onLoad((root) => root.querySelectorAll("[data-canvas]").forEach(setUp));

  // The run's other tabs open at the same level of detail.
  htmx.onLoad(() => {
    const detail = document.querySelector("[data-detail]")?.dataset.detail;
    if (detail) document.querySelectorAll("nav.tabs a").forEach((tab) => (tab.search = `detail=${detail}`));
  });

  // Back and reload return to the same groups and level of detail.
  htmx.onLoad(({ dataset }) => dataset.query && history.replaceState(null, "", `?${dataset.query}`));
  document.addEventListener("change", ({ target: { form } }) => {
    if (form?.matches("[data-remembered]")) history.replaceState(null, "", `?${new URLSearchParams(new FormData(form))}`);
  });
}
