// The server ends an idle session. This tells it when someone is reading, and clears a screen that was left.
"use strict";
{
  const { session, seconds, token } = document.currentScript.dataset;
  const idleMs = seconds * 1000;
  let toldAt = Date.now();
  let endsAt = toldAt + idleMs;

  const ask = async (method) => {
    const response = await fetch(session, { method, headers: { "X-CSRFToken": token } });
    endsAt = Date.now() + (await response.json()).seconds_left * 1000;
  };

  const someoneIsHere = () => {
    if (Date.now() - toldAt < idleMs / 30) return;
    toldAt = Date.now();
    ask("POST").catch(() => {});
  };
  for (const type of ["keydown", "pointerdown", "wheel"]) addEventListener(type, someoneIsHere, { passive: true });

  // By the clock, since timers stand still while a computer sleeps.
  const watch = async () => {
    if (document.querySelector('form[aria-busy="true"]')) someoneIsHere(); // A long upload.
    if (Date.now() >= endsAt) await ask("GET").catch(() => {}); // Another tab may be in use.
    if (Date.now() < endsAt) return setTimeout(watch, 1000);
    document.body.hidden = true;
    location.replace(`${document.body.dataset.signIn}?next=${encodeURIComponent(location.pathname)}`);
  };
  watch();
}
