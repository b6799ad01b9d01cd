"""One contract for every log format: what is written in it is read back."""

import gzip
import io
import json
import random
from datetime import UTC, datetime, timedelta, timezone

import polars as pl
import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from ctxload_assets.errors import InputError
from ctxload_assets.logs.files import LogFile
from ctxload_assets.logs.formats.catalog import FORMATS, format_of
from ctxload_assets.logs.reader import Reader
from ctxload_assets.settings import LogSource
from ctxload_assets.times import to_ms
from ctxload_tests.support import at, line

NGINX = """log_format timed '$remote_addr - $remote_user [$time_local] "$request" '
                    '$status $body_bytes_sent "$http_user_agent" rt=$request_time xff=$http_x_forwarded_for end';"""
NGINX_JSON = (
    """log_format j escape=json '{"t":"$time_iso8601","a":"$remote_addr","m":"$request_method",'"""
    """ '"u":"$request_uri","s":$status,"ua":"$http_user_agent"}';"""
)
APACHE = (
    r'LogFormat "%v:%p %h %{%Y-%m-%d %H:%M:%S}t.%{msec_frac}t \"%m %U%q %H\" %>s %D \"%{User-Agent}i\"" mine'
)


def clf(moment):
    return f"{moment.astimezone(timezone(timedelta(hours=-3, minutes=-30))):%d/%b/%Y:%H:%M:%S %z}"


def iso(moment):
    return f"{moment:%Y-%m-%dT%H:%M:%S.%f}Z"


def balancer(r, moment):
    return (
        f"{iso(moment)} lb {r['ip']}:5432 10.0.0.1:80 0.001 {r['s']}.000 0.000 {r['status']} 200 0 57 "
        f'"{r["method"]} https://shop.test:443{r["url"]} HTTP/1.1" "{r["agent"]}" - -'
    )


def w3c(r, separator, took):
    path, _, query = r["url"].partition("?")
    agent = r["agent"].replace(" ", "+")
    return separator.join(
        [
            *f"{r['end']:%Y-%m-%d %H:%M:%S}".split(),
            r["ip"],
            r["method"],
            path,
            query or "-",
            str(r["status"]),
            agent,
            took,
        ]
    )


