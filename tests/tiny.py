"""Tiny random models of every architecture and variant, and inputs for them."""

import numpy as np
import torch
import transformers as tf
from PIL import Image

from clinvqa import VQAProcessor
from clinvqa.auto import ARCHITECTURES

ANSWERS = ["axial", "left", "no", "right", "yes", "ct"]
QUESTIONS = ["is there a lesion?", "which side?", "in which plane is this scan?", "is this a ct scan or is it not?"]
SIZE = 32
WORDS = "a ct how in is it lesion look not of or plane scan side the there this what where which does ?"
VOCABULARY = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS.split()]

LAYERS = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}
TEXT = {**LAYERS, "vocab_size": len(VOCABULARY), "max_position_embeddings": 40, "bos_token_id": 2, "eos_token_id": 3}
PATCHES = {**LAYERS, "image_size": SIZE, "patch_size": 8}
BACKBONES = {
    "swin": lambda: tf.SwinConfig(image_size=SIZE, embed_dim=8, depths=[1, 1], num_heads=[2, 2], window_size=2),
    "dinov2": lambda: tf.Dinov2Config(**PATCHES),
    "vit": lambda: tf.ViTConfig(**PATCHES),
    "siglip": lambda: tf.SiglipVisionConfig(**PATCHES),
    "resnet": lambda: tf.ResNetConfig(embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1]),
    "timm": lambda: tf.TimmWrapperConfig(architecture="test_resnet"),
    "blip_vision": lambda: tf.BlipVisionConfig(**PATCHES, initializer_range=0.02),
    "clip_vision": lambda: tf.CLIPVisionConfig(**PATCHES),
    "bert": lambda: tf.BertConfig(**TEXT),
    "blip_text": lambda: tf.BlipTextConfig(**TEXT, encoder_hidden_size=16, sep_token_id=3, initializer_range=0.2),
    "clip_text": lambda: tf.CLIPTextConfig(**TEXT),
    "gpt2": lambda: tf.GPT2Config(n_embd=16, n_layer=1, n_head=2, vocab_size=8, bos_token_id=0, eos_token_id=0),
    "biogpt": lambda: tf.BioGptConfig(**{**TEXT, "hidden_size": 24}),
}

Q2A = {
    "hidden_size": 24,
    "num_fusion_heads": 2,
    "fusion_intermediate_size": 32,
    "answer_size": 16,
    "num_decoder_heads": 2,
    "decoder_intermediate_size": 32,
}
PRODUCT = {**Q2A, "product_size": 16, "product_dropout": 0.0, "image_shortcut": True, "loss": "cross_entropy"}
JOINT = {"hidden_size": 24, "vocab_size": len(VOCABULARY), "word_vector_size": 8}
BLIP = ["blip_vision", "blip_text"]
VARIANTS = {
    "q2a": ("q2atransformer", ["swin", "bert"], Q2A),
    "q2a-shortlist": (
        "q2atransformer",
        ["dinov2", "bert"],
        {**Q2A, "shortlist_size": 3, "image_shortcut": True, "grid_size": 2, "loss": "cross_entropy"},
    ),
    "q2a-product": ("q2atransformer", ["dinov2", "bert"], {**PRODUCT, "shortlist_size": 3, "grid_size": 2}),
    "q2a-product-all": ("q2atransformer", ["dinov2", "bert"], {**PRODUCT, "grid_size": 2}),
    "q2a-product-inner": (
        "q2atransformer",
        ["swin", "bert"],
        {**PRODUCT, "head": "linear", "num_inner_layers": 2, "product_shortcut": True},
    ),
    "q2a-linear": ("q2atransformer", ["vit", "bert"], {**Q2A, "head": "linear"}),
    "q2a-san": ("q2atransformer", ["resnet", "bert"], {**Q2A, "fusion": "san"}),
    "q2a-san-linear": (
        "q2atransformer",
        ["siglip", "bert"],
        {**Q2A, "fusion": "san", "head": "linear", "grid_size": 2},
    ),
    "q2a-ban": ("q2atransformer", ["swin", "bert"], {**Q2A, "fusion": "ban", "answer_size": 32}),
    "q2a-ban-linear": ("q2atransformer", ["swin", "bert"], {**Q2A, "fusion": "ban", "head": "linear"}),
    "pitvqa": ("pitvqa-net", [*BLIP, "gpt2"], {"excitation_size": 16}),
    "pitvqa-bert": ("pitvqa-net", [*BLIP, "bert"], {"excitation_size": 16}),
    "pitvqa-no-excitation": ("pitvqa-net", [*BLIP, "gpt2"], {"excitation": False, "image_shortcut": True}),
    "pitvqa-clip": ("pitvqa-net", ["clip_vision", "clip_text", "gpt2"], {"excitation_size": 16}),
    "pitvqa-clip-biogpt": ("pitvqa-net", ["clip_vision", "clip_text", "biogpt"], {"excitation_size": 16}),
    "joint": ("joint-embedding", ["resnet", "bert"], JOINT),
    "joint-lstm": ("joint-embedding", ["timm", "bert"], {**JOINT, "question_encoder": "lstm"}),
    "joint-san": ("joint-embedding", ["resnet", "bert"], {**JOINT, "fusion": "san"}),
}


def tiny_model(variant="q2a", **fields):
    architecture, backbones, own = VARIANTS[variant]
    roles = ("vision_config", "text_config", "language_config")
    configs = {role: BACKBONES[name]() for role, name in zip(roles, backbones, strict=False)}
    model_class = ARCHITECTURES[architecture]
    torch.manual_seed(0)
    config = model_class.config_class(
        **{"id2label": dict(enumerate(ANSWERS)), "dropout": 0.0, **configs, **own, **fields}
    )
    return model_class(config).eval()


def tiny_processor():
    tokenizer = tf.BertTokenizer(vocab={word: index for index, word in enumerate(VOCABULARY)}, model_max_length=32)
    return VQAProcessor(tf.ViTImageProcessor(size={"height": SIZE, "width": SIZE}), tokenizer)


def tiny_image(seed, size=(48, 40)):
    random = np.random.default_rng(seed)
    pixels = random.integers(64, size=(4, 4, 3)) + random.integers(192, size=3)
    return Image.fromarray(pixels.astype(np.uint8)).resize(size)
