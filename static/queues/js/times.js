// Writes the text of <time data-at="milliseconds">, in the viewer's zone.
import { $$, beforeSwap, on, remember } from "./page.js";

// A viewer's clock may be wrong. Less than this is only the time that the page took to arrive.
const BELIEVABLE_LAG = 5000;
const arrived =
  performance.timeOrigin + (performance.getEntriesByType("navigation")[0]?.responseStart ?? 0);
const lag = Number(document.body.dataset.served) - arrived;
const skew = Math.abs(lag) > BELIEVABLE_LAG ? lag : 0;

const clock = new Intl.DateTimeFormat(undefined, {
  hour: "2-digit",
  minute: "2-digit",
  second: "2-digit",
  fractionalSecondDigits: 3,
  hourCycle: "h23",
});
const exact = new Intl.DateTimeFormat(undefined, { dateStyle: "full", timeStyle: "long" });

export function span(seconds, finely = false) {
  const whole = Math.max(Math.floor(seconds), 0);
  const [days, hours, minutes] = [86400, 3600, 60].map((unit) => Math.floor(whole / unit));
  if (whole < 60) return `${whole} s`;
  if (minutes < 60)
    return finely && minutes < 10 ? `${minutes} min ${whole % 60} s` : `${minutes} min`;
  if (hours < 48) return finely && hours < 10 ? `${hours} h ${minutes % 60} min` : `${hours} h`;
  return `${days} d`;
}

function describe(time) {
  const at = Number(time.dataset.at);
  if (time.classList.contains("clock")) return time.textContent || clock.format(Math.min(at, 8e15));
  const ago = (Date.now() + skew - at) / 1000;
  if (time.classList.contains("span")) return span(ago);
  if (ago <= -1) return `in ${span(-ago, true)}`;
  return ago < 1 ? "now" : `${span(ago)} ago`;
}

function write(within, selector = "time[data-at]") {
  for (const time of $$(selector, within)) {
    const text = describe(time);
    if (time.textContent !== text) time.textContent = text;
  }
}

write(document);
beforeSwap((fragment) => write(fragment));
setInterval(() => document.hidden || write(document, "time[data-at]:not(.clock)"), 1000);
on(
  "mouseover",
  "time[data-at]",
  (time) => (time.title = exact.format(Math.min(time.dataset.at, 8e15))),
);

// The server needs the zone for days, and for times that are typed.
const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
const known = () => document.cookie.includes(`jobsite-zone=${encodeURIComponent(zone)}`);
if (!known()) {
  remember("zone", zone);
  if (known() && document.querySelector("#live-days") && new Date().getTimezoneOffset())
    location.reload();
}
