// The rows of a `data-steady` list keep their places through updates. One that has gone is dimmed.
// A new one comes last, or under `data-steady="hold"` is only offered.
import { $, $$, beforeSwap } from "./page.js";

beforeSwap((fragment) => {
  for (const incoming of $$("[data-steady]", fragment)) {
    const shown = document.getElementById(incoming.id);
    if (!shown) continue;
    const holds = incoming.dataset.steady === "hold";
    const fresh = new Map([...incoming.children].map((row) => [row.id, row]));
    const rows = [...shown.children].map((row) => {
      const update = fresh.get(row.id);
      fresh.delete(row.id);
      if (update) return update;
      const copy = row.cloneNode(true);
      if (!holds) {
        copy.classList.add("changed");
        for (const button of $$("button", copy)) button.disabled = true;
      }
      return copy;
    });
    incoming.replaceChildren(...rows, ...(holds ? [] : fresh.values()));
    const offer = $(`[data-held-for="${incoming.id}"]`);
    if (offer) Object.assign(offer, { hidden: !fresh.size, textContent: `${fresh.size} new` });
  }
});
