// The current row is the one that has the focus, so Enter needs no code.
import { $, $$ } from "./page.js";

const currentRow = () => document.activeElement.closest("main tbody tr");

function move(step) {
  const rows = $$("main tbody tr").filter((row) => $("a", row));
  const next = rows[Math.max(rows.indexOf(currentRow()) + step, 0)];
  if (next) $("a", next).focus();
}

function retry() {
  const within = $("#selection:not([hidden])") ?? currentRow() ?? $("#job-actions");
  within?.querySelector('[data-verb="retry"], [data-ask="retry"]')?.click();
}

function search() {
  const input = $("#search");
  input.focus();
  input.setSelectionRange(input.value.length, input.value.length);
}

const KEYS = {
  "/": search,
  j: () => move(1),
  k: () => move(-1),
  x: () => currentRow()?.querySelector("input")?.click(),
  r: retry,
  "?": () => $("#help").showModal(),
};

document.addEventListener("keydown", (event) => {
  const isTyping = event.target.matches("input:not([type=checkbox]), textarea, select");
  const isHeld = event.repeat && !"jk".includes(event.key);
  if (isTyping || isHeld || event.ctrlKey || event.metaKey || event.altKey || $("dialog[open]"))
    return;
  if (Object.hasOwn(KEYS, event.key)) {
    event.preventDefault();
    KEYS[event.key]();
  }
});
