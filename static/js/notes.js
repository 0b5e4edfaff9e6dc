// Saves the note on a case while it is typed, and holds text that is typed before its case has arrived.
"use strict";
{
  const SAVE_AFTER_MS = 300;
  const RETRY_AFTER_MS = 5000;
  const CATCH_UP_DELAYS_MS = [0, 1000, 4000];

  const field = () => document.getElementById("note");
  const early = document.getElementById("early-note");
  const earlyText = early.querySelector("input");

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
    const body = new URLSearchParams({ note: text, written_at: Number(note.dataset.shownAt) + Date.now() - arrivedAt });
    const headers = { "X-CSRFToken": note.form.elements.csrfmiddlewaretoken.value };
    const response = await fetch(note.dataset.url, { method: "POST", headers, body, keepalive: true, redirect: "manual" }).catch(() => null);
    if (turn !== latest || note !== field()) return;
    hasFailed = !response?.ok;
    document.getElementById("note-state").textContent = hasFailed ? "Not saved yet" : "Saved";
    if (response?.status === 404) {
      // The case is gone, so trying again is of no use. Its page says whether the patient was erased.
      if (!note.dataset.isGone) document.getElementById("reload-screen").click();
      note.dataset.isGone = "true";
    } else if (hasFailed) {
      timer = setTimeout(save, RETRY_AFTER_MS);
      document.dispatchEvent(new Event("session:doubted"));
    } else {
      saved = text;
      if (note.value === text) delete note.form.dataset.unsent;
    }
  }

  // A reload can overtake the save that the page before it sent on leaving.
  async function catchUp(note) {
    for (const delay of CATCH_UP_DELAYS_MS) {
      await new Promise((resolve) => setTimeout(resolve, delay));
      const answer = await fetch(note.dataset.url).then((response) => response.json()).catch(() => null);
      if (!answer || latest || isAwaited || note !== field() || note.value !== saved) return;
      note.value = saved = answer.note;
    }
  }
  if (field() && performance.getEntriesByType("navigation")[0]?.type !== "navigate") catchUp(field());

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

  function showEarly(forNextCase) {
    isForNextCase = forNextCase;
    const label = early.querySelector("label");
    label.textContent = forNextCase ? label.dataset.awaited : label.dataset.stranded;
    early.querySelector("[data-add]").hidden = forNextCase || !field();
    early.hidden = false;
  }

  function explain(reason = "", offer = undefined) {
    offered = offer;
    early.querySelector("[data-reason]").textContent = reason;
    Object.assign(early.querySelector("[data-offer]"), { textContent: offer?.label, hidden: !offer });
  }

  function takeOffer() {
    const { skipped, press } = offered;
    press();
    if (!isAwaited) return;
    earlyText.value = earlyText.value.slice(skipped);
    explain();
    showEarly(true);
    focusAtEnd(earlyText);
  }

  function closeEarly() {
    earlyText.value = "";
    isForNextCase = false;
    explain();
    delete early.dataset.unsent;
    if (early.matches(":focus-within")) document.getElementById("screen")?.focus({ preventScroll: true });
    early.hidden = true;
  }

  function moveToNote() {
    const wasTyping = document.activeElement === earlyText;
    if (wasTyping && !earlyText.value && field().value) field().value += " ";
    append(field(), earlyText.value);
    closeEarly();
    if (wasTyping) focusAtEnd(field());
  }

  // Nobody but the writer knows which case such text is about.
  function strand() {
    if (earlyText.value || document.activeElement === earlyText) showEarly(false);
    else closeEarly();
  }

  function write({ text, isStray, reason, offer }) {
    const isEarly = isAwaited || isStray || !field();
    if (reason) explain(reason, earlyText.value ? undefined : offer);
    if (isEarly) showEarly(isAwaited && !isStray && (early.hidden || isForNextCase));
    append(isEarly ? earlyText : field(), text);
    focusAtEnd(isEarly ? earlyText : field());
  }

  document.addEventListener("screen:type", (event) => {
    event.preventDefault();
    write(event.detail);
  });
  // The request carries the note as it is now, so later typing needs another place.
  document.addEventListener("screen:awaited", () => {
    isAwaited = true;
    explain(early.querySelector("[data-reason]").textContent); // The offer was about the screen that is going.
    clearTimeout(timer);
    if (document.activeElement === field()) document.getElementById("screen").focus({ preventScroll: true });
  });
  on("focusin", "#note", () => isAwaited && write({ text: "", isStray: true }));
  document.addEventListener("screen:arrived", () => {
    [isAwaited, hasFailed, saved, arrivedAt] = [false, false, field()?.value, Date.now()];
    if (isForNextCase && field()) moveToNote();
    else strand();
  });
  document.addEventListener("screen:failed", () => {
    isAwaited = false;
    explain();
    strand();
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
  on("click", "#early-note [data-discard]", closeEarly);
  early.addEventListener("submit", (event) => event.preventDefault());

  document.addEventListener("visibilitychange", () => isAwaited || save());
  addEventListener("beforeunload", (event) => {
    if (document.body.hidden) return; // Someone else has signed in.
    if (earlyText.value || (hasFailed && field())) event.preventDefault();
    if (!isAwaited) save();
  });
}
