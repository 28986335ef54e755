import { $, command, remember } from "./page.js";
import "./times.js";
import "./steady.js";
import "./actions.js";
import "./table.js";
import "./log.js";
import "./forms.js";
import "./search.js";
import "./keys.js";
import "./charts.js";
import "./live.js";

command("theme", () => {
  const html = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (html.dataset.theme || system) === "dark" ? "light" : "dark";
  html.dataset.theme = next === system ? "" : next;
  remember("theme", html.dataset.theme);
  document.dispatchEvent(new Event("theme"));
});

command("menu", (button) =>
  button.setAttribute("aria-expanded", $("#side").classList.toggle("open")),
);

document.addEventListener("click", ({ target }) => {
  const menu = $(".dropdown[open]");
  if (menu && !$("summary", menu).contains(target)) menu.open = false;
});
