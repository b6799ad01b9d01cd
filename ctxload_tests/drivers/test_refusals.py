"""What is missing is named before any load is sent."""

import pytest

from ctxload_assets.drivers.base import Launch
from ctxload_assets.drivers.catalog import DRIVERS
from ctxload_assets.errors import InputError
from ctxload_assets.serving import serving
from ctxload_tests.drivers.plans import Group, Step, annotated, build_plan
from ctxload_tests.drivers.servers import Recorder
from ctxload_tests.drivers.tools import StockTool, each_driver


def one_request():
    return build_plan([0, 0.1], {"all": Group([[Step("GET /")]], [1])})


@pytest.mark.parametrize("driver", each_driver("refusals"))
def test_the_stock_tool_has_no_default_target(driver, tmp_path):
    with StockTool(driver, one_request(), tmp_path) as tool:
        assert tool.alone(None).wait(60) != 0
    assert "No target. Give one like this" in tool.output
    assert tool.rows().is_empty()


@pytest.mark.parametrize("driver", each_driver("refusals"))
def test_the_stock_tool_names_a_variable_that_is_not_set(driver, tmp_path):
    plan, server = annotated(one_request(), "values: {key: {env: CONTRACT_UNSET}}", tmp_path), Recorder()
    with serving(server) as target, StockTool(driver, plan, tmp_path) as tool:
        assert tool.alone(target).wait(60) != 0
    assert "The variable CONTRACT_UNSET is not set" in tool.output
    assert not server.seen


@pytest.mark.needs("k6")
def test_k6_refuses_a_segment_without_its_sequence(tmp_path):
    with serving(server := Recorder()) as target, StockTool("k6", one_request(), tmp_path) as tool:
        assert tool.start("-e", f"TARGET={target}", "--execution-segment", "0:1/3").wait(60) != 0
    assert "needs --execution-segment-sequence" in tool.output
    assert not server.seen


@pytest.mark.parametrize("driver", ["k6", "jmeter"])
def test_a_tool_that_is_not_installed_is_bad_input_with_a_hint(driver, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match=f"{driver} is not on the PATH. Install"):
        DRIVERS[driver].command(Launch(tmp_path, "http://127.0.0.1:1", tmp_path))
