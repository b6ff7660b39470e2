"""The project's figures as a module of the `evaluate` library."""

import datasets
import evaluate

from clinvqa.evaluation.metrics import flatten, match, score_classes, score_parts


class VQAAccuracy(evaluate.Metric):
    def _info(self) -> evaluate.MetricInfo:
        text = datasets.Value("string")
        return evaluate.MetricInfo(
            description="Exact-match accuracy, balanced accuracy, macro F1 and macro recall of short answers.",
            citation="",
            inputs_description="predictions: answers. references: for each, an answer or a list of accepted answers. "
            "answer_types: optionally, 'open' or 'closed' for each.",
            features=[
                datasets.Features({"predictions": text, "references": datasets.List(text)}),
                datasets.Features({"predictions": text, "references": text}),
            ],
        )

    def _compute(
        self, predictions: list[str], references: list[list[str]] | list[str], answer_types: list[str] | None = None
    ) -> dict[str, float]:
        true, predicted = match(predictions, [[row] if isinstance(row, str) else row for row in references])
        return score_classes(true, predicted) | flatten(score_parts(true, predicted, answer_types or []))
