"""A summary as an SVG picture: one row for each way, and one panel for each measure."""

from collections.abc import Callable
from dataclasses import dataclass
from xml.etree.ElementTree import Element, SubElement, tostring

from edgecoder.evaluate.figures import WayFigures
from edgecoder.evaluate.summary import Summary
from edgecoder.evaluate.ways import is_mesh

_MARGIN, _NAMES, _PANEL, _BAR, _ROW, _TOP = 20, 130, 240, 170, 30, 104
_INK, _FAINT, _MESH, _OTHER = "#1f2328", "#59636e", "#0969da", "#afb8c1"


@dataclass(frozen=True)
class _Panel:
    title: str
    value: Callable[[WayFigures], float]
    label: str
    is_share: bool = False


_PANELS = (
    _Panel("Right by hidden tests, 95% interval", lambda way: way.right / way.tasks, "{:.0%}", is_share=True),
    _Panel("Coordinator's calls a task", lambda way: way.coordinator_calls / way.tasks, "{:.2f}"),
    _Panel("Coordinator's tokens a task", lambda way: way.tokens.coordinator.completion_tokens / way.tasks, "{:.0f}"),
    _Panel("Mean time to answer", lambda way: way.mean_seconds, "{:.1f} s"),
)


def chart(summary: Summary) -> str:
    width, bottom = _MARGIN + _NAMES + _PANEL * len(_PANELS), _TOP + _ROW * len(summary.ways)
    height = bottom + 36
    svg = Element("svg", xmlns="http://www.w3.org/2000/svg", viewBox=f"0 0 {width} {height}", role="img")
    svg.attrib |= {"width": str(width), "height": str(height), "font-family": "sans-serif", "font-size": "13"}
    title = f"{summary.task_set}: {summary.tasks_scored} of {summary.tasks_chosen} tasks"
    _add(svg, "title", title)
    _add(svg, "rect", width=width, height=height, fill="white")
    _add(svg, "text", title, x=_MARGIN, y=32, fill=_INK, font_size=17, font_weight="bold")
    _add(svg, "text", "; ".join(summary.models), x=_MARGIN, y=54, fill=_FAINT)
    for row, way in enumerate(summary.ways):
        _add(svg, "text", way, x=_MARGIN, y=_TOP + _ROW * row + 14, fill=_INK)
    for column, panel in enumerate(_PANELS):
        _draw(svg, panel, summary, _MARGIN + _NAMES + _PANEL * column)
    if note := _note(summary):
        _add(svg, "text", note, x=_MARGIN, y=bottom + 16, fill=_FAINT, font_size=11)
    return tostring(svg, encoding="unicode") + "\n"


def _note(summary: Summary) -> str:
    if summary.setup.recorded:
        return "The replies were recorded. Tokens are estimated, and a model takes no time beyond its delay."
    if any(way.replayed for way in summary.ways.values()):
        return "A replayed generation counts the seconds that it first took."
    return ""


def _draw(svg: Element, panel: _Panel, summary: Summary, left: int) -> None:
    _add(svg, "text", panel.title, x=left, y=_TOP - 14, fill=_FAINT, font_size=12)
    scale = _BAR / (1 if panel.is_share else max(map(panel.value, summary.ways.values())) or 1)
    for row, (way, figures) in enumerate(summary.ways.items()):
        top, value = _TOP + _ROW * row, panel.value(figures)
        end = left + value * scale
        _add(svg, "rect", x=left, y=top, width=value * scale, height=18, fill=_MESH if is_mesh(way) else _OTHER)
        if panel.is_share:
            start, end = (left + bound * scale for bound in figures.interval)
            _add(svg, "path", d=f"M{start:.1f} {top + 5}v8m0 -4H{end:.1f}m0 -4v8", stroke=_INK, fill="none")
        _add(svg, "text", panel.label.format(value), x=end + 6, y=top + 14, fill=_INK)


def _add(svg: Element, tag: str, text: str = "", **attributes: str | float) -> None:
    written = {name.replace("_", "-"): v if isinstance(v, str) else f"{v:g}" for name, v in attributes.items()}
    # XML has no way to write most control characters.
    SubElement(svg, tag, written).text = "".join(each if each.isprintable() else "?" for each in text)
