import pytest

from ctxload_assets.actions.learn import learn, learning, outdated_weeks
from ctxload_assets.errors import InputError
from ctxload_assets.learning.publish import publish
from ctxload_assets.learning.snapshot import learned
from ctxload_tests.support import (
    JOURNEYS,
    at,
    learned_project,
    line,
    log_text,
    make_project,
    query,
    tables,
    traffic,
)

GROUPS = {"k": 4, "initial_weeks": 2, "min_new_group": 30}
NEWCOMERS = {"app": ["/app/feed", "/app/feed", "/app/wishes"]}
# Sessions cross each week's edge, and a new kind of user comes in the fourth week.
ROWS = sorted(traffic(5, 150) + traffic(2, 60, seed=1, journeys=NEWCOMERS, first_week=3))
FILES = {
    f"week-{n}": log_text(row for row in ROWS if at(weeks=n) <= row[0] < at(weeks=n + 1)) for n in range(5)
}


def everything(project):
    names = ("transitions", "think_times", "urls", "members")
    return tables(project), [
        [week.table(name).rows() for name in names] for week in learned(project).stage("intensity")
    ]


@pytest.fixture(scope="module")
def at_once(tmp_path_factory):
    return everything(learned_project(tmp_path_factory.mktemp("once"), FILES, groups=GROUPS))


def test_logs_that_arrive_week_by_week_give_the_same_tables(at_once, tmp_path):
    for name, text in FILES.items():
        project = learned_project(tmp_path, {name: text}, groups=GROUPS)
    assert everything(project) == at_once
    assert at_once[0]["groups"][-1][1:3] == ("feed-wishes", at(weeks=3).date())


def test_a_file_that_grows_by_days_gives_the_same_tables(at_once, tmp_path):
    for days in (1, 9, 14, 23, 27, 35):
        project = learned_project(tmp_path, [row for row in ROWS if row[0] < at(days=days)], groups=GROUPS)
    assert everything(project) == at_once


def test_a_new_week_recomputes_only_itself_and_the_edge_before_it(tmp_path):
    project = learned_project(tmp_path, dict(list(FILES.items())[:4]), groups=GROUPS)
    before = learned(project).folders()
    learned_project(tmp_path, {"week-4": FILES["week-4"]}, groups=GROUPS)
    assert {folder.parent.name for folder in learned(project).folders() - before} == {
        "2025-03-24",
        "2025-03-31",
    }
    with learning(project, read_logs=True) as stages:
        assert outdated_weeks(stages) == []


def test_late_files_and_retention_change_the_counts_but_not_what_an_id_means(tmp_path):
    project = learned_project(tmp_path, FILES, groups=GROUPS)
    groups = query(project, "SELECT group_id, name FROM groups")
    model = learned(project).model.table("centers")
    for name in FILES:
        (tmp_path / "logs" / name).unlink()
    late = traffic(2, 500, seed=2, journeys={"late": ["/x", "/y"], **JOURNEYS}, first_week=-1)
    status = learn(make_project(tmp_path, {"late": log_text(late)}, groups=GROUPS))
    assert (status["lines"]["kept"], status["weeks"]) == (len(ROWS) + len(late), 6)
    assert query(project, "SELECT sum(requests) FROM intensity") == [(len(ROWS) + len(late),)]
    assert query(project, "SELECT group_id, name FROM groups") == groups
    assert learned(project).model.table("centers").equals(model)


def test_changed_settings_and_reclustering_give_new_ids_and_renaming_does_not(tmp_path):
    def ids(**groups):
        project = learned_project(tmp_path, dict(list(FILES.items())[:3]), groups=GROUPS | groups)
        return dict(query(project, "SELECT group_id, name FROM groups WHERE group_id >= 0"))

    assert list(ids()) == [0, 1, 2, 3]
    assert ids(names={1: "buyers"})[1] == "buyers"
    assert list(ids(k=2)) == [4, 5]
    with learning(make_project(tmp_path, groups=GROUPS | {"k": 2})) as stages:
        stages.recluster()
    assert list(ids(k=2)) == [6, 7]


def test_changed_exclusions_apply_to_files_that_are_gone(tmp_path):
    learned_project(tmp_path, {"a": line(at()) + line(at(), url="/a.css")})
    (tmp_path / "logs/a").unlink()
    assert learn(make_project(tmp_path, exclude={"static": False}))["lines"]["kept"] == 2


def test_weeks_learned_one_at_a_time_give_the_same_tables_and_need_their_predecessor(at_once, tmp_path):
    project = make_project(tmp_path, FILES, groups=GROUPS)
    with learning(project) as stages, pytest.raises(InputError, match="builds on the week of 2025-03-03"):
        stages.require_predecessor(stages.weeks[1], "model")
    for week in stages.weeks:
        with learning(project) as stages:
            stages.require_predecessor(week, "model")
            publish(stages, stages.through(week))
    assert everything(project) == at_once


@pytest.mark.parametrize(("url", "sessions"), [("/", 1), ("/only.css", 0)])
def test_a_log_of_one_line_learns(url, sessions, tmp_path):
    status = learn(make_project(tmp_path, {"a": line(at(days=6, hours=23, minutes=59), url=url)}, groups={}))
    assert (status["sessions"], status["groups"], status["weeks"]) == (sessions, sessions, 1)


def test_a_week_of_only_excluded_requests_and_a_week_without_logs_are_passed_over(tmp_path):
    logs = {"a": line(at(weeks=-1), url="/a.css"), "b": FILES["week-0"], "c": FILES["week-2"]}
    logs["d"] = line(at(weeks=3, days=1), url="/a.css") + line(at(weeks=4))
    status = learn(make_project(tmp_path, logs))
    assert (status["weeks"], status["provisional"]) == (5, False)