W3C_FIELDS = "#Version: 1.0\n#Fields: date time c-ip cs-method cs-uri-stem cs-uri-query sc-status cs(User-Agent) time-taken"
# name: the format setting, its header, how it writes a request, and whether it logs response times
WRITERS = {
    "combined": ("combined", "", lambda r: f'{r["ip"]} - - [{clf(r["start"])}] "{r["line"]}" {r["status"]} 1 "-" "{r["agent"]}" 0.1 x', False),
    "common": ("combined", "", lambda r: f'{r["ip"]} - jo [{clf(r["start"])}] "{r["line"]}" {r["status"]} -', False),
    "vhost": ("vhost", "", lambda r: f'shop.test:443 {r["ip"]} - - [{clf(r["start"])}] "{r["line"]}" {r["status"]} 1 "-" "{r["agent"]}"', False),
    "nginx template": (NGINX, "", lambda r: f'10.0.0.1 - - [{clf(r["end"])}] "{r["line"]}" {r["status"]} 1 "{r["agent"]}" rt={r["s"]}.000 xff={r["ip"]}, 10.0.0.2 end', True),
    "nginx JSON template": (NGINX_JSON, "", lambda r: json.dumps({"t": r["start"].isoformat(), "a": r["ip"], "m": r["method"], "u": r["url"], "s": r["status"], "ua": r["agent"]}, separators=(",", ":")), False),
    "apache template": (APACHE, "", lambda r: f'shop.test:80 {r["ip"]} {r["start"]:%Y-%m-%d %H:%M:%S}.000 "{r["line"]}" {r["status"]} {r["s"] * 10**6} "{r["agent"]}"', True),
    "alb": ("alb", "", lambda r: "https " + balancer(r, r["end"]), True),
    "elb": ("elb", "", lambda r: balancer(r, r["start"]), True),
    "haproxy": ("haproxy", "", lambda r: f'Mar  3 01:02:03 lb haproxy[1]: {r["ip"]}:5432 [{r["start"]:%d/%b/%Y:%H:%M:%S}.000] in out/a 0/0/0/1/{r["s"] * 1000} {r["status"]} 9 - - ---- 1/1/0/0/0 0/0 {{a b}} "{r["line"]}"', True),
    "iis": ("w3c", W3C_FIELDS, lambda r: w3c(r, " ", str(r["s"] * 1000)), True),
    "cloudfront": ("w3c", W3C_FIELDS + " x-edge-location", lambda r: w3c(r, "\t", f"{r['s']}.000\tFRA2"), True),
    "nginx JSON": ("json", "", lambda r: json.dumps({"time_local": clf(r["end"]), "remote_addr": r["ip"], "request": r["line"], "status": str(r["status"]), "request_time": r["s"], "http_user_agent": r["agent"]}), True),
    "caddy": ("caddy", "", lambda r: json.dumps({"ts": r["end"].timestamp(), "status": r["status"], "duration": r["s"], "request": {"remote_ip": r["ip"], "method": r["method"], "host": "shop.test", "uri": r["url"], "headers": {"User-Agent": [r["agent"]]}}}), True),
    "traefik": ("traefik", "", lambda r: json.dumps({"ClientHost": r["ip"], "StartUTC": iso(r["start"]), "RequestMethod": r["method"], "RequestPath": r["url"], "DownstreamStatus": r["status"], "Duration": r["s"] * 10**9}), True),
    "csv": ("csv", "Timestamp,IP,Method,URL,Status,User Agent,duration_ms", lambda r: f'{iso(r["start"])},{r["ip"]},{r["method"]},"{r["url"]}",{r["status"]},"{r["agent"]}",{r["s"] * 1000}', True),
    "tsv": ("csv", "host\ttime\tmethod\turl\tresponse", lambda r: f"{r['ip']}\t{r['start'].timestamp():.0f}\t{r['method']}\t{r['url']}\t{r['status']}", False),
    "thesis": ("csv", "id;service;start;end;url;method;status", lambda r: f"{r['ip']};shop;{to_ms(r['start'])}000000;{to_ms(r['end'])}000000;{r['url']};{r['method']};{r['status']}", True),
}  # fmt: skip


def random_requests(seed, count=60):
    rng = random.Random(seed)
    for _ in range(count):
        start, seconds = at(seconds=rng.randrange(10**7)), rng.randrange(4)
        path = "/" + "/".join(rng.choices(["a", "B-c", "%C3%A9", "7", "x.html", "a,b"], k=rng.randrange(4)))
        url, method = path + rng.choice(["", "?q=a+b", "?a=1&b=%20"]), rng.choice(["GET", "POST", "DELETE"])
        ip = rng.choice(["198.51.100.1", "198.51.100.2", "2001:db8::1", "2001:db8::1:2"])
        yield {
            "start": start,
            "end": start + timedelta(seconds=seconds),
            "s": seconds,
            "ip": ip,
            "url": url,
            "method": method,
            "line": f"{method} {url} HTTP/1.1",
            "status": rng.choice([200, 302, 404]),
            "agent": "Mozilla/5.0 (X11, Linux) Gecko",
        }


def read(text, format="auto", **source):
    reader = Reader(LogSource(path="-", format=format, **source), "UTC", key=7)
    block = text if isinstance(text, bytes) else text.encode()
    return reader.read(
        block, format_of(reader.source, reader.recognise(block) if format == "auto" else format)
    )[0]


def test_every_format_has_a_writer_here():
    assert set(FORMATS) <= {format for format, *_ in WRITERS.values()}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", WRITERS)
