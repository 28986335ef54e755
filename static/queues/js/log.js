// A job's log: it appends what arrives, and follows only while the reader is at the bottom.
import { $, $$, keepUp } from "./page.js";

const log = $("#log");
const LEVELS = ["trace", "debug", "info", "warning", "error"];
const MOST_LINES = 5000;

const isAtBottom = () => log.scrollHeight - log.scrollTop - log.clientHeight < 8;
const toBottom = () => (log.scrollTop = log.scrollHeight);

function filter(lines = [...log.children]) {
  const text = $("#log-filter").value.trim().toLowerCase();
  const lowest = LEVELS.indexOf($("#log-level").value);
  for (const line of lines) {
    const level = LEVELS.findIndex((each) => line.classList.contains(each));
    line.hidden = level < lowest || !line.textContent.toLowerCase().includes(text);
  }
}

function markAttempts(lines) {
  for (const line of lines) {
    const before = line.previousElementSibling?.dataset.attempt;
    line.classList.toggle(
      "first",
      before ? before !== line.dataset.attempt : line.dataset.attempt > 1,
    );
  }
}

function append() {
  const arrived = $("#live-log ol");
  if (arrived?.dataset.start === log.dataset.end) {
    const follows = isAtBottom();
    const lines = $$("li", arrived);
    log.append(...lines);
    log.dataset.end = arrived.dataset.end;
    markAttempts(lines);
    filter(lines);
    if (follows) {
      for (const old of [...log.children].slice(0, -MOST_LINES)) old.remove();
      toBottom();
    }
    $("#log-follow").hidden = follows;
  }
  $("#live-log").dataset.live = `log?id=${log.dataset.job}&from=${log.dataset.end}`;
}

if (log) {
  markAttempts(log.children);
  toBottom();
  keepUp(append);
  for (const control of $$("#log-filter, #log-level"))
    control.addEventListener("input", () => filter());
  log.addEventListener("scroll", () => ($("#log-follow").hidden ||= isAtBottom()));
  $("#log-follow").addEventListener("click", toBottom);
}
