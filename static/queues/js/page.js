// What the other modules share.

export const $ = (selector, within = document) => within.querySelector(selector);
export const $$ = (selector, within = document) => [...within.querySelectorAll(selector)];
export const root = document.body.dataset.root;

/** Listens on the document, so that it holds for elements that arrive later. */
export function on(type, selector, handle) {
  document.addEventListener(type, (event) => {
    const element = event.target.closest?.(selector);
    if (element) handle(element, event);
  });
}

/** `<button data-do="name">` */
export const command = (name, handle) => on("click", `[data-do="${name}"]`, handle);

/** Calls `handle(fragment, target)` with what is about to be swapped in. */
export function beforeSwap(handle) {
  document.addEventListener("htmx:before:swap", ({ detail }) => {
    for (const task of detail.tasks) {
      const target = typeof task.target === "string" ? $(task.target) : task.target;
      if (target && task.type !== "main") handle(task.fragment, target);
    }
  });
}

/** Calls `handle()` now, and after every swap. */
export function keepUp(handle) {
  handle();
  document.addEventListener("htmx:after:swap", () => handle());
}

export function post(path, values) {
  return htmx.ajax("POST", root + path, { source: messenger(), values, swap: "none" });
}

// htmx takes one request at a time from an element, so each gets its own.
function messenger() {
  const element = document.body.appendChild(document.createElement("template"));
  element.addEventListener("htmx:finally:request", () => setTimeout(() => element.remove()));
  return element;
}

export function remember(name, value) {
  document.cookie = `jobsite-${name}=${encodeURIComponent(value)}; path=${root}; max-age=31536000; samesite=lax`;
}
