import gzip
import random

import pytest

from ctxload_assets.actions.learn import learn
from ctxload_assets.errors import InputError
from ctxload_assets.logs import files
from ctxload_assets.logs.intake import take_in
from ctxload_assets.logs.ledger import Ledger
from ctxload_assets.logs.reader import Reader
from ctxload_assets.store.store import Store
from ctxload_tests.support import at, line, log_text, make_project, traffic

LINES = [line(*row) for row in traffic(1, 40)]


def counted(project):
    """The lines and the requests in the ledger after an intake."""
    store = Store(project.folder)
    with store.writing():
        take_in(project, ledger := Ledger.load(store))
    blocks = ledger.blocks.values()
    return sum(block.lines for block in blocks), sum(count for block in blocks for *_, count in block.days)


@pytest.mark.parametrize("seed", range(8))
def test_any_history_of_growth_rotation_copies_and_retention_counts_each_line_once(
    seed, tmp_path, monkeypatch
):
    rng = random.Random(seed)
    monkeypatch.setattr(files, "BLOCK_BYTES", rng.choice([1500, 10**6]))
    project, logs = make_project(tmp_path, source={"format": "combined"}), tmp_path / "logs"
    lines = [text for row in traffic(1, 80, seed) for text in [line(*row)] * rng.choice([1, 1, 1, 3])]
    text, live, written = "".join(lines).encode(), logs / "access.log", 0
    for step in range(14):
        more = text[written : written + rng.randrange(400, 3000)]
        action = rng.choice(["grow", "grow", "rotate", "compress", "copy", "old copy", "expire"])
        if action == "rotate":
            more = text[written : text.find(b"\n", written + len(more)) + 1 or None]
        with live.open("ab") as file:
            written += file.write(more)
        rotated = sorted(logs.glob("*.1"))
        if action == "rotate":
            live.rename(logs / f"{step:02}.1")
        elif action == "copy":
            (logs / f"copy-{step}").write_bytes(live.read_bytes())
        elif action == "old copy" and rotated:
            (logs / f"old-{step}").write_bytes(b"".join(rotated[0].read_bytes().splitlines(True)[:4]))
        elif action in ("compress", "expire") and rotated:
            if action == "compress":
                rotated[0].with_suffix(".gz").write_bytes(gzip.compress(rotated[0].read_bytes()))
            rotated[0].unlink()
        counted(project)
    with live.open("ab") as file:
        file.write(text[written:])
    assert counted(project) == (len(lines), len(lines))


def test_identical_lines_are_separate_requests_also_across_files(tmp_path):
    logs = {"a": "".join(LINES[:30]) + LINES[29], "b": "".join(LINES[29:])}
    assert counted(make_project(tmp_path, logs))[1] == len(LINES) + 2


def test_two_servers_whose_logs_start_alike_both_count(tmp_path):
    logs = {"a": "".join(LINES[:1] + LINES[1::2]), "b": "".join(LINES[:1] + LINES[2::2])}
    assert counted(make_project(tmp_path, logs))[1] == len(LINES) + 1


def test_joined_files_and_overlapping_exports_add_nothing_twice(tmp_path):
    logs = {"a": "".join(LINES[:60]), "b": "".join(LINES[40:]), "joined": "".join(LINES)}
    assert counted(make_project(tmp_path, logs))[1] == len(LINES)


def test_a_csv_row_that_was_cut_short_is_replaced_by_the_whole_one(tmp_path):
    text = "time,client,url\n2025-03-03T10:00:00Z,a,/first\n2025-03-03T10:00:09Z,a,/second\n"
    project = make_project(tmp_path, {"a.csv": text[:-4]})
    assert counted(project) == (3, 2)
    make_project(tmp_path, {"a.csv": text})
    assert counted(project) == (3, 2)
    ledger = Ledger.load(Store(tmp_path))
    assert {
        url for block in ledger.blocks.values() for url in ledger.rows(block).drop_nulls("time")["url"]
    } == {"/first", "/second"}


def test_a_renamed_or_compressed_file_is_not_parsed_again(tmp_path, monkeypatch):
    project = make_project(tmp_path, {"a": "".join(LINES)}, source={"format": "combined"})
    counted(project)
    (tmp_path / "logs/a").unlink()
    (tmp_path / "logs/a.1.gz").write_bytes(gzip.compress("".join(LINES).encode()))
    monkeypatch.setattr(Reader, "read", lambda *_: pytest.fail("parsed again"))
    assert counted(project)[1] == len(LINES)


