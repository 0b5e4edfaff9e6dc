// Presses the control whose aria-keyshortcuts names the key, but never for a case that has yet to be shown,
// and never for a key that is part of a sentence. Sentences go to notes.js, as "screen:type" events.
"use strict";
{
  // A key acts once no other has followed it for this long. More words begin with a letter than a digit.
  const DIGIT_PAUSE_MS = 250;
  const LETTER_PAUSE_MS = 450;
  const SENTENCE_PAUSE_MS = 1500;
  const SHORTCUT = /[1-5SU]/i; // Even on a screen that has no control for it.
  const TEXT_FIELDS = "input:not([type=checkbox], [type=radio]), textarea, select";

  const screen = () => document.getElementById("screen");
  const controlFor = (key) => screen()?.querySelector(`[aria-keyshortcuts="${CSS.escape(key.toUpperCase())}"]`);
  const tell = (type, detail) => document.dispatchEvent(new CustomEvent(`screen:${type}`, { detail, cancelable: true }));
  const areOn = () => !localStorage.getItem("shortcuts-off");

  let isAwaited = false;
  let arrivedAt = 0; // A busy browser can deliver a key after the case that was not yet shown.
  let held = ""; // Keys that may yet turn out to begin a sentence.
  let canPress = false;
  let timer;
  let sentenceEndsAt = 0;
  let lastPress = { key: "", at: -Infinity };

  function release() {
    const keys = held;
    clearTimeout(timer);
    held = "";
    document.querySelector(".pressed")?.classList.remove("pressed");
    return keys;
  }

  // Any keys after the first were pressed before their case was shown.
  function press() {
    const [key] = release();
    if (!key || !canPress) return;
    lastPress = { key, at: performance.now() };
    controlFor(key)?.click();
  }

  function hold({ key, timeStamp }) {
    const isDouble = held.endsWith(key);
    if (!held) canPress = !isAwaited && timeStamp >= arrivedAt && Boolean(controlFor(key));
    held += key;
    if (canPress) controlFor(held[0]).classList.add("pressed");
    if (isDouble) return;
    clearTimeout(timer);
    timer = setTimeout(press, /\d/.test(key) ? DIGIT_PAUSE_MS : LETTER_PAUSE_MS);
  }

  // After one other key, N asks for a note on the case that it leads to. But "an" begins too many words.
  const asksForNote = (key) =>
    /n/i.test(key) && document.getElementById("early-note") && (!held || (canPress && /^([^a])\1*$/i.test(held)));

  // Text that closely follows a shortcut may have begun with it, and be about the case that it left.
  function type(key) {
    const text = release() + key;
    const followsPress = performance.now() - lastPress.at < SENTENCE_PAUSE_MS;
    const isTaken = !tell("type", { text: followsPress ? lastPress.key + text : text, isStray: isAwaited || followsPress });
    if (!isTaken) sentenceEndsAt = performance.now() + SENTENCE_PAUSE_MS;
  }

  function leaveField(event) {
    // Enter in a note must not press the form's first verdict.
    if (event.isComposing || !(event.key === "Escape" || (event.key === "Enter" && event.target.matches("input")))) return;
    event.preventDefault();
    screen().focus({ preventScroll: true });
  }

  document.addEventListener("keydown", (event) => {
    const { key } = event;
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.target.matches(TEXT_FIELDS)) return screen() && leaveField(event);
    if (!screen() || !areOn() || key.length > 1) return;
    const isInSentence = performance.now() < sentenceEndsAt;
    if (key === " " && !held && !isInSentence) return; // It scrolls, or presses a button.
    event.preventDefault();
    if (event.repeat) return;
    if (isInSentence) return type(key);
    if (asksForNote(key)) {
      press();
      tell("type", { text: "", isStray: false });
    } else if (SHORTCUT.test(key) || controlFor(key)?.matches("button, a")) hold(event);
    else type(key);
  });
  addEventListener("pointerdown", (event) => (event.target.closest("#screen :is(button, a, input)") ? release() : press()));

  on("change", "#shortcuts", ({ checked }) => (checked ? localStorage.removeItem("shortcuts-off") : localStorage.setItem("shortcuts-off", "1")));

  function setAwaited(value) {
    isAwaited = value;
    screen()?.setAttribute("aria-busy", value);
  }

  function fail(xhr) {
    setAwaited(false);
    const trouble = document.getElementById("trouble");
    const reason = xhr.status === 409 && new DOMParser().parseFromString(xhr.responseText, "text/html").querySelector(".card .error");
    trouble.dataset.usual ??= trouble.textContent;
    trouble.textContent = reason ? reason.textContent : trouble.dataset.usual;
    trouble.hidden = false;
    tell("failed");
  }

  function arrive() {
    if (screen()) document.getElementById("shortcuts").checked = areOn();
    setAwaited(false);
    if (document.activeElement.closest("#early-note")) return;
    document.querySelector("#screen, [autofocus]")?.focus({ preventScroll: true });
  }

  on("htmx:beforeSend", "#screen *", (_, { detail }) => {
    if (!detail.boosted) return;
    release();
    setAwaited(true);
    tell("awaited");
  });
  document.addEventListener("htmx:beforeSwap", ({ detail, defaultPrevented }) => {
    if (detail.boosted && detail.shouldSwap && !defaultPrevented) history.replaceState(null, "", detail.xhr.responseURL);
  });
  // The screen is still busy only if no other has replaced it.
  document.addEventListener("htmx:afterRequest", ({ detail }) => detail.boosted && screen()?.ariaBusy === "true" && fail(detail.xhr));
  document.addEventListener("session:resumed", () => {
    setAwaited(false);
    tell("failed");
  });
  on("htmx:afterSettle", "#content", (content, { target }) => {
    if (target !== content) return;
    arrivedAt = performance.now();
    arrive();
    tell("arrived");
  });
  arrive();
}
