"""The steps that make a `Run` of a model and add its figures."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from clinvqa.data.table import Splits
from clinvqa.evaluation.audit import audit
from clinvqa.evaluation.clinical.subgroups import find_subgroups, subgroup_columns
from clinvqa.evaluation.results import Evaluation
from clinvqa.processing.pipeline import VQAPipeline
from clinvqa.reporting.run import Run
from clinvqa.runs.learning import Learned, chosen_rows, examiner
from clinvqa.runs.provenance import Seen
from clinvqa.settings.settings import Settings, is_local


def describe(splits: Splits, settings: Settings, learned: Learned | None = None, vqa: VQAPipeline | None = None) -> Run:
    """The run of a model that has just been `learned`, of one that was loaded, or of neither, before any test."""
    vqa = learned.pipeline if learned else vqa
    seen = set(chosen_rows(splits, "train", settings.run)["digest"])
    if vqa:
        seen |= Seen.load(vqa.model.config.trained_on, settings.data).images
    test = set(chosen_rows(splits, "test", settings.run)["digest"])
    run = Run(
        name=settings.run.hub_model_id or Path(settings.run.output_dir).resolve().name,
        source=splits.source,
        command=settings.command(splits.source.hub_id),
        evaluations={},
        backbones=public_parts(settings) if vqa else [],
        skipped_rows=splits.skipped,
        shared_images=len(test & seen) / max(len(test), 1),
        split_caveats=audit(splits).caveats(),
        pipeline=vqa,
    )
    if not learned:
        return run
    return replace(
        run,
        evaluations={"validation": with_subgroups(learned.validation, splits, settings)} if learned.validation else {},
        train_samples=int(learned.fit.figures["train_samples"]),
        training_figures=learned.fit.figures,
        history=learned.fit.history,
    )


def tested(run: Run, splits: Splits, settings: Settings, split: str = "test") -> Run:
    """The run with its model's figures on that split, if it has rows."""
    args = settings.run
    rows, train = chosen_rows(splits, split, args), chosen_rows(splits, "train", args)
    if rows.empty or run.pipeline is None or not args.should_save:  # one process answers, so each question counts once
        return run
    if args.do_train and args.refit:
        train = pd.concat([train, chosen_rows(splits, "validation", args)], ignore_index=True)
    evaluation = examiner(run.pipeline, settings).assess(rows, train, splits.facts)
    return replace(run, evaluations=run.evaluations | {split: with_subgroups(evaluation, splits, settings)})


def with_subgroups(evaluation: Evaluation, splits: Splits, settings: Settings) -> Evaluation:
    rows, columns = evaluation.rows.dropna(subset="correct"), subgroup_columns(splits, settings.run.subgroups)
    return replace(evaluation, subgroups=find_subgroups(rows, evaluation.diagnoses, columns))


def public_parts(settings: Settings) -> list[str]:
    """The Hub ids of what the model started from."""
    model = settings.model
    parts = [model.image_backbone, model.text_backbone, model.language_backbone] if model.pretrained else []
    if settings.config.get("question_encoder") == "lstm":
        parts = parts[:1]
    if model.model_name_or_path:
        parts = [model.model_name_or_path]
    return list(dict.fromkeys(part.partition("@")[0] for part in parts if part and not is_local(part)))
