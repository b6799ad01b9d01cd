from base64 import b64decode
from datetime import UTC, datetime
from xml.etree import ElementTree

import polars as pl
import pytest

from ctxload_assets.defs.metadata import by_hour, chart
from ctxload_assets.times import moments, to_ms


@pytest.mark.parametrize(
    "zone", ["UTC", "Europe/Prague", "Asia/Kolkata", "Australia/Lord_Howe", "America/Santiago"]
)
@pytest.mark.parametrize("minutes", [[0], range(0, 300 * 1440, 97)])
def test_the_hourly_chart_holds_every_request_whatever_the_clocks_do(zone, minutes):
    start = to_ms(datetime(2025, 3, 1, tzinfo=UTC))
    rows = pl.DataFrame({"time": moments([start + 60_000 * at for at in minutes], zone), "requests": 2})
    hours = by_hour(rows)
    assert hours["total"].sum() == 2 * len(rows)
    picture = ElementTree.fromstring(b64decode(chart("a", {"<b>": hours}).value.partition(",")[2][:-1]))
    assert len(picture.find(".//{*}polyline").get("points").split()) == len(hours)
    assert picture.find(".//{*}tspan").text == "<b>"