def test_random_requests_are_read_back(name, seed):
    format, header, write, timed = WRITERS[name]
    requests = list(random_requests(seed))
    text = "\n".join([*filter(None, [header]), *map(write, requests)]) + "\n"
    rows = read(text, format).filter(pl.col("reason").is_null())
    assert rows["time", "method", "url", "status", "duration"].rows() == [
        (to_ms(r["start"]), r["method"], r["url"], r["status"], r["s"] * 1000 * timed) for r in requests
    ]
    assert (
        len(set(zip(rows["client"], (r["ip"] for r in requests), strict=True)))
        == rows["client"].n_unique()
        == 4
    )
    if format in FORMATS:
        assert Reader(LogSource(path="-"), "UTC").recognise(text.encode()) == format


@pytest.mark.parametrize("name", WRITERS)
@given(noise=st.binary(max_size=60), seed=st.integers(0, 10**6))
def test_random_bytes_in_a_log_cost_only_their_own_lines(name, noise, seed):
    format, header, write, _ = WRITERS[name]
    lines = [write(request).encode() for request in random_requests(1, 8)]
    cut = random.Random(seed).randrange(len(lines[3]))
    lines[3] = lines[3][:cut] + noise + lines[3][cut + seed % 9 :]
    block = b"\n".join([*filter(None, [header.encode()]), *lines, noise]) + b"\n"
    rows = read(block, format, date_order="day-first")
    assert len(rows) == block.count(b"\n")
    assert rows["reason"].null_count() >= 7


@given(st.binary(min_size=1, max_size=300))
def test_random_bytes_alone_are_refused_or_rejected(block):
    reader = Reader(LogSource(path="-"), "UTC")
    for format in FORMATS.values():
        try:
            assert reader.read(block, format)[0]["reason"].null_count() == 0
        except InputError as error:
            assert "no header row" in str(error)


@pytest.mark.parametrize("name", ["combined", "vhost"])
def test_the_quick_cut_of_common_lines_agrees_with_their_expression(name):
    rng, lines = random.Random(0), []
    for request in random_requests(0, 3000):
        text = WRITERS[rng.choice(["combined", "common", "vhost"])][2](request).replace(
            " 0.1 x", rng.choice(["", ' "1.1.1.1"', " 1"])
        )
        cut = rng.randrange(len(text))
        lines.append(
            text[:cut]
            + rng.choice(["", "", '"', " ", "\\", "]", "é"])
            + text[cut + rng.choice([0, 0, 1, 30]) :]
        )
    quick, slow = (
        format.split(pl.DataFrame({"line": lines}), "").rows
        for format in (FORMATS[name], FORMATS[name].pattern)
    )
    assert quick.equals(slow)
    assert quick["time"].count() > 500


def test_lines_that_are_no_requests_get_their_reason():
    good = line(at()).encode()
    lines = {
        good: None,
        good.replace(b"Browser", b'\\"quoted\\" \xff'): None,
        good.replace(b" HTTP/1.1", b"").replace(b"200", b"-"): None,
        good.replace(b"GET / HTTP/1.1", b"-"): "no HTTP request",
        good.replace(b"GET / HTTP/1.1", b"\\x16\\x03\\x01"): "no HTTP request",
        good.replace(b"2025", b"1970"): "time out of range",
        good.replace(b"03/Mar", b"33/Mar"): "unreadable time",
        good.replace(b"GET /", b"GET /" + b"a" * 300_000): "line too long",
        b"2025/03/03 10:00:00 [error] 1#1: open() failed\n": "server message",
        b"# rotated\n": "header or comment",
        b"  \r\n": "blank line",
        b"hello\n": "does not fit the format",
    }
    assert read(b"".join(lines), "combined")["reason"].to_list() == list(lines.values())


@pytest.mark.parametrize(
    ("logged", "host", "url"),
    [
        ("http://me:pw@Shop.Test.:8080/a?b=1#c", "shop.test", "/a?b=1"),
        ("//evil.test/x", None, "/x"),
        ("https://shop.test", "shop.test", "/"),
        ("http://192.0.2.9/x", None, "/x"),
        ("/caf\\xC3\\xA9", None, "/caf%C3%A9"),
    ],
)
def test_urls_are_reduced_to_path_and_query(logged, host, url):
    assert read(line(at(), url=logged))["host", "url"].row(0) == (host, url)


