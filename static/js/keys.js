// Presses the control whose aria-keyshortcuts names the key, but never for a case that has not been seen (seen.js),
// and never for a key that is part of a sentence (typing.js). Sentences go to notes.js, as "screen:type" events.
"use strict";
{
  const PAUSE_MS = 700; // A key acts once no other has followed it for this long. Two fingers type faster.
  const SENTENCE_PAUSE_MS = 1500;
  const SHORTCUT = /[1-5SU]/i; // Even on a screen that has no control for it.
  const GONE = "This case, or its study or monitor, is no longer there. Home leads to the cases that are waiting.";
  const TEXT_FIELDS = "input:not([type=checkbox], [type=radio]), textarea, select";

  const screen = () => document.getElementById("screen");
  const controlFor = (key) => screen()?.querySelector(`[aria-keyshortcuts="${CSS.escape(key.toUpperCase())}"]`);
  const emit = (type, detail) => document.dispatchEvent(new CustomEvent(`screen:${type}`, { detail, cancelable: true }));
  const shortcutsAreOn = () => !localStorage.getItem("shortcuts-off");
  const isShortcut = (key) => SHORTCUT.test(key) || Boolean(controlFor(key)?.matches("button, a"));
  const nameOf = (control) => control.lastChild.textContent.trim();

  let isAwaited = false;
  let held = []; // Key events that may yet turn out to begin a sentence.
  let canPress = false;
  let timer;
  let sentenceEndsAt = 0;
  let recent = { keys: "", at: -Infinity }; // What was last taken for shortcuts, and the `name` of the one that acted.
  let beganAt = 0; // Of the keys in hand, by their own time, since a browser that is drawing delivers them late.

  const isRecent = () => beganAt - recent.at < SENTENCE_PAUSE_MS;

  function remember(keys, name) {
    recent = name || !isRecent() ? { keys, name } : { ...recent, keys: recent.keys + keys };
    recent.at = performance.now();
  }

  function release() {
    const keys = held.map(({ key }) => key).join("");
    clearTimeout(timer);
    held = [];
    document.querySelector(".pressed")?.classList.remove("pressed");
    delete document.body.dataset.heldKeys;
    return keys;
  }

  function hold(event) {
    if (!held.length) canPress = !isAwaited && wasSeenBy(event) && Boolean(controlFor(event.key));
    held.push(event);
    if (canPress) controlFor(held[0].key)?.classList.add("pressed");
    document.body.dataset.heldKeys = held.map(({ key }) => key).join("");
    clearTimeout(timer);
    timer = setTimeout(readHeldKeys, PAUSE_MS);
    readHeldKeys({ hasPaused: false });
  }

  function readHeldKeys({ hasPaused = true, mayPress = true } = {}) {
    const takesNotes = Boolean(document.getElementById("early-note"));
    const justPressed = isRecent() && recent.name ? recent.keys : "";
    const reading = held.length && readKeys(held, { isShortcut, takesNotes, hasPaused, justPressed });
    if (!reading) return;
    const { shortcut, text, isUnclear } = reading;
    const keys = release();
    const control = shortcut && canPress && mayPress && controlFor(shortcut);
    if (control) {
      remember(keys, nameOf(control));
      control.click();
    }
    if (text === undefined) return control || refuse(keys);
    if (text === keys) type(keys, isUnclear);
    else if (shortcut && !control) type(keys, true);
    else emit("type", { text });
  }

  function refuse(keys) {
    remember(keys);
    const notice = document.getElementById("too-early");
    if (notice && !canPress && controlFor(keys[0])) notice.hidden = false;
  }

  // Text that closely follows a shortcut may have begun with it, and be about the case that it left.
  function type(text, isUnclear) {
    const { keys = "", name } = isRecent() ? recent : {};
    const detail = { text: keys + text, isStray: isUnclear || isAwaited || Boolean(name) };
    const offer = (key, label, skipped) => (detail.offer = { label, skipped, press: () => controlFor(key)?.click() });
    if (name) {
      detail.reason = `“${keys[0]}” was taken as the shortcut for “${name}”.`;
      if (/\d/.test(keys[0])) offer("U", "Undo that verdict, and add to its case", 0);
    } else if (isUnclear && !keys && controlFor(text[0])) {
      detail.reason = `“${text.slice(0, 2)}” may be shortcuts or the start of a word, so nothing was done.`;
      offer(text[0], `${nameOf(controlFor(text[0]))}, and add the rest to the case that follows`, 2);
    }
    recent.at = -Infinity;
    if (emit("type", detail)) sentenceEndsAt = performance.now() + SENTENCE_PAUSE_MS;
  }

  function leaveField(event) {
    // Enter in a note must not press the form's first verdict.
    if (event.isComposing || !(event.key === "Escape" || (event.key === "Enter" && document.activeElement.matches("input")))) return;
    event.preventDefault();
    screen().focus({ preventScroll: true });
  }

  // A key that is no character, such as Enter, Backspace or Ctrl-V, goes to the field that the held keys open.
  function interrupt(event) {
    if (event.key === "Shift") return;
    const isLone = held.length === 1 && isShortcut(held[0].key);
    if (!isLone || event.key === "Enter") readHeldKeys();
    else if (event.key === "Escape" || event.key === "Backspace") release();
    if (event.key === "Enter") event.preventDefault();
    if (document.activeElement.matches(TEXT_FIELDS)) leaveField(event);
  }

  document.addEventListener("keydown", (event) => {
    const { key } = event;
    const isCommand = event.ctrlKey || event.metaKey || event.altKey;
    // A busy browser runs the timer late, so the keys' own times tell whether there was a pause.
    const hasPaused = held.length && event.timeStamp - held.at(-1).timeStamp >= PAUSE_MS;
    if (hasPaused) readHeldKeys();
    if ((hasPaused ? document.activeElement : event.target).matches(TEXT_FIELDS)) return screen() && !isCommand && leaveField(event);
    if (!screen() || !shortcutsAreOn()) return;
    if (isCommand || key.length > 1) return held.length && interrupt(event);
    if (!held.length) beganAt = event.timeStamp;
    const isInSentence = event.timeStamp < sentenceEndsAt;
    if (key === " " && !held.length && !isInSentence) return isRecent() && remember(key); // It scrolls, or presses a button.
    event.preventDefault();
    if (event.repeat) return;
    if (isInSentence) type(key);
    else hold(event);
  });
  addEventListener("pointerdown", ({ target }) => {
    readHeldKeys({ mayPress: !target.closest("#screen :is(button, a, input)") });
    recent.at = -Infinity;
  });
  addEventListener("beforeunload", () => readHeldKeys({ mayPress: false }));

  on("change", "#shortcuts", ({ checked }) => (checked ? localStorage.removeItem("shortcuts-off") : localStorage.setItem("shortcuts-off", "1")));

  function setAwaited(value) {
    isAwaited = value;
    screen()?.setAttribute("aria-busy", value);
  }

  function fail(xhr) {
    readHeldKeys({ mayPress: false }); // While it is still known that the keys were for a case that has not come.
    recent.at = -Infinity;
    setAwaited(false);
    const trouble = document.getElementById("trouble");
    const refusal = xhr.status === 409 ? parsePage(xhr.responseText) : null;
    const nextLink = refusal?.querySelector(".card a.primary");
    trouble.dataset.usual ??= trouble.textContent;
    trouble.textContent = refusal?.querySelector(".card .error")?.textContent ?? (xhr.status === 404 ? GONE : trouble.dataset.usual);
    if (nextLink) trouble.append(" ", nextLink);
    if (nextLink && !document.getElementById("note")) screen().replaceChildren(); // The case takes no answer any more.
    trouble.hidden = false;
    emit("failed");
  }

  function arrive() {
    if (screen()) document.getElementById("shortcuts").checked = shortcutsAreOn();
    setAwaited(false);
    if (document.activeElement.closest("#early-note")) return;
    document.querySelector("#screen, [autofocus]")?.focus({ preventScroll: true });
  }

  on("htmx:beforeSend", "#screen *", (_, { detail }) => {
    if (!detail.boosted) return;
    setAwaited(true);
    emit("awaited");
  });
  document.addEventListener("htmx:beforeSwap", ({ detail, defaultPrevented }) => {
    if (detail.boosted && detail.shouldSwap && !defaultPrevented) history.replaceState(null, "", detail.xhr.responseURL);
  });
  // The screen is still busy only if no other has replaced it.
  document.addEventListener("htmx:afterRequest", ({ detail }) => detail.boosted && screen()?.ariaBusy === "true" && fail(detail.xhr));
  document.addEventListener("session:resumed", () => {
    setAwaited(false);
    emit("failed");
  });
  on("htmx:afterSettle", "#content", (content, { target }) => {
    if (target !== content) return;
    arrive();
    emit("arrived");
  });
  arrive();
}
