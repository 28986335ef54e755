"""The rates of running and of enqueueing in bulk, as horizontal bars in an SVG."""

import math
from collections.abc import Iterator, Mapping
from html import escape

from benchmarks.report import RATE, Table

# The rows that it is drawn from, with their headings.
PANELS = {"run": "Jobs run per second", "bulk": "Jobs enqueued per second, in bulk"}
# Variants that only one of those rows has, or that use another store.
_LEFT_OUT = ("Jobsite, async def", "Jobsite, embedded store")

_NAMES, _PANEL, _VALUE = 150, 360, 84  # widths; the last is a panel's room beside its longest bar
_TOP, _LINE, _BAR, _BOTTOM = 48, 28, 18, 58

# It brings its own background, since a page's theme need not be that of the reader's system.
_FRAME = """\
<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" \
viewBox="0 0 {width} {height}" role="img">
<title>{title}</title>
<style>
svg {{ --back: #fff; --ink: #1f2328; --faint: #59636e; --rule: #d8dee4; --peer: #9aa4af; \
--ours: #0969da }}
@media (prefers-color-scheme: dark) {{
svg {{ --back: #0d1117; --ink: #e6edf3; --faint: #9198a1; --rule: #30363d; --peer: #656c76; \
--ours: #4493f8 }}
}}
text {{ font: 13px system-ui, sans-serif; fill: var(--ink); dominant-baseline: central }}
.strong {{ font-weight: 600 }} .faint {{ fill: var(--faint); font-size: 11px }}
.back {{ fill: var(--back) }} .ours {{ fill: var(--ours) }} .peer {{ fill: var(--peer) }}
line {{ stroke: var(--rule) }}
</style>
<rect class="back" width="100%" height="100%" rx="6"/>
{body}
</svg>
"""


def draw(tables: Mapping[str, Table], caption: str) -> str:
    panels = {heading: _rates(tables[row]) for row, heading in PANELS.items()}
    first = next(iter(panels.values()))
    names = sorted(first, key=lambda name: -first[name])
    bottom = _TOP + len(names) * _LINE
    body = [
        _text(_NAMES - 10, _middle(line), name, "strong" if name == "Jobsite" else "", "end")
        for line, name in enumerate(names)
    ]
    for number, (heading, rates) in enumerate(panels.items()):
        body += _panel(
            _NAMES + number * _PANEL, bottom, heading, [rates[name] for name in names], names
        )
    body.append(_text(_NAMES, bottom + _BOTTOM - 18, caption, "faint"))
    return _FRAME.format(
        width=_NAMES + len(panels) * _PANEL,
        height=bottom + _BOTTOM,
        title=escape("; ".join(panels)),
        body="\n".join(body),
    )


def _rates(table: Table) -> dict[str, float]:
    """One rate for each system: of a peer that ran in two ways, the better."""
    rates: dict[str, float] = {}
    for label, line in table.figures.items():
        if label not in _LEFT_OUT:
            name = label.removesuffix(", def").removesuffix(" on gevent")
            rates[name] = max(line[RATE], rates.get(name, 0))
    return rates


def _panel(
    left: int, bottom: int, heading: str, rates: list[float], names: list[str]
) -> Iterator[str]:
    scale = (_PANEL - _VALUE) / max(rates)
    yield _text(left, _TOP - 24, heading, "strong")
    for tick in range(0, int(max(rates)) + 1, _step(max(rates))):
        x = left + tick * scale
        yield f'<line x1="{x:.1f}" x2="{x:.1f}" y1="{bottom if tick else _TOP}" y2="{bottom + 5}"/>'
        yield _text(x, bottom + 14, f"{tick:,}", "faint", "middle")
    yield f'<line x1="{left}" x2="{left + _PANEL - _VALUE}" y1="{bottom}" y2="{bottom}"/>'
    for line, (name, rate) in enumerate(zip(names, rates, strict=True)):
        is_ours, y = name == "Jobsite", _middle(line)
        yield (
            f'<rect class="{"ours" if is_ours else "peer"}" x="{left}" y="{y - _BAR / 2:g}" '
            f'width="{rate * scale:.1f}" height="{_BAR}"/>'
        )
        yield _text(left + rate * scale + 6, y, f"{rate:,.0f}", "strong" if is_ours else "")


def _step(most: float) -> int:
    """A round distance between ticks, which gives at most five beside zero."""
    power = int(10 ** math.floor(math.log10(most / 5)))
    return next(power * times for times in (1, 2, 5, 10) if most / (power * times) < 5)


def _middle(line: int) -> float:
    return _TOP + (line + 0.5) * _LINE


def _text(x: float, y: float, words: str, style: str = "", anchor: str = "start") -> str:
    return (
        f'<text x="{x:.1f}" y="{y:g}" class="{style}" text-anchor="{anchor}">{escape(words)}</text>'
    )
