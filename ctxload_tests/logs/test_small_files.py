"""Small files are parsed together and stored together, which must change no result."""

import json
import random

import pytest

from ctxload_assets.actions.learn import learn
from ctxload_assets.errors import InputError
from ctxload_assets.logs import files
from ctxload_assets.logs.reader import Reader
from ctxload_tests.support import learned_project, line, log_text, make_project, tables, traffic

ROWS = traffic(2, 80)
WRITERS = [
    lambda rows: "".join(line(*row) for row in rows),
    lambda rows: "".join(line(*row) for row in rows).rstrip("\n"),
    lambda rows: "".join(line(*row) for row in rows).replace("\n", "\r\n") + "junk\n",
    lambda rows: "".join(f"shop.test {line(*row)}" for row in rows),
    lambda rows: "time,client,url\n" + "".join(f"{t:%FT%T},{c},{u}\n" for t, c, u in rows),
    lambda rows: "# swapped\ntime,url,client\n" + "".join(f"{t:%FT%T},{u},{c}\n" for t, c, u in rows),
    lambda rows: "My export\ntime,client,url\n" + "".join(f"{t:%FT%T},{c},{u}\n" for t, c, u in rows),
    lambda rows: "".join(json.dumps({"time": f"{t:%FT%T}", "ip": c, "url": u}) + "\n" for t, c, u in rows),
    lambda rows: "".join(json.dumps({"time": f"{t:%FT%T}", "user": c, "url": u}) + "\n" for t, c, u in rows),
]


@pytest.mark.parametrize("seed", range(2))
def test_any_mix_of_small_files_gives_what_they_give_one_by_one(seed, tmp_path, monkeypatch):
    rng = random.Random(seed)
    writers = rng.sample(WRITERS * 2, 2 * len(WRITERS))
    logs = {f"{at:02}": writer(ROWS[at :: len(writers)]) for at, writer in enumerate(writers)}
    together = make_project(tmp_path / "together", logs)
    status = learn(together)
    monkeypatch.setattr(files, "SMALL_BYTES", 0)
    alone = make_project(tmp_path / "alone", logs)
    assert status["lines"]["kept"] == len(ROWS)
    assert (status | {"notes": []}, tables(together)) == (learn(alone) | {"notes": []}, tables(alone))


def test_many_small_files_are_one_parse_and_one_stored_file_with_the_tables_of_a_large_one(
    tmp_path, monkeypatch
):
    whole, read, parses = learned_project(tmp_path / "whole", ROWS), Reader.read, []
    monkeypatch.setattr(Reader, "read", lambda *given: parses.append(1) or read(*given))
    logs = {f"{at:04}": log_text(ROWS[at : at + 3]) for at in range(0, len(ROWS), 3)}
    assert tables(learned_project(tmp_path, logs, source={"format": "combined"})) == tables(whole)
    assert (len(parses), len(list(tmp_path.glob(".ctxload/blocks/*")))) == (1, 1)


def test_one_small_file_among_others_may_grow_and_be_read_under_new_settings(tmp_path):
    def export(rows):
        return "time,client,url\n" + "".join(f"{t:%FT%T},{c},{u}\n" for t, c, u in rows)

    learn(
        make_project(tmp_path, {"a": export(ROWS[:20]), "b": export(ROWS[20:23]), "c": export(ROWS[30:50])})
    )
    assert learn(make_project(tmp_path, {"b": export(ROWS[20:30])}))["lines"]["kept"] == 50
    (tmp_path / "logs/c").unlink()
    status = learn(make_project(tmp_path, source={"timezone": "Etc/GMT+1"}))
    assert (status["lines"]["kept"], status["from"][11:19]) == (50, "01:00:05")


def test_an_error_names_the_small_file_that_causes_it(tmp_path):
    header = "time,client,url\n"
    logs = {"a": header + "2025-03-03 10:00,a,/\n", "b": header + "03/04/2025 10:00,a,/\n"}
    with pytest.raises(InputError, match=r"logs/b: cannot tell whether"):
        learn(make_project(tmp_path, logs))
