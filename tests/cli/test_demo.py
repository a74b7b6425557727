import re

from typer.testing import CliRunner

from gramian.cli.app import app


def test_demo_prints_accuracy_time_and_certificate():
    result = CliRunner().invoke(app, ["demo"])
    assert result.exit_code == 0
    assert float(re.search(r"accuracy +([\d.]+)", result.output)[1]) > 0.98
    assert re.search(r"fit time +[\d.]+ ms", result.output)
    assert re.search(r"certificate +optimal", result.output)
