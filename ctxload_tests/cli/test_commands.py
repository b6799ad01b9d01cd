import gzip
import json
import subprocess
import sys

import jsonschema
import pytest
import yaml

from ctxload_assets.actions.init import init_project
from ctxload_assets.actions.learn import learn
from ctxload_assets.demo.making import TEMPLATE
from ctxload_assets.settings import Project
from ctxload_tests.support import SHARED, at, line, log_text, needs_shared, traffic


def test_from_logs_to_a_simulation(ctxload, tmp_path):
    rows = traffic(2, 200)
    (tmp_path / "access.log.gz").write_bytes(gzip.compress(log_text(rows).encode()))
    (tmp_path / "day.txt").write_text("Given 2025/03/11")
    assert ctxload("init", "p", "--logs", "*.gz", "--timezone", "utc").status == 0
    assert json.loads(ctxload("status", "--json", "--project", "p").out)["weeks"] == 0
    early = ctxload("learn", "--project", "p", "--week", "2025-03-12")
    assert (early.status, "builds on the week of 2025-03-03" in early.err) == (2, True)
    assert "Learned: 2 weeks, 400 sessions" in ctxload("--project", "p", "learn").out
    assert ctxload("learn", "--project", "p").out == "Nothing new.\n"
    status = json.loads(ctxload("status", "--json", "--project", "p").out)
    assert status["lines"] == {"read": len(rows), "kept": len(rows), "excluded": 0, "rejected": 0}
    assert "/ > /product/{id} > /basket" in ctxload("groups", "--project", "p").out
    assert "GET /product/{id}" in ctxload("endpoints", "--project", "p").out
    assert [ctxload("annotate", "--project", "p").status for _ in range(2)] == [0, 2]
    assert ctxload("tailor", "day.txt", "--out", "t", "--project", "p").status == 0
    for name in (
        "plan.json",
        "workload.csv",
        "report.html",
        "locust/locustfile.py",
        "k6/script.js",
        "jmeter/test.jmx",
    ):
        assert (tmp_path / "t" / name).is_file()
    assert ctxload("simulate", "t", "--out", "sim.csv").status == 0
    real = sum(at(days=8) <= row[0] < at(days=9) for row in rows)
    assert (tmp_path / "sim.csv").read_text().count("\n2025-03-11") == pytest.approx(real, abs=5)
    refused = ctxload("tailor", "day.txt", "--out", "p", "--project", "p")
    assert (refused.status, "is not ctxload's output" in refused.err) == (2, True)


def test_init_sorts_hosts_into_the_main_site_further_ones_and_strangers(tmp_path):
    urls = ["www.shop.co.uk/"] * 5 + ["shop.co.uk/", "m.shop.co.uk/", "api.shop.co.uk/v1", "blog.co.uk/"]
    (tmp_path / "a.log").write_text("".join(line(at(), url=f"https://{url}") for url in urls))
    init_project(tmp_path / "p", [str(tmp_path / "*.log")])
    hosts = Project.open(tmp_path / "p").settings.hosts
    assert (hosts.main, hosts.further) == (
        ("www.shop.co.uk", "m.shop.co.uk", "shop.co.uk"),
        ("api.shop.co.uk",),
    )
    assert learn(Project.open(tmp_path / "p"))["excluded"] == {"other host": 1}


def test_init_takes_a_pasted_format_and_mixed_formats(tmp_path):
    (tmp_path / "a.log").write_text("1.1.1.1|2025-03-03T10:00:00+00:00|GET /a HTTP/1.1\n")
    init_project(
        tmp_path / "p", [str(tmp_path / "a.log")], "log_format x\n  '$remote_addr|$time_iso8601|$request';"
    )
    assert learn(Project.open(tmp_path / "p"))["sessions"] == 1
    (tmp_path / "a.log").write_text(line(at()))
    (tmp_path / "b.log").write_text("time,client,url\n2025-03-03,a,/\n")
    init_project(tmp_path / "q", [str(tmp_path / "*.log")])
    assert learn(Project.open(tmp_path / "q"))["sessions"] == 2


