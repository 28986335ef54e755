// Keeps the page's `data-live` regions fresh: over the socket, and by polling while that is silent.
import { $, $$, keepUp, root } from "./page.js";
import { span } from "./times.js";

const POLL_EVERY = 1000;
const SOCKET_SILENCE = 5000;
const STALE_AFTER = 4000;
const ACCESS_ENDED = 4403;

const pulse = $("#pulse");
const hasSocket = "hasSocket" in pulse.dataset;
const headers = {
  ...JSON.parse(document.body.getAttribute("hx-headers:inherited")),
  "HX-Request": "true",
};
const topics = () => $$("[data-live]").map((region) => region.dataset.live);

let socket = null;
let subscribed = "";
// A socket gets a moment to open before polling starts.
let socketHeardAt = hasSocket ? Date.now() - SOCKET_SILENCE + 1500 : 0;
let freshAt = Date.now();
let visibleAt = Date.now();
let outage = "";
let isPolling = false;

const send = (message) => socket?.readyState === WebSocket.OPEN && socket.send(message);
const isSocketLive = () => Date.now() - socketHeardAt < SOCKET_SILENCE;

function subscribe() {
  const message = JSON.stringify({ topics: topics() });
  if (message !== subscribed) send((subscribed = message));
}

function heard() {
  outage = $("data", pulse)?.value ?? "";
  if (!outage) freshAt = Date.now();
  if (!outage && $("[data-awaits-store]")) location.reload();
  showStatus();
}

function showStatus() {
  const isStale = Boolean(outage) || Date.now() - Math.max(freshAt, visibleAt) > STALE_AFTER;
  const [mode, label] = isStale
    ? ["stale", "Offline"]
    : isSocketLive()
      ? ["live", "Live"]
      : ["polling", "Polling"];
  Object.assign($("#connection"), { className: mode, textContent: label });
  const cause = outage ? "The store is unreachable." : "The server is not answering.";
  Object.assign($("#stale"), {
    hidden: !isStale || Boolean($("[data-awaits-store]")),
    textContent: isStale
      ? `${cause} What you see is ${span((Date.now() - freshAt) / 1000)} old. Trying again.`
      : "",
    title: outage,
  });
}

async function poll() {
  if (isPolling || isSocketLive() || document.hidden) return;
  isPolling = true;
  try {
    const body = new URLSearchParams({ topics: topics().join(" ") });
    const response = await fetch(`${root}live/`, {
      method: "POST",
      headers,
      body,
      signal: AbortSignal.timeout(15000),
    });
    if (response.headers.has("HX-Refresh") || response.status === 403) return location.reload();
    if (response.ok) {
      await htmx.swap({
        sourceElement: pulse,
        target: pulse,
        swap: "none",
        text: await response.text(),
      });
      heard();
    }
  } catch {
    outage = "";
  } finally {
    isPolling = false;
  }
}

function showCounts() {
  for (const { value, textContent } of $$("#live-counts data")) {
    const badge = $(`[data-count="${value}"]`);
    if (badge.textContent !== textContent) badge.textContent = textContent;
  }
}

pulse.addEventListener("htmx:ws:after:connection", ({ detail }) => {
  [socket, subscribed] = [detail.connection.socket, ""];
  subscribe();
});
pulse.addEventListener("htmx:ws:after:message:incoming", () => {
  socketHeardAt = Date.now();
  send("{}");
  heard();
});
pulse.addEventListener("htmx:ws:close", ({ detail }) => {
  socketHeardAt = 0;
  if (detail.code === ACCESS_ENDED) location.reload();
});
document.addEventListener("visibilitychange", () => (visibleAt = Date.now()));

// A page for someone without access has no regions.
if (topics().length) {
  if (hasSocket) {
    // Not in the markup, or htmx could open it before these listeners are there.
    pulse.setAttribute("hx-ws:connect", `${root}live/`);
    htmx.process(pulse);
  }
  keepUp(subscribe);
  keepUp(showCounts);
  showStatus();
  poll();
  setInterval(() => (poll(), showStatus()), POLL_EVERY);
  document.addEventListener("acted", () => setTimeout(poll, 200));
}
