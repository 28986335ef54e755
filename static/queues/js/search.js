// Completion in the search box.
import { $, root } from "./page.js";

const input = $("#search");
const list = $("#completions");
const MOST = 9;
let vocabulary = null;
let active = -1;

const quoted = (value) => (/[\s"'`]/.test(value) ? `"${value.replace(/["\\]/g, "\\$&")}"` : value);
const typedWord = () => input.value.slice(0, input.selectionStart).match(/\S*$/)[0];

function completions(word) {
  const [, name, start] = word.toLowerCase().match(/^(?:([^:]*):)?(.*)$/);
  const terms = (key) =>
    (Object.hasOwn(vocabulary, key) ? vocabulary[key] : [])
      .filter((value) => value.toLowerCase().includes(start))
      .map((value) => `${key}:${quoted(value)}`);
  if (name !== undefined) return terms(name);
  const names = Object.keys(vocabulary)
    .filter((key) => key.toLowerCase().startsWith(start))
    .map((key) => `${key}:`);
  return start.length > 1
    ? [...names, ...["state", "queue", "task", "error", "kind"].flatMap(terms)]
    : names;
}

function show(options) {
  list.replaceChildren(
    ...options
      .slice(0, MOST)
      .map((text, n) =>
        Object.assign(document.createElement("li"), {
          id: `completion-${n}`,
          role: "option",
          textContent: text,
        }),
      ),
  );
  list.hidden = !options.length;
  input.ariaExpanded = String(!list.hidden);
  activate(-1);
}

function activate(index) {
  active = index;
  [...list.children].forEach((option, n) => (option.ariaSelected = String(n === index)));
  if (index < 0) input.removeAttribute("aria-activedescendant");
  else input.setAttribute("aria-activedescendant", `completion-${index}`);
}

function suggest() {
  if (!vocabulary || document.activeElement !== input) return;
  show(completions(typedWord()).filter((text) => text !== typedWord()));
}

function accept({ textContent: text }) {
  const end = input.selectionStart;
  input.setRangeText(text.endsWith(":") ? text : `${text} `, end - typedWord().length, end, "end");
  if (text.endsWith(":")) suggest();
  else show([]);
}

input.addEventListener("focus", async () => {
  if (!vocabulary) {
    const response = await fetch(`${root}search/vocabulary/`).catch(() => null);
    vocabulary = response?.ok ? await response.json().catch(() => null) : null;
  }
  suggest();
});
input.addEventListener("input", suggest);
input.addEventListener("blur", () => show([]));
input.addEventListener("keydown", (event) => {
  const count = list.children.length;
  if (event.key === "Escape") return count ? show([]) : input.blur();
  if (!count) return;
  if (event.key === "ArrowDown") activate((active + 1) % count);
  else if (event.key === "ArrowUp") activate((Math.max(active, 0) + count - 1) % count);
  else if (event.key === "Enter" && active >= 0) accept(list.children[active]);
  else if (event.key === "Tab" && !event.shiftKey && (active >= 0 || typedWord()))
    accept(list.children[Math.max(active, 0)]);
  else return;
  event.preventDefault();
});
list.addEventListener("mousedown", (event) => {
  event.preventDefault();
  if (event.target.role === "option") accept(event.target);
});