@needs_shared
@pytest.mark.parametrize("path", sorted(SHARED.glob("data/log-formats/*")), ids=lambda path: path.name)
def test_a_real_log_learns_without_editing_and_every_line_is_accounted_for(path, tmp_path):
    lines = (gzip.decompress if path.suffix == ".gz" else bytes)(path.read_bytes()).splitlines()
    init_project(tmp_path, [str(path)])
    status = learn(Project.open(tmp_path))
    assert status["lines"]["read"] == len(lines) == status["lines"]["kept"] + status["lines"]["excluded"]
    assert status["sessions"] >= 1


@pytest.mark.parametrize(
    ("files", "arguments", "message"),
    [
        ({}, ["learn"], "no ctxload.yaml here. Make one with"),
        ({}, ["init", "p", "--logs", "*.log"], "no file matches *.log"),
        ({"a.log": "hello\n"}, ["init", "p", "--logs", "a.log"], "a.log: no line of the logs is a request"),
        ({"a.log": line(at())}, ["init", "p", "--logs", "a.log", "--format", "alb"], "'combined' would fit"),
        (
            {"a.log": line(at())},
            ["init", "p", "--logs", "a.log", "--format", "combind"],
            "Did you mean 'combined'?",
        ),
        (
            {"a.log": line(at())},
            ["init", "p", "--logs", "a.log", "--timezone", "Europe/Prag"],
            "Did you mean 'Europe/Prague'?",
        ),
        ({"ctxload.yaml": "logs: a.log", "a.log": "hello\n"}, ["learn"], "no line of the logs is a request"),
        ({"ctxload.yaml": "logs: a.log", "a.log": ""}, ["learn"], "The file is empty"),
        ({"ctxload.yaml": "logs: a.log"}, ["learn"], "ctxload.yaml:1: no file matches a.log"),
        (
            {"ctxload.yaml": "groups:\n  k: 3\n  inital_weeks: 2"},
            ["status"],
            "ctxload.yaml:3: unknown key 'inital_weeks'. Did you mean",
        ),
        ({"ctxload.yaml": "endpoints: {max: 5000}"}, ["status"], "less than or equal to 2000"),
        ({"ctxload.yaml": "#" * 2**20 + "\n"}, ["status"], "larger than the limit of 1 MB"),
        ({"ctxload.yaml": ""}, ["groups"], "nothing is learned yet. Run `ctxload learn`."),
        (
            {"ctxload.yaml": "plugins: p.py", "p.py": "\n1 / 0", "s": ""},
            ["check", "s"],
            "p.py:2: the plug-in file fails",
        ),
        ({}, ["check", "none.yaml"], "none.yaml: cannot read the file"),
        ({}, ["simulate", ".", "--out", "a.csv"], "no plan.json here"),
        ({"mine.txt": ""}, ["demo", "."], "is not the demo project"),
        ({}, ["lern"], "No such command"),
    ],
)
def test_bad_input_is_exit_status_2_with_a_cause_and_no_traceback(
    files, arguments, message, ctxload, tmp_path
):
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    answer = ctxload(*arguments)
    assert (answer.status, "Traceback" in answer.err) == (2, False)
    assert message in answer.err


@pytest.mark.parametrize("arguments", [["--help"], ["status"], ["check", "scenarios/sneakers.yaml"]])
def test_quick_commands_import_nothing_heavy(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "ctxload_assets", *arguments]
    imports = subprocess.run(command, cwd=TEMPLATE, capture_output=True, text=True, check=True).stderr.split()
    assert "click" in imports
    assert {"dagster", "duckdb", "pandas", "river", "scipy", "sklearn", "sktime"}.isdisjoint(imports)


@pytest.mark.parametrize(
    ("which", "name"), [("settings", "ctxload.yaml"), ("annotations", "annotations.yaml")]
)
def test_the_schema_accepts_the_demos_file_and_refuses_an_unknown_key(which, name, ctxload):
    validator = jsonschema.Draft202012Validator(json.loads(ctxload("schema", which).out))
    document = yaml.safe_load((TEMPLATE / name).read_text())
    validator.validate(document)
    assert not validator.is_valid(document | {"colour": 1})
