// Saves the note on a case while it is typed, and holds text that is typed before its case has arrived.
"use strict";
{
  const SAVE_AFTER_MS = 300;
  const RETRY_AFTER_MS = 5000;
  const RELOAD_DELAYS_MS = [0, 1000, 4000];

  const field = () => document.getElementById("note");
  // The bar at the foot of the screen, for text that belongs to no case yet.
  const bar = document.getElementById("early-note");
  const barText = bar.querySelector("input");

  let isAwaited = false;
  let isForNextCase = false;
  let offered; // The other reading of the text in the bar.
  let arrivedAt = Date.now();
  let saved = field()?.value;
  let hasFailed = false;
  let latest = 0;
  let timer;

  async function save() {
    clearTimeout(timer);
    const note = field();
    if (!note || (note.value === saved && !hasFailed)) return;
    const [text, turn] = [note.value, ++latest];
    saved = undefined; // Until the answer, the server may hold either text.
    // By the server's clock, which puts saves in order however they arrive.
    const fields = { note: text, written_at: Number(note.dataset.shownAt) + Date.now() - arrivedAt };
    const response = await post(note.form, note.dataset.url, fields, { keepalive: true, redirect: "manual" }).catch(() => null);
    if (turn !== latest || note !== field()) return;
    hasFailed = !response?.ok;
    document.getElementById("note-state").textContent = hasFailed ? "Not saved yet" : "Saved";
    if (response?.status === 404) {
      // The case is gone, so trying again is of no use. Its page says whether the patient was erased.
      if (!note.dataset.isGone) document.getElementById("reload-screen").click();
      note.dataset.isGone = "true";
    } else if (hasFailed) {
      timer = setTimeout(save, RETRY_AFTER_MS);
      document.dispatchEvent(new Event("session:check"));
    } else {
      saved = text;
      if (note.value === text) delete note.form.dataset.unsent;
    }
  }

  // A reload can overtake the save that the page before it sent on leaving.
  async function reloadNote(note) {
    for (const delay of RELOAD_DELAYS_MS) {
      await new Promise((resolve) => setTimeout(resolve, delay));
      const answer = await fetch(note.dataset.url).then((response) => response.json()).catch(() => null);
      if (!answer || latest || isAwaited || note !== field() || note.value !== saved) return;
      note.value = saved = answer.note;
    }
  }
  if (field() && performance.getEntriesByType("navigation")[0]?.type !== "navigate") reloadNote(field());

  function append(input, text) {
    if (text) {
      input.value = `${input.value.trimEnd()} ${text.trimStart()}`.trimStart();
      input.dispatchEvent(new Event("input", { bubbles: true }));
    }
  }

  function focusAtEnd(input) {
    input.focus({ preventScroll: true });
    input.setSelectionRange(input.value.length, input.value.length);
  }

  function showBar(forNextCase) {
    isForNextCase = forNextCase;
    const label = bar.querySelector("label");
    label.textContent = forNextCase ? label.dataset.awaited : label.dataset.unplaced;
    bar.querySelector("[data-add]").hidden = forNextCase || !field();
    bar.hidden = false;
  }

  function explain(reason = "", offer = undefined) {
    offered = offer;
    bar.querySelector("[data-reason]").textContent = reason;
    Object.assign(bar.querySelector("[data-offer]"), { textContent: offer?.label, hidden: !offer });
  }

  function takeOffer() {
    const { skipped, press } = offered;
    press();
    if (!isAwaited) return;
    barText.value = barText.value.slice(skipped);
    explain();
    showBar(true);
    focusAtEnd(barText);
  }

  function closeBar() {
    barText.value = "";
    isForNextCase = false;
    explain();
    delete bar.dataset.unsent;
    if (bar.matches(":focus-within")) document.getElementById("screen")?.focus({ preventScroll: true });
    bar.hidden = true;
  }

  function moveToNote() {
    const wasTyping = document.activeElement === barText;
    if (wasTyping && !barText.value && field().value) field().value += " ";
    append(field(), barText.value);
    closeBar();
    if (wasTyping) focusAtEnd(field());
  }

  // Nobody but the writer knows which case such text is about.
  function askWhichCase() {
    if (barText.value || document.activeElement === barText) showBar(false);
    else closeBar();
  }

  function write({ text, isStray, reason, offer }) {
    const isForBar = isAwaited || isStray || !field();
    if (reason) explain(reason, barText.value ? undefined : offer);
    if (isForBar) showBar(isAwaited && !isStray && (bar.hidden || isForNextCase));
    append(isForBar ? barText : field(), text);
    focusAtEnd(isForBar ? barText : field());
  }

  document.addEventListener("screen:type", (event) => {
    event.preventDefault();
    write(event.detail);
  });
  // The request carries the note as it is now, so later typing needs another place.
  document.addEventListener("screen:awaited", () => {
    isAwaited = true;
    explain(bar.querySelector("[data-reason]").textContent); // The offer was about the screen that is going.
    clearTimeout(timer);
    if (document.activeElement === field()) document.getElementById("screen").focus({ preventScroll: true });
  });
  on("focusin", "#note", () => isAwaited && write({ text: "", isStray: true }));
  document.addEventListener("screen:arrived", () => {
    [isAwaited, hasFailed, saved, arrivedAt] = [false, false, field()?.value, Date.now()];
    if (isForNextCase && field()) moveToNote();
    else askWhichCase();
  });
  document.addEventListener("screen:failed", () => {
    isAwaited = false;
    explain();
    askWhichCase();
    save();
  });

  on("input", "#note", () => {
    document.getElementById("note-state").textContent = hasFailed ? "Not saved yet" : "";
    clearTimeout(timer);
    timer = setTimeout(save, SAVE_AFTER_MS);
  });
  on("focusout", "#note", () => isAwaited || save());
  on("click", "#early-note [data-add]", () => isAwaited || moveToNote());
  on("click", "#early-note [data-offer]", () => isAwaited || takeOffer());
  on("click", "#early-note [data-discard]", closeBar);
  bar.addEventListener("submit", (event) => event.preventDefault());

  document.addEventListener("visibilitychange", () => isAwaited || save());
  addEventListener("beforeunload", (event) => {
    if (document.body.hidden) return; // Someone else has signed in.
    if (barText.value || (hasFailed && field())) event.preventDefault();
    if (!isAwaited) save();
  });
}
