import pytest

from clinvqa.cli import main
from clinvqa.cli.questions import is_file_name


@pytest.mark.parametrize(
    "arguments",
    [
        ["ask", "0.png", "1.png", "Which plane?"],
        ["ask", "0.png", "Which plane?", "IM0001"],
        ["ask", "0.png", "IM0001#3", "Which plane?"],
        ["ask", "0.png", "series", "Which plane?"],
        ["ask", "0.png", "mistyped scan.DCM", "Which plane?"],
        ["ask", "0.png", "./IM0002", "Which plane?"],
        ["ask", "Which plane?", "0.png"],
        ["explain", "0.png", "1.png", "--output", "map.png"],
    ],
)
def test_a_file_is_never_taken_for_a_question(folder, monkeypatch, capsys, arguments):
    monkeypatch.chdir(folder)
    (folder / "IM0001").touch()
    (folder / "series").mkdir()
    with pytest.raises(SystemExit, match="2"):
        main(arguments)
    assert "where a question is expected" in capsys.readouterr().err


@pytest.mark.parametrize("question", ["series?", "CT/MRI", "Is this a .dcm?", "Is rib #3 broken", "why " * 500])
def test_a_question_is_no_file(folder, monkeypatch, question):
    monkeypatch.chdir(folder)
    (folder / "series").mkdir()
    assert not is_file_name(question)
