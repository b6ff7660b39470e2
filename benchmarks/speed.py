"""Times clinvqa against the papers' plain equations, BLIP-VQA and itself, and prints a Markdown table.

    python benchmarks/speed.py [q2a] [step] [video] [compact] [answers] [cache] [--data FOLDER]

The paper-size models have random weights, which take as long as trained ones. `compact` and `cache` read VQA-RAD from
the `--data` folder. On a GPU, both sides of the paper-size rows run in bf16. A CPU without bf16 instructions trains in
fp32, and skips the rows that answer in bf16.
"""

import argparse
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from copy import deepcopy
from itertools import count, cycle
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import numpy as np
import pandas as pd
import torch
import transformers as tf
from PIL import Image
from timing import HEADER, Race

import clinvqa
from clinvqa.checkpoints import load_pipeline
from clinvqa.cli.ask import answer_frames
from clinvqa.data.video.sampling import sample_frames
from clinvqa.explanation import Explainer
from clinvqa.process import has_fast_bf16
from clinvqa.settings.settings import make_settings
from clinvqa.training.building import starting_model

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import plain
from tiny import tiny_processor

GPU, BF16 = torch.cuda.is_available(), has_fast_bf16()
DEVICE, PLAIN_DTYPE = ("cuda", torch.bfloat16) if GPU else ("cpu", torch.float32)
QUESTIONS = [
    "In which plane was this image taken?",
    "Is there evidence of a pneumothorax on the left side?",
    "What is the surgical phase of the image?",
    "Is the heart enlarged?",
    "Which instrument is at the top right of the image?",
    "How many lesions are present in the liver?",
    "What imaging modality was used?",
    "Where is the abnormality located in this scan?",
]
SEEDS = count()


def new_image(size: tuple[int, int] = (512, 512)) -> Image.Image:
    """Never the same twice, so that no cache answers for the model."""
    return Image.fromarray(np.random.default_rng(next(SEEDS)).integers(256, size=(32, 32, 3), dtype=np.uint8)).resize(
        size
    )


def offline_processor() -> clinvqa.VQAProcessor:
    return clinvqa.VQAProcessor(tf.ViTImageProcessor(), tiny_processor().tokenizer)  # 224 px, and a token for each word


def paper_q2a(**fields: object) -> clinvqa.Q2ATransformerForVQA:
    swin = tf.SwinConfig(embed_dim=128, depths=[2, 2, 18, 2], num_heads=[4, 8, 16, 32])
    return (
        clinvqa.Q2ATransformerForVQA(clinvqa.Q2ATransformerConfig(vision_config=swin, num_labels=458, **fields))
        .to(DEVICE)
        .eval()
    )


def served(model: torch.nn.Module, dtype: torch.dtype) -> clinvqa.VQAPipeline:
    return clinvqa.VQAPipeline(deepcopy(model).to(dtype), processor=offline_processor(), device=DEVICE)


def plain_logits(equations: Callable, vqa: clinvqa.VQAPipeline, images: list, questions: list[str]) -> torch.Tensor:
    inputs = vqa.processor(images, questions).to(DEVICE)
    pixel_values = inputs.pixel_values[inputs.image_index].to(vqa.dtype)
    return equations(vqa.model, pixel_values, inputs.input_ids, inputs.attention_mask)


def q2a(_: Path) -> Iterator[Race]:
    exact = served(paper_q2a(), torch.float32)
    image = new_image()
    with torch.no_grad():
        ours = exact.model(**exact.processor(image, QUESTIONS).to(DEVICE)).logits
        torch.testing.assert_close(
            ours, plain_logits(plain.q2atransformer, exact, [image], QUESTIONS), atol=1e-3 if GPU else 1e-4, rtol=0
        )
    baseline, short = served(exact.model, PLAIN_DTYPE), served(paper_q2a(shortlist_size=16), PLAIN_DTYPE)

    def race(work: str, vqa: clinvqa.VQAPipeline, images: int, questions: list[str], target: str) -> Race:
        rows = [
            {"image": image, "question": text} for image in [new_image() for _ in range(images)] for text in questions
        ]

        @torch.no_grad()
        def theirs() -> None:
            plain_logits(plain.q2atransformer, baseline, [row["image"] for row in rows], questions * images).cpu()

        def ours() -> None:
            vqa.recent_images.features.clear()
            vqa(rows, batch_size=len(rows))

        return Race(f"Q2ATransformer, {work}", "plain", theirs, ours, "2×" if GPU else target)

    images = 128 if GPU else 1
    yield race("8 questions an image, all answers", baseline, images, QUESTIONS, "2.5×")
    yield race("8 questions an image, shortlist", short, images, QUESTIONS, "")
    yield race("one question, all answers", baseline, 1, QUESTIONS[:1], "")
    yield race("one question, shortlist", short, 1, QUESTIONS[:1], "")
    if BF16 and not GPU:
        fast = served(short.model, torch.bfloat16)
        yield race("8 questions an image, bf16, shortlist", fast, images, QUESTIONS, "8×")
        yield race("one question, bf16, shortlist", fast, 1, QUESTIONS[:1], "2×")


