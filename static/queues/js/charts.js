// Draws each <figure data-chart> with uPlot: counts as bars, durations as lines.
import { $, $$, keepUp } from "./page.js";

const HEIGHT = 150;
const DAY = 86400;
const charts = new Map();
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

function seconds(value) {
  const [unit, name] = [
    [3600, "h"],
    [60, "min"],
    [1, "s"],
  ].find(([size]) => value >= size) ?? [0.001, "ms"];
  return value ? `${Number((value / unit).toPrecision(2))} ${name}` : "0";
}

function timeText(at, step, isTick) {
  const date = new Date(at * 1000);
  const day = { day: "numeric", month: "short" };
  const time = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
  if (step >= DAY) return date.toLocaleDateString(undefined, { ...day, timeZone: "UTC" });
  if (!isTick) return date.toLocaleString(undefined, { ...day, ...time });
  return date.toLocaleString(undefined, date.getHours() + date.getMinutes() ? time : day);
}

function create(figure, { unit, columns }) {
  const holder = $(".plot", figure);
  const keys = $$(".key", figure);
  const step = columns[0][1] - columns[0][0];
  const isCount = unit === "count";
  const colour = (index) => () =>
    getComputedStyle($$(".key", figure)[index], "::before").backgroundColor;
  const axis = {
    stroke: () => getComputedStyle(holder).color,
    font: `11px ${getComputedStyle(holder).fontFamily}`,
    ticks: { show: false },
  };
  const tip = Object.assign(document.createElement("div"), { className: "tip", hidden: true });

  function showTip(plot) {
    const { idx, left } = plot.cursor;
    tip.hidden = idx == null;
    if (tip.hidden) return;
    const values = keys.map((key, n) => {
      const value = plot.data[n + 1][idx];
      return isCount
        ? value.toLocaleString("en")
        : `${key.lastChild.textContent.trim()} ${value == null ? "none" : seconds(value)}`;
    });
    tip.textContent = [timeText(plot.data[0][idx], step), ...values].join(" · ");
    tip.style.left = `${Math.max(0, Math.min(left - tip.offsetWidth / 2, plot.over.clientWidth - tip.offsetWidth))}px`;
  }

  const plot = new uPlot(
    {
      width: holder.clientWidth,
      height: HEIGHT,
      padding: [8, 18, 0, 0],
      legend: { show: false },
      cursor: { y: false, drag: { x: false }, points: { show: !isCount } },
      tzDate: step >= DAY ? (at) => uPlot.tzDate(new Date(at * 1000), "Etc/UTC") : undefined,
      scales: {
        x: { range: (_, from, to) => [from - step / 2, to + step / 2] },
        y: { range: (_, low, high) => [0, Math.max(high * 1.08 || 0, isCount ? 4 : 0.001)] },
      },
      axes: [
        {
          ...axis,
          size: 26,
          space: 80,
          grid: { show: false },
          values: (_, ticks) => ticks.map((at) => timeText(at, step, true)),
        },
        {
          ...axis,
          size: 52,
          space: 32,
          grid: { stroke: () => getComputedStyle(figure).borderTopColor, width: 1 },
          values: (_, ticks) =>
            ticks.map(isCount ? (n) => (n % 1 ? "" : compact.format(n)) : seconds),
        },
      ],
      series: [
        {},
        ...keys.map((_, n) =>
          isCount
            ? {
                fill: colour(n),
                stroke: colour(n),
                width: 0,
                points: { show: false },
                paths: uPlot.paths.bars({ size: [0.72, 28], radius: 0.2 }),
              }
            : {
                stroke: colour(n),
                width: 1.5,
                dash: n ? [4, 3] : [],
                points: { show: true, size: 3, width: 0, fill: colour(n) },
              },
        ),
      ],
      hooks: { setCursor: [showTip] },
    },
    columns,
    holder,
  );
  plot.over.append(tip);
  new ResizeObserver(() =>
    requestAnimationFrame(() => plot.setSize({ width: holder.clientWidth, height: HEIGHT })),
  ).observe(holder);
  return plot;
}

keepUp(() => {
  for (const figure of $$("[data-chart]")) {
    const [json, known] = [figure.dataset.chart, charts.get(figure)];
    if (known?.json === json) continue;
    known?.plot.setData(JSON.parse(json).columns);
    charts.set(figure, { json, plot: known?.plot ?? create(figure, JSON.parse(json)) });
  }
});

const repaint = () => charts.forEach(({ plot }) => plot.redraw(true, true));
document.addEventListener("theme", repaint);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", repaint);
