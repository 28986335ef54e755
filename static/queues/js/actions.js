// Buttons that act on jobs, and the dialog and toasts that answer them.
import { $, $$, beforeSwap, command, on, post } from "./page.js";

const dialog = $("#dialog");
const TOAST_LASTS = 8000;

// By a second click, the button under the pointer may already be another.
document.addEventListener(
  "click",
  (event) => {
    if (
      event.detail > 1 &&
      event.target.closest(
        "[data-verb], [data-ask], button[hx-post], button[hx-get], dialog button, .primary",
      )
    ) {
      event.preventDefault();
      event.stopImmediatePropagation();
    }
  },
  true,
);

function subjectOf(button) {
  const { id, changed, search, about = "" } = button.closest("[data-id], [data-search]").dataset;
  return id ? { ids: id, seen_at: changed ?? "" } : { q: search, about };
}

export const ask = (verb, subject) => post("actions/ask/", { verb, ...subject });

on("click", "[data-verb]", (button) =>
  post("actions/", { verb: button.dataset.verb, ...subjectOf(button) }),
);
on("click", "[data-ask]:not(#selection *)", (button) => ask(button.dataset.ask, subjectOf(button)));
command("close", () => dialog.close());
command("help", () => $("#help").showModal());
// Emptying it also ends a count that is under way.
dialog.addEventListener("close", () => dialog.open || dialog.replaceChildren());

on("click", "[data-copy]", async (button) => {
  const source = button.dataset.copy ? $(button.dataset.copy) : button;
  try {
    await navigator.clipboard.writeText(source.textContent);
    say("Copied.");
  } catch {
    // Only secure origins have a clipboard.
    getSelection().selectAllChildren(source);
  }
});

function say(message, kind = "") {
  const toast = Object.assign(document.createElement("div"), { className: `toast ${kind}` });
  toast.append(Object.assign(document.createElement("p"), { textContent: message }));
  $("#toasts").append(toast);
  expire(toast);
}

function expire(toast) {
  for (const old of $$("#toasts > *").slice(0, -2)) old.remove();
  const timer = setInterval(() => {
    if (toast.matches(":hover, :focus-within")) return;
    toast.remove();
    clearInterval(timer);
  }, TOAST_LASTS);
}

beforeSwap((fragment, target) => {
  const toast = target.id === "toasts" && fragment.firstElementChild;
  if (!toast) return;
  const isProblem = toast.matches(".problem");
  const mistake = $("dialog[open] .mistake") ?? $("main .mistake");
  if (isProblem && mistake) {
    mistake.textContent = toast.textContent;
    mistake.dispatchEvent(new Event("mistake", { bubbles: true }));
    toast.remove();
    return;
  }
  expire(toast);
  if (!isProblem) {
    dialog.close();
    document.dispatchEvent(new Event("acted"));
  }
});

document.addEventListener("htmx:before:swap", (event) => {
  const source = event.detail.ctx.sourceElement;
  if (source?.matches("progress[hx-post]") && !source.isConnected) event.preventDefault();
});

document.addEventListener("htmx:after:settle", ({ target }) => {
  if (target === dialog && !dialog.open) dialog.showModal();
});

document.addEventListener("htmx:response:error", ({ detail: { ctx } }) => {
  if (ctx.text?.startsWith("<hx-partial")) return;
  const { status } = ctx.response;
  // Django refuses a large form before the console sees it.
  const advice =
    status === 400 || status === 413
      ? "The form may be too large: the usual limit is 2.5 MiB."
      : "Reload the page and try again.";
  say(`The server answered ${status}. ${advice}`, "problem");
});
document.addEventListener("htmx:error", ({ detail: { ctx } }) => {
  if (ctx) say("The server did not answer, so that may or may not have been done.", "problem");
});
