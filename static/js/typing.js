// Tells shortcuts from the beginning of a sentence. Where keys can be read both ways, they are text.
"use strict";
{
  // N opens the note, and also begins words. So does U followed by N.
  const N_WORD = new RegExp(
    "^n(" +
      "[aeiou]$|a(cl|dir|i[lv]|lo|m[ei]|pr|rc|rro|rrat|s[ao]|t[iru]|us|v)" +
      "|e(ar(?!ly|lier)|at$|b|c[ekr]|e|g|i|o|ph|rv|t$|u|vert|w|xt$)" +
      "|i(c[eko]|gh|l$|ne|pp|tr|fe)|o(?!bs|ff|f$|k|ld|nce|nly|ng|p|ral|rd|rg|ther|ut|ver|x)|u(ll|m|rs|tr)" +
      "|(/a|bm|d|g|po|saids?|stemi|yha)$)",
    "i",
  );
  const ALSO_WORD_WITHOUT_N = /^n(a|on|one|or|early|ever|icu|iv)$/i;
  const SN_WORD = /^sn(a[cgkp]|ee|if|o[ortw]|f$)/i;
  const UN_WORD =
    /^un(able|aware|certain|cl[ae]|common|con|der|do$|due|eas|eq|even|ex|fair|fit|fort|happ|i[fltovq]|just|kempt|kl|known|less|like|met$|necess|real|rel|rem|res|safe|seen|stab|stead|sur|til|tow|true|usual|well|will|wise)/i;
  // Almost any adjective or participle can follow "un".
  const MAY_FOLLOW_UN = /(ed|en|wn|ne|ble|al|ive|ous|ing|y|ful|[ae]nt|ic|ate|ar|ght|nd)$/i;
  const MIN_COMMAND_GAP_MS = 250;

  // Whether the keys from `start` on came in a burst of their own, as a note does after its shortcuts.
  function isSetApart(presses, start) {
    const gaps = presses.slice(1).map((press, place) => press.timeStamp - presses[place].timeStamp);
    return Math.max(...gaps.slice(0, start)) > Math.max(MIN_COMMAND_GAP_MS, 2 * Math.max(...gaps.slice(start)));
  }

  // Returns the `shortcut` to press and the `text` for the note after it, or nothing if more keys must tell.
  // With `isUnclear`, the text may have been meant as two shortcuts and a note on another case.
  // `justPressed` is a shortcut that acted a moment before these keys.
  window.readKeys = (presses, { isShortcut, takesNotes, hasPaused, justPressed = "" }) => {
    const keys = presses.map(({ key }) => key).join("");
    if (isShortcut(keys[0]) && /^(.)\1?$/i.test(keys)) return hasPaused ? { shortcut: keys[0] } : undefined;
    const [, shortcut, n, rest] = keys.match(/^([1-5su]?)(n)(.*)$/i) ?? [];
    if (!n || !takesNotes) return { text: keys };
    const [word] = rest.match(/^[\p{L}/]*/u);
    const isWhole = word !== rest;
    if (!isWhole && !hasPaused) return undefined;

    const asCommands = { shortcut, text: rest };
    const isCapitalised = presses[0].shiftKey && /^\p{Lu}/u.test(keys);
    const hasGap = isSetApart(presses, shortcut.length + 1);
    if (!word || /^\p{Lu}/u.test(word) && n === "n") return asCommands;
    if (isCapitalised && !hasGap) return { text: keys };
    if ([UN_WORD, SN_WORD].some((words) => words.test((shortcut || justPressed) + n + word))) return { text: keys };
    const isNWord = ALSO_WORD_WITHOUT_N.test(n + word) ? !hasGap && !justPressed : N_WORD.test(n + word);
    if (!shortcut) return isNWord ? { text: keys } : asCommands;
    const mayBeWord = /u/i.test(shortcut) ? !isWhole || MAY_FOLLOW_UN.test(word) : isNWord;
    return mayBeWord && !hasGap ? { text: keys, isUnclear: true } : asCommands;
  };
}