def test_a_w3c_header_that_changes_midway_governs_the_lines_after_it():
    text = "#Fields: date time cs-uri-stem c-ip\n2025-03-03 10:00:00 /a 1.1.1.1\n"
    text += "#Fields: c-ip cs-uri-stem date time\n1.1.1.1 /b 2025-03-03 10:00:01\n"
    assert read(text).drop_nulls("time")["url"].to_list() == ["/a", "/b"]


def test_the_client_comes_from_the_named_cookie():
    template = '$remote_addr [$time_local] "$request" "$http_cookie"'
    cookies = [("1.1.1.1", "a=1; visit=x"), ("2.2.2.2", "visit=x; a=2"), ("1.1.1.1", "a=1; visit=y")]
    text = "".join(f'{ip} [{clf(at())}] "GET / HTTP/1.1" "{cookie}"\n' for ip, cookie in cookies)
    first, second, third = read(text, template, client="cookie:visit")["client"]
    assert first == second != third
    with pytest.raises(InputError, match="needs a field that this format lacks"):
        read(line(at()), "combined", client="cookie:visit")


def test_a_field_map_names_unusual_columns_and_keys():
    fields = {"time": "when", "url": "http.page"}
    assert read('{"when": 1741000000, "http": {"page": "/a"}}\n', "json", fields=fields)["url"][0] == "/a"
    assert read("when|http.page\n1741000000|/a\n", "csv", fields=fields)["url"][1] == "/a"


@pytest.mark.parametrize(
    "text",
    [
        "time,client,url\n2025-03-13T09:05:00Z,a,/x\n",
        "\ufeffTIME;Client;URL\r\n13.03.2025 09:05;a;/x\r\n;;\r\n",
        "Export of March\n\ntime\tclient\turl\n3/13/2025 9:05 AM\ta\t/x\n\n",
        '"Date", "Time", "Client", "Url"\n"13 Mar 2025", "09:05:00", "a", "/x"',
        "time,client,url\r2025-03-13 10:05:00+01:00,a,/x\r",
    ],
)
def test_a_csv_log_reads_the_same_however_it_was_saved(text, tmp_path):
    (tmp_path / "log").write_bytes(text.encode())
    rows = read(b"".join(LogFile(tmp_path / "log"))).filter(pl.col("reason").is_null())
    assert rows["time", "url"].rows() == [(to_ms(datetime(2025, 3, 13, 9, 5, tzinfo=UTC)), "/x")]


def test_a_date_that_could_go_either_way_is_refused_until_its_order_is_named():
    text = "time,url\n01/02/2025 10:00,/\n"
    with pytest.raises(InputError, match="day or the month first"):
        read(text, "csv")
    assert read(text, "csv", date_order="day-first")["time"][1] == to_ms(datetime(2025, 2, 1, 10, tzinfo=UTC))


@pytest.mark.parametrize("pack", [bytes, gzip.compress, zstandard.compress])
def test_blocks_end_at_lines_and_are_cut_alike_under_any_compression(pack, tmp_path):
    text = b"".join(b"line %d\n" % number for number in range(300_000))
    (tmp_path / "log").write_bytes(pack(text))
    blocks = list(LogFile(tmp_path / "log", 700_000))
    assert b"".join(blocks) == text
    assert [len(block) for block in blocks[:1]] == [text.index(b"\n", 699_999) + 1]


def test_parquet_is_read_like_csv(tmp_path):
    pl.DataFrame({"time": [at()], "url": ["/a,b"], "session": ["s"], "tags": [[1]]}).write_parquet(
        buffer := io.BytesIO()
    )
    (tmp_path / "log.parquet").write_bytes(buffer.getvalue())
    assert read(b"".join(LogFile(tmp_path / "log.parquet")))["time", "url"].row(1) == (to_ms(at()), "/a,b")
