// The server ends an idle session. This tells it when someone is reading, and clears a screen that was left.
// A page with unsent typing is hidden instead, and comes back when the same person has signed in again.
"use strict";
{
  const { session, seconds } = document.currentScript.dataset;
  let { signIn, token } = document.currentScript.dataset;
  const signInUrl = document.body.dataset.signIn;
  const idleMs = seconds * 1000;
  let reportedAt = Date.now();
  let endsAt = reportedAt + idleMs;
  let hiddenPage = null; // The page, out of the document and in memory only.

  const TYPED_FORMS = "form[method=post]:not([data-filters])";
  on("input", TYPED_FORMS, (form) => (form.dataset.unsent = ""));
  const isUnsent = (form) => form.matches(TYPED_FORMS) && ("unsent" in form.dataset || form.querySelector(".errorlist, .notice.error"));
  const hasUnsent = () => [...document.forms].some(isUnsent);

  function leave(url) {
    if (document.body.hidden) return;
    hiddenPage = null;
    document.body.hidden = true;
    location.replace(url);
  }

  function end() {
    if (hiddenPage) return;
    if (!hasUnsent()) return leave(`${signInUrl}?next=${encodeURIComponent(location.pathname)}`);
    for (const password of document.querySelectorAll("[type=password]")) password.value = "";
    hiddenPage = { nodes: [...document.body.childNodes], focused: document.activeElement, top: scrollY };
    document.body.replaceChildren();
    showSignIn(fetch(signInUrl));
  }

  // Signing in takes place within this page, since leaving it would drop what was typed.
  async function showSignIn(request) {
    const response = await request.catch(() => null);
    const page = parsePage((await response?.text()) ?? "");
    await checkSession("GET");
    if (!hiddenPage) return;
    const main = page.querySelector("main.entrance") ?? Object.assign(document.createElement("main"), { className: "entrance" });
    const notice = Object.assign(document.createElement("p"), { className: "notice", role: "status" });
    notice.textContent = "Your session has ended. Sign in again without closing this tab, and what you typed will be back.";
    main.querySelectorAll(":scope > .notice:not(.error)").forEach((message) => message.remove());
    main.prepend(notice);
    for (const link of main.querySelectorAll("a")) link.target = "_blank"; // Single sign-on leaves the site.
    if (!main.querySelector("form")) setTimeout(() => hiddenPage && showSignIn(fetch(signInUrl)), 5000);
    main.addEventListener("submit", (event) => {
      event.preventDefault();
      const body = new URLSearchParams(new FormData(event.target));
      showSignIn(fetch(event.target.getAttribute("action") ?? response.url, { method: "POST", body }));
    });
    document.body.replaceChildren(main);
    // Not a field, into which the rest of a sentence would be typed.
    Object.assign(notice, { tabIndex: -1 }).focus();
  }

  function resume() {
    const { nodes, focused, top } = hiddenPage;
    hiddenPage = null;
    document.body.replaceChildren(...nodes);
    focused.focus({ preventScroll: true });
    scrollTo(0, top);
  }

  // A form that signs someone in may be clicked twice. The server knows the repeat by its unchanged token.
  const sentAt = new WeakMap();
  const wasJustSent = (form) => Date.now() - (sentAt.get(form) ?? 0) < 10_000;
  addEventListener("submit", (event) => event.defaultPrevented || sentAt.set(event.target, Date.now()));

  function renewTokens(fresh) {
    token = fresh;
    document.body.setAttribute("hx-headers", JSON.stringify({ "X-CSRFToken": token }));
    for (const input of document.querySelectorAll("[name=csrfmiddlewaretoken]")) {
      if (!wasJustSent(input.form)) input.value = token;
    }
  }

  // Acts on the server's answer, and returns whether this page's owner is signed in.
  function applySession(answer, header) {
    endsAt = Date.now() + answer.seconds_left * 1000;
    const now = header("Careweb-Sign-In");
    if (answer.seconds_left <= 0) end();
    else if (parseInt(now) !== parseInt(signIn)) leave("/");
    else {
      const wasHidden = Boolean(hiddenPage);
      if (wasHidden) resume();
      if (now !== signIn) renewTokens(header("X-CSRFToken"));
      signIn = now;
      if (wasHidden) document.dispatchEvent(new Event("session:resumed"));
      return true;
    }
    return false;
  }

  async function checkSession(method) {
    try {
      const response = await fetch(session, { method, headers: { "X-CSRFToken": token } });
      if (response.status === 403 && method === "POST") return checkSession("GET");
      applySession(await response.json(), (name) => response.headers.get(name));
    } catch {
      // With no answer, the clock decides.
    }
  }

  const reportActivity = () => {
    if (hiddenPage || Date.now() - reportedAt < idleMs / 30) return;
    reportedAt = Date.now();
    checkSession("POST");
  };
  for (const type of ["keydown", "pointerdown", "wheel"]) addEventListener(type, reportActivity, { passive: true });

  // Sending a form leaves the page, so the answer is needed first, and asking has to block.
  addEventListener("submit", (event) => {
    if (hiddenPage || !isUnsent(event.target) || event.target.matches("[hx-boost], [hx-post]")) return;
    const trouble = document.getElementById("trouble"); // Before an ended session takes the page away.
    try {
      const request = new XMLHttpRequest();
      request.open("GET", session, false);
      request.send();
      if (applySession(JSON.parse(request.responseText), (name) => request.getResponseHeader(name))) return;
    } catch {
      // The server is out of reach, so the form is safer here.
    }
    trouble.hidden = false;
    event.preventDefault();
    event.stopImmediatePropagation();
  }, { capture: true });

  addEventListener("htmx:beforeSwap", (event) => {
    const { status, responseURL } = event.detail.xhr;
    if (status === 403) checkSession("GET");
    if (new URL(responseURL).pathname !== signInUrl || !hasUnsent()) return;
    event.preventDefault();
    event.stopImmediatePropagation();
    setTimeout(end); // After htmx has finished with the page.
  }, { capture: true });

  document.addEventListener("session:check", () => checkSession("GET"));
  addEventListener("focus", () => (hiddenPage || hasUnsent()) && checkSession("GET"));
  addEventListener("beforeunload", (event) => hiddenPage && event.preventDefault());

  // By the clock, since timers stand still while a computer sleeps.
  const watch = async () => {
    if (document.querySelector('form[aria-busy="true"]')) reportActivity(); // A long upload.
    if (Date.now() >= endsAt && !(hiddenPage && document.hidden)) await checkSession("GET"); // Another tab may be in use.
    if (Date.now() >= endsAt) end();
    setTimeout(watch, hiddenPage ? 3000 : 1000);
  };
  watch();
}