def training_step(model: torch.nn.Module, loss: Callable[[], torch.Tensor], bf16: bool) -> Callable[[], None]:
    optimizer = torch.optim.AdamW([weight for weight in model.parameters() if weight.requires_grad], 1e-5, fused=True)

    def step() -> None:
        with torch.autocast(DEVICE, torch.bfloat16, enabled=bf16):
            value = loss()
        value.backward()
        optimizer.step()
        optimizer.zero_grad()

    return step


def step(_: Path) -> Iterator[Race]:
    pictures = [new_image() for _ in range(32 if GPU else 1)]
    batch = offline_processor()([image for image in pictures for _ in QUESTIONS], QUESTIONS * len(pictures)).to(DEVICE)
    labels, baseline = torch.arange(len(batch.input_ids), device=DEVICE), paper_q2a().train()

    def plain_loss() -> torch.Tensor:
        logits = plain.q2atransformer(
            baseline, batch.pixel_values[batch.image_index], batch.input_ids, batch.attention_mask
        )
        return plain.asymmetric_loss(logits.float(), labels)

    theirs = training_step(baseline, plain_loss, bf16=GPU)
    for work, size in {"all answers": None, "shortlist": 16}.items():
        model = paper_q2a(shortlist_size=size).train()
        ours = training_step(model, lambda model=model: model(**batch, labels=labels).loss, BF16)
        title = f"Q2ATransformer, a training step, {'bf16' if BF16 else 'fp32'}, {work}"
        yield Race(title, "plain", theirs, ours, "2×" if GPU else "4×", 3)


def write_video(path: Path, frames: int, rate: int, size: tuple[int, int]) -> None:
    with av.open(path, "w") as file:
        stream = file.add_stream("h264", rate=rate, width=size[0], height=size[1], options={"preset": "ultrafast"})
        for number in range(frames):
            if number % rate == 0:
                frame = av.VideoFrame.from_image(new_image(size)).reformat(format="yuv420p")
            frame.pts = number
            file.mux(stream.encode(frame))
        file.mux(stream.encode())


def video(_: Path) -> Iterator[Race]:
    config = clinvqa.PitVQANetConfig(text_config=tf.BlipTextConfig(num_attention_heads=12), num_labels=59)
    model, frames = clinvqa.PitVQANetForVQA(config).to(DEVICE), 160 if GPU else 2
    baseline = served(model, PLAIN_DTYPE)
    with TemporaryDirectory() as folder:
        write_video(path := Path(folder, "operation.mp4"), frames, 1, (1280, 720))

        @torch.no_grad()
        def theirs() -> None:
            for _, frame in sample_frames(path, 1):
                plain_logits(plain.pitvqa_net, baseline, [frame], QUESTIONS).cpu()

        def ours(vqa: clinvqa.VQAPipeline) -> None:
            vqa.recent_images.features.clear()
            list(answer_frames(vqa, sample_frames(path, 1), QUESTIONS))

        on_cpu = {torch.float32: "4×"} | ({torch.bfloat16: "8×"} if BF16 else {})
        targets = {torch.bfloat16: "2×, 30 frames/s"} if GPU else on_cpu
        for dtype, target in targets.items():
            vqa, work = served(model, dtype), f"PitVQA-Net on 720p video, 8 questions a frame, {str(dtype)[6:]}"
            yield Race(work, "plain", theirs, lambda vqa=vqa: ours(vqa), target, 3, frames)


