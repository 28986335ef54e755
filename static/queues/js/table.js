// The job table: selection, and marking the rows whose jobs have changed.
import { ask } from "./actions.js";
import { $, $$, command, keepUp, on } from "./page.js";

const table = $("#table");
const rows = () => $$("#rows > tr");
const box = (row) => $("input", row);
const chosen = () => rows().filter((row) => box(row).checked);
let isAllMatching = false;
let lastClicked = null;

function showSelection() {
  const count = chosen().length;
  const isWholePage = count > 0 && count === rows().length;
  isAllMatching &&= isWholePage;
  const total = table.dataset.count && Number(table.dataset.count).toLocaleString("en");
  $("#selection").hidden = !count;
  $("#selected").textContent = isAllMatching ? `All ${total} matching` : `${count} selected`;
  $('[data-do="select-matching"]').hidden = isAllMatching || table.dataset.count === String(count);
  Object.assign($("#select-page"), {
    checked: isWholePage,
    indeterminate: count > 0 && !isWholePage,
  });
}

function selectPage(checked, allMatching = false) {
  for (const row of rows()) box(row).checked = checked;
  isAllMatching = allMatching;
  showSelection();
}

function markChanges() {
  const ids = rows()
    .map((row) => row.dataset.id)
    .join("+");
  if (ids) $("#live-rows").dataset.live = `rows?ids=${ids}`;
  const states = JSON.parse($("#live-rows data")?.value ?? "{}");
  for (const row of rows()) {
    if (!states[row.dataset.id]) continue;
    const [changedAt, state, label, progress] = states[row.dataset.id];
    const hasChanged = String(changedAt) !== row.dataset.changed;
    const badge = $(".state", row);
    row.classList.toggle("changed", hasChanged);
    if (badge.textContent !== label)
      Object.assign(badge, { className: `state ${state}`, textContent: label });
    for (const button of $$("button", row)) button.disabled = hasChanged;
    for (const bar of $$("progress", row))
      Object.assign(bar, { value: progress ?? 0, hidden: hasChanged });
  }
}

if (table) {
  keepUp(markChanges);
  on("click", "#rows input", (input, event) => {
    const all = rows().map(box);
    if (event.shiftKey && lastClicked) {
      const [from, to] = [all.indexOf(lastClicked), all.indexOf(input)].sort((a, b) => a - b);
      for (const each of all.slice(from, to + 1)) each.checked = input.checked;
    }
    lastClicked = input;
    showSelection();
  });
  on("change", "#select-page", (input) => selectPage(input.checked));
  command("select-matching", () => selectPage(true, true));
  command("select-none", () => selectPage(false));
  document.addEventListener("acted", () => selectPage(false));
  on("click", "#selection [data-ask]", (button) => {
    const ids = chosen()
      .map((row) => row.dataset.id)
      .join(" ");
    ask(
      button.dataset.ask,
      isAllMatching ? { q: table.dataset.search } : { ids, seen_at: table.dataset.seen },
    );
  });
  command("refresh", () => {
    const url = new URL(location);
    url.searchParams.delete("cursor");
    url.hash = "";
    location.assign(url);
  });
}
