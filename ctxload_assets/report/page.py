"""The page. A report is one or more overviews, which are plain data:

title, lead, status    text; status is "good", "bad" or absent
figures                pairs of a label and a value, shown large
notes                  sentences
sections               each with a heading, and any of text, table (rows, the first its header), chart,
                       and folds (pairs of a title and a chart)
"""

from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

REPORT_FILE = "report.html"
TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=StrictUndefined
)
Overview = Mapping[str, Any]
Table = list[tuple[str, ...]]


def write_report(path: Path, *overviews: Overview | None) -> None:
    # Only the script is needed, and importing the package would take longer than the rest.
    plotly = find_spec("plotly")
    assert plotly and plotly.origin
    script = (Path(plotly.origin).parent / "package_data" / "plotly.min.js").read_text(encoding="utf-8")
    page = TEMPLATES.get_template("page.html").render(
        parts=[part for part in overviews if part], plotly=script
    )
    path.write_text(page, encoding="utf-8")
