"""Labels and models in and out, on the command line."""

import onnx
from typer.testing import CliRunner

from tests.support.client import until
from tests.support.deployment import TOKEN, Process
from tests.support.files import write
from tests.support.palette import picture
from whichnext.cli.main import app


def run(*arguments, **variables):
    environment = {name: str(value) for name, value in {"WHICHNEXT_TOKEN": TOKEN, **variables}.items()}
    return CliRunner().invoke(app, [*map(str, arguments)], env=environment)


def test_from_class_folders_through_a_spreadsheet_to_a_model(tmp_path):
    folder = write(tmp_path / "photos", {name: picture("red") for name in ("cat/1.png", "dog/2.png", "3.png")})
    data = {"WHICHNEXT_DATA": tmp_path / "data"}
    (sheet := tmp_path / "sheet.csv").write_text("File;Class\n3.png;ant\n1.png;dog\n")
    with (
        Process("serve", folder, "--labels-from-folders", "--encoder", "external", **data) as server,
        server.client() as project,
    ):
        assert until(project.labels) == {"cat/1.png": "cat", "dog/2.png": "dog"}
        project.add(["cat/1.png", "dog/2.png"], [[1, 0], [0, 1]])
        refused = run("import-labels", sheet, **data)
        assert (refused.exit_code, "line 2: 'ant' is not a class" in refused.stderr) == (1, True)
        assert run("import-labels", sheet, "--create-classes", **data).stdout == "Labels saved: 2\nNew classes: ant\n"
    assert run("export", "--out", tmp_path / "out.csv", **data).exit_code == 0
    rows = [line.split(",")[:2] for line in (tmp_path / "out.csv").read_text().splitlines()[1:]]
    assert rows == [["3.png", "ant"], ["cat/1.png", "dog"], ["dog/2.png", "dog"]]
    assert run("export-model", "--out", tmp_path / "model.onnx", **data).exit_code == 0
    assert [output.name for output in onnx.load(tmp_path / "model.onnx").graph.output] == ["probabilities", "given"]
