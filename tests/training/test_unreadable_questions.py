import json

import pytest
from tiny import tiny_processor

from clinvqa.cli import main
from clinvqa.runs.questions import question_faults
from clinvqa.training.word_vectors import word_tokenizer

CHINESE, LONG = "这是什么器官？", "is it " * 20  # noqa: RUF001


def test_unreadable_questions_are_bad_rows(workshop, train, refusal, tmp_path, caplog):
    table = tmp_path / "table.csv"
    more = f"patient0.png,{CHINESE},liver\npatient1.png,{LONG},spleen\n"
    table.write_text((workshop / "table.csv").read_text() + more, encoding="utf-8")
    data = ["--dataset", str(table), "--image_dir", str(workshop)]
    message = refusal(train, tmp_path / "out", *data)
    assert "2 of 101 rows cannot be used" in message
    assert "row 101: the tokenizer does not know the script" in message
    assert "paraphrase-multilingual-MiniLM-L12-v2" in message
    assert "row 102: the question" in message

    figures = train(tmp_path / "out", *data, "--skip_bad_rows", "--min_answer_count", 1)
    assert figures["skipped_rows"] == 2
    assert not {"liver", "spleen"} & set(json.loads((tmp_path / "out" / "config.json").read_text())["label2id"])

    main(["train", "--model_name_or_path", str(tmp_path / "out"), "--do_predict", *data, "--skip_bad_rows",
          "--output_dir", str(tmp_path / "again")])  # fmt: skip
    assert "cut as it was then" in caplog.text
    assert json.loads((tmp_path / "again" / "all_results.json").read_text())["skipped_rows"] == 2


@pytest.mark.parametrize(
    ("trained_on", "unreadable"),
    [(None, [CHINESE, "Это печень?"]), (["which side?"], [CHINESE, "Это печень?"]), (["Где опухоль?"], [])],
)
def test_only_an_unknown_script_counts_and_never_an_unknown_word(trained_on, unreadable):
    tokenizer = word_tokenizer(trained_on) if trained_on else tiny_processor().tokenizer
    questions = ["Hepatomegaly?", "Größe der Läsion?", "is this scan in the β plane?", CHINESE, "Это печень?"]
    assert list(question_faults(questions, tokenizer)) == unreadable
