"""Finds the flags that would have no effect in a run, so that it can refuse them."""

from collections.abc import Callable
from dataclasses import fields
from types import SimpleNamespace
from typing import Any

from clinvqa.auto import ARCHITECTURES
from clinvqa.data.arguments import DataArguments
from clinvqa.settings.arguments import ModelArguments, RunArguments
from clinvqa.settings.parsing import Flags, config_fields

# All that matter to a run that does not train.
EVALUATION_FLAGS = {field.name for field in fields(DataArguments)} - {"dataset", "reviews"}
EVALUATION_FLAGS |= {"output_dir", "overwrite_output_dir", "max_eval_samples", "max_predict_samples", "hub_token"}
EVALUATION_FLAGS |= {"per_device_eval_batch_size", "feature_cache", "use_cpu", "disable_tqdm", "model_revision"}
EVALUATION_FLAGS |= {"subgroups"}


def is_lstm(run: Any) -> bool:
    return getattr(run, "question_encoder", None) == "lstm"


def has_linear_scorer(run: Any) -> bool:
    if run.architecture == "q2atransformer":
        return bool(run.head == "linear" or run.shortlist_size or run.product_size or run.image_shortcut)
    return run.architecture == "joint-embedding"


def trains_a_backbone(run: Any) -> bool:
    language = run.architecture == "pitvqa-net" and run.train_language_layers
    return bool(run.train_image_layers or (run.train_text_layers and not is_lstm(run)) or language)


def keeps_views(run: Any) -> bool:
    return run.augment and run.feature_cache and not run.train_image_layers


def picks_an_epoch(run: Any) -> bool:
    watches = run.lr_scheduler_type in ("reduce_lr_on_plateau", "greedy") or run.save_strategy == "best"
    return watches or (run.load_best_model_at_end and validates_and_saves(run))


def validates_and_saves(run: Any) -> bool:
    return "no" not in (run.eval_strategy, run.save_strategy)


# Flags, what they need, and whether a run has that. A config declares the same of its fields.
NEEDS: list[tuple[str, str, Callable[[Any], bool]]] = [
    ("word_vectors", "--question_encoder lstm", is_lstm),
    ("text_backbone", "a question encoder other than the LSTM", lambda run: not is_lstm(run)),
    ("train_text_layers", "a text backbone", lambda run: not is_lstm(run) or run.train_text_layers == -1),
    ("train_language_layers", "--architecture pitvqa-net", lambda run: run.architecture == "pitvqa-net"),
    ("answer_text", "a linear head and a text backbone", lambda run: has_linear_scorer(run) and not is_lstm(run)),
    ("backbone_learning_rate", "a backbone that trains, as with --train_image_layers", trains_a_backbone),
    ("cached_views", "--augment, the feature cache and a frozen image backbone", keeps_views),
    ("question_budget", "epochs in place of --max_steps", lambda run: run.max_steps <= 0),
    ("optim optim_args", "--radam false", lambda run: not run.radam),
    ("optim_args", "another --optim", lambda run: not run.optim.startswith("adamw_torch")),
    (
        "adam_beta1 adam_beta2 adam_epsilon",
        "an --optim of Adam's kind",
        lambda run: run.radam or run.optim not in ("sgd", "adagrad", "adafactor", "rmsprop"),
    ),
    ("warmup_steps", "another --lr_scheduler_type", lambda run: run.lr_scheduler_type != "constant"),
    ("bf16", "--fp16 false", lambda run: not run.fp16),
    ("eval_steps", "--eval_strategy steps", lambda run: run.eval_strategy == "steps"),
    ("save_steps", "--save_strategy steps", lambda run: run.save_strategy == "steps"),
    ("logging_steps", "--logging_strategy steps", lambda run: "steps" in (run.logging_strategy, run.eval_strategy)),
    ("load_best_model_at_end", "an --eval_strategy and a --save_strategy", validates_and_saves),
    ("metric_for_best_model greater_is_better", "--load_best_model_at_end", picks_an_epoch),
    ("hub_private_repo hub_revision", "--push_to_hub", lambda run: run.push_to_hub),
    ("max_predict_samples", "--do_predict", lambda run: run.do_predict),
    ("resume_from_checkpoint", "a run that trains", lambda run: run.do_train),
]


def idle_flags(typed: Flags, values: Flags) -> dict[str, str]:
    """Each typed flag that does nothing beside the run's other `values`, with a message that says why.

    A flag that turns something off, or restates its default, asks for nothing.
    """
    architecture = values.get("architecture", ModelArguments.architecture)
    known = [*fields(ModelArguments), *fields(RunArguments), *config_fields(architecture).values()]
    defaults = {field.name: field.default for field in known}
    foreign = typed.keys() & config_fields(*ARCHITECTURES).keys() - defaults.keys()
    idle = {name: f"--{name} does not apply to the {architecture} architecture." for name in foreign}
    asked = {name for name, default in defaults.items() if typed.get(name) and typed[name] != default}
    run = SimpleNamespace(**defaults | values)
    config = ARCHITECTURES[architecture].config_class()
    config.update({name: getattr(run, name) for name in config_fields(architecture)})
    needs = {name: need for name, need in config.unused_fields().items() if name in asked}
    for names, need, is_met in NEEDS:
        needs |= {name: need for name in asked.intersection(names.split()) if not is_met(run)}
    return idle | {name: f"--{name} would have no effect: it needs {need}." for name, need in needs.items()}
