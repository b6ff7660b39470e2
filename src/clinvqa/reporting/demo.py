"""The page of `clinvqa demo`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from importlib.resources import files
from tempfile import TemporaryDirectory

import gradio as gr
from PIL import Image

from clinvqa.configuration.errors import InputError
from clinvqa.explanation import METHODS, Explainer
from clinvqa.explanation.drawing import fit, overlay
from clinvqa.processing.images import read_image
from clinvqa.processing.pipeline import VQAPipeline
from clinvqa.reporting.rendering import render_html

SIDE = 1024  # pixels
IMAGES_KEPT = 4
INTRODUCTION = """\
# Ask about a medical image
For research only: this is not a medical device. Images stay on this computer and are deleted when the demo stops."""
FIRST_STEP = "Add an image, then ask a question about it."

View = tuple[Image.Image | None, Image.Image | None, str]  # the image, its heat map, and the answers as HTML


@contextmanager
def serving(vqa: VQAPipeline, port: int | None = None) -> Iterator[str]:
    """Runs the demo and gives its address. Gradio would take any option left out here from the environment."""
    with TemporaryDirectory(prefix="clinvqa-demo-") as uploads:
        os.environ["GRADIO_TEMP_DIR"] = uploads  # Gradio has no argument for it
        page = build_page(vqa)
        try:
            yield page.launch(
                server_name="127.0.0.1",
                server_port=port,
                share=False,
                run_history=False,
                mcp_server=False,
                ssr_mode=False,
                enable_monitoring=False,
                prevent_thread_lock=True,
                quiet=True,
                footer_links=[],
                theme=gr.themes.Default(primary_hue="blue", font=["system-ui", "sans-serif"]),
                css=(files(__package__) / "templates" / "demo.css").read_text(encoding="utf-8"),
            )[1]
        finally:
            page.close(verbose=False)


def build_page(vqa: VQAPipeline) -> gr.Blocks:
    @lru_cache(IMAGES_KEPT)
    def explainer_of(file: bytes, frame: str) -> Explainer:
        if frame and not frame.isdecimal():
            raise InputError(f"The frame is {frame!r}, but must be a number from 0.")
        return Explainer(vqa, read_image(file, int(frame) if frame else None))

    def respond(file: bytes | None, frame: str, question: str, answer: str, method: str) -> View:
        if file is None:
            return None, None, message(FIRST_STEP)
        image = None
        try:
            explainer = explainer_of(file, frame.strip())
            image = fit(explainer.image, SIDE)
            if not question.strip():
                return image, None, message("Now ask a question about the image.")
            explanation = explainer.explain(question, answer.strip() or None, method)
        except InputError as error:
            return image, None, message(str(error), "mistake")
        return image, overlay(image, explanation.heat), render_html("demo.html", explanation=explanation)

    with gr.Blocks(title="clinvqa", analytics_enabled=False, fill_width=True) as page:
        gr.Markdown(INTRODUCTION)
        with gr.Row():
            with gr.Column(scale=1):
                file = gr.File(label="1. Image: JPEG, PNG, TIFF or DICOM", type="binary", height=150)
                question = gr.Textbox("", label="2. Question", placeholder="Is there a pleural effusion?", max_lines=1)
                ask = gr.Button("Ask", variant="primary")
                with gr.Accordion("More options", open=False):
                    answer = gr.Textbox("", label="Explain another answer", placeholder="The best answer", max_lines=1)
                    choices = [(caption, name) for name, caption in METHODS.items()]
                    method = gr.Radio(choices, value="grad-cam", label="The heat map shows")
                    frame = gr.Textbox("", label="Frame", info="For a file with several frames, from 0.", max_lines=1)
            with gr.Column(scale=2):
                with gr.Row():
                    pictures = [
                        gr.Image(label=label, interactive=False, format="jpeg", height=380, buttons=["fullscreen"])
                        for label in ("Image", "Heat map")
                    ]
                answers = gr.HTML(message(FIRST_STEP), elem_id="answers")
        gr.on(
            [file.change, ask.click, question.submit, answer.submit, frame.submit, method.change],
            respond,
            [file, frame, question, answer, method],
            [*pictures, answers],
            trigger_mode="always_last",  # or a new image could stay beside the last one's answer
            concurrency_limit=1,  # Grad-CAM hooks the one model
            api_visibility="private",
        )
    return page


def message(text: str, kind: str = "hint") -> str:
    return render_html("demo.html", explanation=None, text=text, kind=kind)