def test_a_truncated_gzip_gives_its_whole_lines_now_and_the_rest_later(tmp_path):
    text = log_text(traffic(1, 600))
    packed = gzip.compress(text.encode())
    status = learn(make_project(tmp_path, {"a.gz": packed[: len(packed) // 2]}))
    assert 0 < status["lines"]["kept"] == status["lines"]["read"] < text.count("\n")
    assert "a.gz is damaged" in status["notes"][0]
    status = learn(make_project(tmp_path, {"a.gz": packed}))
    assert (status["lines"]["read"], status["notes"]) == (text.count("\n"), [])


def test_a_changed_reader_setting_reads_the_files_again_without_doubling(tmp_path):
    text = "time,client,url\n" + "".join(f"2025-03-03 10:{minute:02}:00,a,/\n" for minute in range(30))
    assert learn(make_project(tmp_path, {"a.csv": text}))["from"] == "2025-03-03T10:00:00+00:00"
    status = learn(make_project(tmp_path, source={"timezone": "America/New_York"}))
    assert (status["from"], status["lines"]["kept"]) == ("2025-03-03T15:00:00+00:00", 30)


def test_a_file_with_many_bad_lines_is_refused_with_the_format_that_fits(tmp_path):
    logs = {"a": "".join(LINES), "b": "".join(f"shop.test {text}" for text in LINES[:20])}
    with pytest.raises(InputError, match=r"b: 20 of 20 lines cannot be read.*'vhost' would fit") as refusal:
        counted(make_project(tmp_path, logs, source={"format": "combined"}))
    assert "shop.test 2001:db8" in refusal.value.private
    assert "2001:db8" not in str(refusal.value)
    assert sum(block.lines for block in Ledger.load(Store(tmp_path)).blocks.values()) == len(LINES)


@pytest.mark.parametrize(("good", "bad"), [(10, 19), (100, 25)])
def test_fewer_bad_lines_are_only_counted(good, bad, tmp_path):
    logs = {"a": "".join(LINES[:good]) + "".join(f"junk {number}\n" for number in range(bad))}
    assert counted(make_project(tmp_path, logs)) == (good + bad, good)


def test_stray_dates_make_no_weeks(tmp_path):
    strays = "".join(line(at().replace(year=year)) for year in (1970, 2001, 2031, 2099))
    status = learn(make_project(tmp_path, {"a": "".join(LINES) + strays}))
    assert status["weeks"] == 1
    assert status["rejected"] == {"time out of range": 2, "time far from all others": 2}


def test_logs_that_span_too_many_weeks_are_refused(tmp_path):
    logs = {
        "a": "".join(line(at().replace(year=year), url=f"/{n}") for year in (1995, 2025) for n in range(30))
    }
    with pytest.raises(InputError, match="limit of 1040 weeks"):
        learn(make_project(tmp_path, logs))


def test_traffic_from_a_proxy_is_pointed_out_unless_it_is_forwarded(tmp_path):
    rows = traffic(1, 60)
    behind = [line(moment, "10.0.0.1", url) for moment, _, url in rows]
    assert "proxy" in learn(make_project(tmp_path / "a", {"a": "".join(behind)}))["notes"][0]
    forwarded = "".join(f'{text[:-1]} "{row[1]}, 10.0.0.9"\n' for text, row in zip(behind, rows, strict=True))
    status = learn(make_project(tmp_path / "b", {"a": forwarded}))
    assert (status["notes"], status["sessions"]) == ([], 60)


@pytest.mark.parametrize("header", ["", "time,client,url\n"])
@pytest.mark.parametrize("names", ["ab", "ba"])
@pytest.mark.parametrize("overlap", [2, 9])
def test_exports_that_overlap_by_a_few_lines_count_them_once(overlap, names, header, tmp_path):
    rows = traffic(1, 40)
    lines = [f"{moment:%FT%T},{client},{url}\n" for moment, client, url in rows] if header else LINES
    texts = header + "".join(lines[: 50 + overlap]), header + "".join(lines[50:])
    assert counted(make_project(tmp_path, dict(zip(names, texts, strict=True))))[1] == len(rows)


def test_identical_lines_that_a_rotation_parts_all_count(tmp_path):
    logs = {"a": "".join(LINES[:30]) + LINES[30] * 3, "b": LINES[30] * 3 + "".join(LINES[31:])}
    assert counted(make_project(tmp_path, logs))[1] == len(LINES) + 5
