import http.client

import pytest

from ctxload_assets.report.server import report_address, reports_app
from ctxload_assets.serving import serving


@pytest.mark.parametrize(
    ("path", "host", "status"),
    [
        ("/tests/a%20b/report.html", "localhost", 200),
        ("/tests/a%20b/report.html", "elsewhere.test", 403),
        ("/tests/a%20b/plan.json", "localhost", 404),
        ("/../report.html", "localhost", 404),
        ("/linked/report.html", "localhost", 404),
    ],
)
def test_only_the_projects_reports_are_served_and_only_to_this_machine(path, host, status, tmp_path):
    (tmp_path / "p/tests/a b").mkdir(parents=True)
    (tmp_path / "p/linked").symlink_to(tmp_path)
    for name in ("p/tests/a b/report.html", "p/tests/a b/plan.json", "report.html"):
        (tmp_path / name).write_text("content")
    with serving(reports_app(tmp_path / "p")) as address:
        connection = http.client.HTTPConnection(address.removeprefix("http://"))
        connection.request("GET", path, headers={"Host": host})
        answer = connection.getresponse()
        assert (answer.status, answer.read() == b"content") == (status, status == 200)
        connection.close()


def test_a_report_is_linked_as_a_file_unless_it_is_in_a_published_project(tmp_path):
    project, base = tmp_path / "p", "https://reports.test/shop/"
    inside, outside = project / "a b/report.html", tmp_path / "report.html"
    assert report_address(base, project, inside) == "https://reports.test/shop/a%20b/report.html"
    assert report_address("", project, inside) == inside.as_uri()
    assert report_address(base, project, outside) == outside.as_uri()
