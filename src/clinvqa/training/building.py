"""The model that a run starts from."""

import logging
from typing import Any

import pandas as pd
from transformers import AutoTokenizer

from clinvqa.auto import ARCHITECTURES
from clinvqa.checkpoints import load_checkpoint, locate
from clinvqa.configuration.downloads import download_options
from clinvqa.configuration.errors import InputError
from clinvqa.modeling.backbones import train_top_layers
from clinvqa.modeling.base import VQAModel
from clinvqa.processing.processor import VQAProcessor
from clinvqa.settings.arguments import ModelArguments
from clinvqa.training.answer_text import start_from_answer_text
from clinvqa.training.answers import answer_list
from clinvqa.training.limits import without_private_words
from clinvqa.training.word_vectors import fill_word_vectors, read_word_vectors, word_tokenizer

logger = logging.getLogger(__name__)
NO_BACKBONES = "A new model needs --image_backbone and --text_backbone, or a --recipe that names them."


def starting_model(args: ModelArguments, config: dict[str, Any], train: pd.DataFrame) -> tuple[VQAModel, VQAProcessor]:
    """A new model or a checkpoint that knows the training answers, with the layers frozen that do not train."""
    answers = train["answers"].str[0]
    if args.model_name_or_path:
        model, processor = load_checkpoint(args.model_name_or_path, dtype="float32", **config)
        model = model.with_answers(answer_list(answers, args.min_answer_count, model.config.id2label.values()))
        model.config.temperature = model.config.score_ceiling = 1.0
        model.config.facts = model.config.wordings = None  # it will be fit for what it is trained on now
        model.set_familiar_images(None)
    else:
        model, processor = new_model(args, config, answer_list(answers, args.min_answer_count), train)
    counts = {
        "vision_config": args.train_image_layers,
        "text_config": args.train_text_layers,
        "language_config": args.train_language_layers,
    }
    for role, backbone in model.backbones().items():
        train_top_layers(backbone, counts[role])
    return model, processor


def starting_tokenizer(args: ModelArguments, config: dict[str, Any], train: pd.DataFrame) -> Any:
    """The tokenizer of `starting_model`. An LSTM's is built from the training questions."""
    if args.model_name_or_path:
        place, options = locate(args.model_name_or_path)
        return VQAProcessor.from_pretrained(place, **options).tokenizer
    if config.get("question_encoder") == "lstm":
        return word_tokenizer(without_private_words(train))
    if not args.text_backbone:
        raise InputError(NO_BACKBONES)
    return AutoTokenizer.from_pretrained(args.text_backbone, **download_options(args.text_backbone))


def new_model(
    args: ModelArguments, config: dict[str, Any], answers: list[str], train: pd.DataFrame
) -> tuple[VQAModel, VQAProcessor]:
    lstm = config.get("question_encoder") == "lstm"
    if not args.image_backbone:
        raise InputError(NO_BACKBONES)
    if args.word_vectors and not lstm:
        raise InputError("--word_vectors needs --question_encoder lstm.")
    tokenizer = starting_tokenizer(args, config, train)
    vectors = read_word_vectors(args.word_vectors) if args.word_vectors else None
    if lstm:
        config = (
            config | {"vocab_size": len(tokenizer)} | ({"word_vector_size": vectors.vector_size} if vectors else {})
        )

    backbones = (args.image_backbone, None if lstm else args.text_backbone, args.language_backbone)
    model = ARCHITECTURES[args.architecture].from_backbones(
        *backbones, answers=answers, pretrained=args.pretrained, **config
    )
    if vectors:
        found = fill_word_vectors(model.question_encoder.word_vectors, tokenizer.get_vocab(), vectors)
        logger.info("%s of %s words have a vector in %s", found, len(tokenizer), args.word_vectors)
    processor = VQAProcessor.from_backbones(args.image_backbone, tokenizer, args.image_size)
    if args.answer_text:
        start_from_answer_text(model, processor)
    return model, processor
