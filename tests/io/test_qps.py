import csv
import gzip
import json

import numpy as np
import pytest

from benchmarks import programs
from gramian import solve_qp
from gramian.io.qps import read_qps

FREE = """NAME example
* a comment
OBJSENSE
    MAX
ROWS
 N profit
 L cap
 G floor
 E band
 N spare
COLUMNS
 x profit 4 cap 1
 x band 1 spare 9
 =y profit 6D0 cap 1
 =y floor 1
 z profit -1
RHS
 R cap 3 profit -10
 R band 2
RANGES
 band -1.5
BOUNDS
 FR B x
 UP B =y 8
 LO B z -2
QUADOBJ
 x x -2
 x =y -1
 =y =y -2
ENDATA
"""
FIXED = """NAME          WITH SPACES
ROWS
 N  THE COST
 G  ROW 1
COLUMNS
    X 1       THE COST           1.5   ROW 1               2.
RHS
              ROW 1              -8.
BOUNDS
 UP BND 1     X 1                -1.
ENDATA
"""


@pytest.fixture
def file(tmp_path):
    def write(text, name="problem.qps", encoding="utf-8"):
        content = text.encode(encoding)
        (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    "variant",
    [
        lambda file: file(FREE),
        lambda file: file(FREE, "problem.qps.gz"),
        lambda file: file(FREE.replace("\n", "\r\n\r\n"), encoding="utf-16"),
        lambda file: file(FREE.replace("OBJSENSE\n   ", "objsense").replace(" ", "\t"), encoding="utf-8-sig"),
        lambda file: file(FREE.replace("\n ", "\n")),
        lambda file: file(FREE.replace("QUADOBJ", "QMATRIX\n =y x -1")),
    ],
)
def test_the_command_solves_each_spelling(file, gramian_command, variant):
    result = gramian_command("qp", variant(file), "--json")
    found = json.loads(result.stdout)
    assert (result.exit_code, found["status"]) == (0, "optimal")
    assert found["x"] == pytest.approx({"x": 0.5, "=y": 2.5, "z": -2})
    assert found["objective"] == pytest.approx(21.25)


def test_the_solution_is_written_by_name(file, gramian_command, tmp_path):
    assert "optimal" in gramian_command("qp", file(FREE), "-o", tmp_path / "out.csv").stdout
    rows = {row["name"]: row for row in csv.DictReader((tmp_path / "out.csv").read_text().splitlines())}
    assert list(rows) == ["x", "'=y", "z", "cap", "floor", "band"]
    assert [float(rows["cap"][key]) for key in ("value", "multiplier")] == pytest.approx([3, 0.5])


def test_fixed_form_allows_spaces_and_a_negative_upper_bound(file):
    named = read_qps(file(FIXED))
    assert named.variables == ["X 1"]
    np.testing.assert_allclose(solve_qp(*named.program).x, [-4])


def test_a_conflict_is_named(file, gramian_command):
    result = gramian_command("qp", file(FREE.replace("R band 2", "R band 2 floor 9")))
    assert result.exit_code == 1
    assert "row floor" in result.stderr


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (" z profit -1", " M 'MARKER' 'INTORG'", "line 16: it marks integer"),
        (" FR B x", " BV B x", "line 23: a bound of type BV"),
        ("floor 1", "flor 1", "line 15: 'flor' was not named under ROWS"),
        ("band -1.5", "band -1,5", "line 21: '-1,5' is not"),
        ("ENDATA", "", "cut short"),
        (" =y =y -2", " =y x -1", "line 29: .*QMATRIX"),
        ("QUADOBJ", "QCMATRIX cap", "line 26: .*linear constraints"),
        (" R band 2", " S band 2", "two sets"),
    ],
)
def test_errors_give_the_line(file, old, new, message):
    with pytest.raises(ValueError, match=message):
        read_qps(file(FREE.replace(old, new)))


def test_a_missing_file_is_one_line(gramian_command, tmp_path):
    result = gramian_command("qp", tmp_path / "none.qps")
    assert (result.exit_code, result.stderr.count("\n")) == (2, 1)


def test_published_files_have_the_optima_of_their_matrices(data):
    paths = sorted((data / "qp" / "qps").iterdir())
    assert paths
    for path in paths:
        named, (problem, constant) = read_qps(path), programs.load(path.name.partition(".")[0].upper(), data)
        found, expected = solve_qp(*named.program).objective + named.constant, solve_qp(**problem).objective + constant
        assert found == pytest.approx(expected, rel=1e-7, abs=1e-7), path.name
