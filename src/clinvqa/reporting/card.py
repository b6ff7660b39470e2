"""The model card. It leaves the machine, so of the dataset it holds only the names of facts and their values."""

import json
import re

from huggingface_hub import EvalResult, ModelCardData
from transformers import PreTrainedConfig

from clinvqa.evaluation.clinical.diagnostics import Diagnosis
from clinvqa.explanation.drawing import shorten
from clinvqa.processing.questions.reader import Reader
from clinvqa.reporting import diagnostics, figures
from clinvqa.reporting.rendering import code_block, render_markdown
from clinvqa.reporting.run import Run

TASK = "visual-question-answering"
CATEGORIES_SHOWN = 20
USAGE = """\
from transformers import pipeline

vqa = pipeline("{task}", model={model}, trust_remote_code=True)
vqa(image="IMAGE", question="QUESTION", top_k=3)  # [{{"score": …, "answer": …}}, …]"""


def model_card(run: Run, config: PreTrainedConfig) -> str:
    # Any other source is named after the user's file or folder.
    dataset = run.source.name if run.source.hub_id or run.source.credit else None
    splits = figures.scored_splits(run)
    split = next(iter(splits), None)
    reader = Reader(config)
    body = render_markdown(
        "card.md",
        run=run,
        config=config,
        dataset=dataset,
        splits=splits,
        split=split,
        parts=parts(run, split) if split else [],
        usage=code_block(USAGE.format(task=TASK, model=json.dumps(run.name)), "python"),
        command=code_block(run.command, "sh"),
        figures=figures,
        diagnostics=diagnostics,
        diagnoses=public_diagnoses(run.evaluations[split].diagnoses, reader) if split else [],
        reader=reader,
    )
    return f"---\n{metadata(run, config, dataset or 'private dataset').to_yaml()}\n---\n\n{body}"


def metadata(run: Run, config: PreTrainedConfig, dataset: str) -> ModelCardData:
    """Without a `license`: that is for the weights' owner to choose, within the terms of the data and the backbones."""
    results = [
        EvalResult(
            task_type=TASK,
            dataset_type=run.source.hub_id or "-".join(re.findall("[a-z0-9]+", dataset.lower())) or "dataset",
            dataset_name=shorten(dataset, 100),
            dataset_split=split,
            metric_type=key,
            metric_name=name,
            metric_value=round(float(values[key]), 4),
        )
        for split, values in figures.scored_splits(run).items()
        for key, (name, _) in figures.FIGURES.items()
        if key in values
    ]
    return ModelCardData(
        model_name=shorten(run.name, 100) if results else None,
        eval_results=results or None,
        library_name="transformers",
        pipeline_tag=TASK,
        tags=["medical", "clinvqa", config.model_type],
        base_model=run.backbones or None,
        datasets=[run.source.hub_id] if run.source.hub_id else None,
    )


def public_diagnoses(diagnoses: list[Diagnosis], reader: Reader) -> list[Diagnosis]:
    """Those whose names the config holds anyway: no question, and no value that only held-out rows have."""
    public = {(fact.name, name) for fact in reader.facts.values() for name in fact.classes}
    return [found for found in diagnoses if found.target.fact and (found.target.fact.name, found.target.name) in public]


def parts(run: Run, split: str) -> list[figures.Part]:
    """The answer types and the largest categories, but for any that only one patient has: it may describe them."""
    evaluation = run.evaluations[split]
    groups = evaluation.rows.groupby("category")["group"].nunique()
    types = {figures.ANSWER_TYPES.get(name, name): part for name, part in evaluation.by_answer_type.items()}
    categories = {name: part for name, part in evaluation.by_category.items() if groups[name] > 1}
    return [part for kind in (types, categories) for part in figures.largest_parts(kind, CATEGORIES_SHOWN)]
