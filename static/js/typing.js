// Tells shortcuts from the beginning of a sentence. Keys that run on into text are text, unless they spell no word.
// So a word that these lists lack is kept whole, and does nothing.
"use strict";
{
  // Words that begin notes, and make no word after "n" or "un".
  const FIRST_WORD = new RegExp(
    "^(about|actually|admission|after|agree|all|already|also|antibiotics?|ask|awaiting|blood|but|cultures?" +
      "|data|delay|discharge|error|fluids|he|lactate|late|mistake|my|needs|no|not|oops|oxygen" +
      "|patient|please|pt|sepsis|she|should|sorry|the|this|too|triage|ward|was|wrong)$",
    "i",
  );
  // A word that begins with a consonant. After "n", only a few abbreviations are spelled so.
  const SYLLABLE = /^(?!said|ste(mi)?$|mol$|vaf$)(?=...)([bcdfghjklmnprstvwz]|[bcfgps]l|[bcdfgptw]r|[cpstw]h|s[cmnptw]|s[cpt]r|thr|qu)[aeiou]/i;
  // Words that need no question, though "u" or "s" is a shortcut.
  const WHOLE_WORD =
    /^(sn(a[cgkp]|ee|if|o[ortw]|f$)|un(able|aware|certain|cl[ae]|common|con|der|do$|due|eas|eq|even|ex|fair|fit|fort|happ|i[fltovq]|just|kempt|kl|known|less|like|met$|necess|real|rel|rem|res|safe|seen|stab|stead|sur|til|tow|true|usual|well|will|wise))/i;
  // Returns the `shortcut` to press and the `text` for the note after it, or nothing if more keys must tell.
  // With `isUnclear`, the text may have been meant as two shortcuts and a note on another case.
  // `justPressed` is a shortcut that acted a moment before these keys.
  window.readKeys = (presses, { isShortcut, takesNotes, hasPaused, justPressed = "" }) => {
    const keys = presses.map(({ key }) => key).join("");
    if (isShortcut(keys[0]) && /^(.)\1?$/i.test(keys)) return hasPaused ? { shortcut: keys[0] } : undefined;
    const [, shortcut, n, rest] = keys.match(/^([1-5su]?)(n)(.*)$/i) ?? [];
    if (!n || !takesNotes) return { text: keys };
    const [word] = rest.match(/^[\p{L}/=]*/u);
    if (word === rest && !hasPaused) return undefined;

    const asCommands = { shortcut, text: rest };
    if (!word || (/^\p{Lu}/u.test(word) && n === "n")) return asCommands;
    const isCapitalised = presses[0].shiftKey && /^\p{Lu}/u.test(keys);
    if (isCapitalised || WHOLE_WORD.test((shortcut || justPressed) + n + word)) return { text: keys };
    if (FIRST_WORD.test(word) || (!/u/i.test(shortcut) && SYLLABLE.test(word))) return asCommands;
    return { text: keys, isUnclear: Boolean(shortcut) };
  };
}