def compact_pipeline(answers: int) -> clinvqa.VQAPipeline:
    """What the recipe builds, before it is trained."""
    settings = make_settings(recipe="q2a-compact", answer_text=False)
    rows = pd.DataFrame({"question": "?", "answers": [[str(number)] for number in range(answers)]})
    model, processor = starting_model(settings.model, settings.config, rows)
    return clinvqa.VQAPipeline(model, processor=processor, device=DEVICE)


def compact(data: Path) -> Iterator[Race]:
    name, files = "Salesforce/blip-vqa-base", sorted((data / "vqa-rad-mmq" / "images").glob("*.jpg"))
    blip, processor = (
        tf.BlipForQuestionAnswering.from_pretrained(name).to(DEVICE),
        tf.BlipProcessor.from_pretrained(name),
    )

    def blip_answer(file: Path) -> str:
        inputs = processor(Image.open(file).convert("RGB"), QUESTIONS[0], return_tensors="pt").to(DEVICE)
        return processor.decode(blip.generate(**inputs, max_new_tokens=20)[0], skip_special_tokens=True)

    for title, vqa in {"The packaged model": load_pipeline(), "`q2a-compact`": compact_pipeline(458)}.items():
        theirs, ours = iter(files), iter(files)
        yield Race(
            f"{title}, a JPEG and one question",
            "BLIP-VQA",
            lambda theirs=theirs: blip_answer(next(theirs)),
            lambda vqa=vqa, ours=ours: vqa(next(ours), QUESTIONS[0]),
            "20×" if "compact" in title else "",
            21,
        )
    first, again, others = iter(files[50:]), iter(files[50:]), cycle(QUESTIONS[1:])
    yield Race(
        "A further question",
        "the first",
        lambda: vqa(next(first), QUESTIONS[0]),
        lambda: vqa(next(again), next(others)),
        "4×",
        21,
    )
    explainer = Explainer(vqa, files[0])
    yield Race(
        "Explaining a further question",
        "the first",
        lambda: Explainer(vqa, next(first)).explain(QUESTIONS[0]),
        lambda: explainer.explain(QUESTIONS[0]),
        repeats=21,
    )


def answers(_: Path) -> Iterator[Race]:
    served_models = [compact_pipeline(size) for size in (5000, 500)]
    models = [vqa.model for vqa in served_models]
    yield Race(
        "Inference, 500 answers",
        "5,000 answers",
        *(lambda vqa=vqa: vqa(new_image(), QUESTIONS) for vqa in served_models),
        "≤ 1.3×",
        21,
    )

    batch = served_models[0].processor([new_image() for _ in range(64)], QUESTIONS * 8).to(DEVICE)
    with torch.no_grad():
        batch["image_features"] = models[0].encode_images(batch.pop("pixel_values"))
        batch["question_features"] = models[0].encode_questions(batch["input_ids"], batch["attention_mask"])
    batch["labels"] = torch.arange(64, device=DEVICE)
    steps = [training_step(model.train(), lambda model=model: model(**batch).loss, BF16) for model in models]
    yield Race("A training step, 500 answers", "5,000 answers", *steps, "≤ 1.3×", 21)


def cache(data: Path) -> Iterator[Race]:
    def train(*more: str) -> None:
        with TemporaryDirectory() as folder:
            command = ["clinvqa", "train", "--dataset", data / "vqa-rad-mmq", "--cache_dir", folder, *more]
            command += ["--calibration_twin", "false"]
            subprocess.run([*command, "--output_dir", f"{folder}/out"], check=True, capture_output=True)

    yield Race(
        "A whole `q2a-compact` run on VQA-RAD", "no cache", lambda: train("--feature_cache", "false"), train, "10×", 0
    )


GROUPS = {group.__name__: group for group in (q2a, step, video, compact, answers, cache)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("groups", nargs="*", default=list(GROUPS))
    parser.add_argument("--data", type=Path, default=os.environ.get("CLINVQA_DATA", "data"))
    args = parser.parse_args()
    print(HEADER)
    for group in args.groups:
        for race in GROUPS[group](args.data):
            print(race.run(), flush=True)
