"""The page's parts, and what each of them changes."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import gradio as gr
from jinja2 import PackageLoader

from clinvqa.demo.about import About
from clinvqa.demo.answering import Answerer, Request, View
from clinvqa.explanation import METHODS
from clinvqa.explanation.drawing import overlay, shorten
from clinvqa.processing.pipeline import VQAPipeline
from clinvqa.processing.replies import CANNOT_TELL
from clinvqa.reporting.rendering import environment

TEMPLATES = environment(autoescape=True).overlay(loader=PackageLoader(__package__))


def build_page(vqa: VQAPipeline, about: About) -> gr.Blocks:
    with gr.Blocks(title=f"clinvqa: {about.name}", analytics_enabled=False, fill_width=True) as blocks:
        page = Page(vqa, about)
        page.connect()
    return blocks


class Page:
    """Each control changes the visitor's one `Request`, and all that is shown follows from that."""

    def __init__(self, vqa: VQAPipeline, about: About) -> None:
        self.about, self.reader, self.answerer = about, vqa.reader, Answerer(vqa)
        self.request = gr.State(Request())
        gr.HTML(self.render("heading.html"), elem_id="heading")
        with gr.Row(elem_id="layout"):
            with gr.Column(elem_id="asking"):
                self.add_controls()
                self.answers = gr.HTML(self.render("answers.html", view=View()), elem_id="answers")
            with gr.Column(elem_id="looking"):
                self.add_pictures()
            with gr.Column(elem_id="about"):
                gr.HTML(self.render("about.html"))

    def add_controls(self) -> None:
        with gr.Row(elem_classes="line"):
            self.upload = gr.UploadButton("Choose an image", size="md", min_width=120, elem_id="upload")
            self.sample = gr.Button("Use the sample scan", size="md", min_width=120, visible=bool(self.about.sample))
        with gr.Row(elem_classes="line", equal_height=True):
            self.question = gr.Textbox(
                "", label="Question", placeholder="Your question", max_lines=1, container=False, elem_id="question"
            )
            self.ask = gr.Button("Ask", variant="primary", size="md", scale=0, min_width=70)
        with gr.Row(elem_id="examples", visible=bool(self.about.examples)):
            self.examples = {text: gr.Button(shorten(text, 80), size="sm") for text in self.about.examples}

    def add_pictures(self) -> None:
        self.file_name = gr.HTML(self.render("file_name.html", view=View()), elem_id="file-name")
        self.file_key = gr.Textbox(visible=False)  # tells which file a move of the slider was meant for
        self.frame = gr.Slider(0, 1, 0, step=1, label="Frame", visible=False, buttons=[], elem_id="frame")
        with gr.Row(elem_classes="line"):
            picture = partial(gr.Image, interactive=False, format="jpeg", buttons=["fullscreen"], min_width=120)
            self.image = picture(label="Image", visible=False, elem_id="image")
            self.heat = picture(label="Heat map", visible=False, elem_id="heat")
        self.caption = gr.HTML(elem_id="caption")
        self.answer = gr.Radio([], label="Answer to explain", visible=False, elem_id="answer")
        methods = [(METHODS[name], name) for name in self.answerer.methods()]
        self.method = gr.Radio(methods, value=Request.method, label="The heat map shows", visible=False)

    def connect(self) -> None:
        self.on([self.upload.upload], self.open_file, self.upload, self.question)
        self.on([self.sample.click], self.open_sample, self.question)
        self.on([self.ask.click, self.question.submit], self.ask_question, self.question)
        for text, button in self.examples.items():
            self.on([button.click], partial(self.ask_example, text))
        # Gradio would greet a value that is out of range, or that the last reply has outdated, with a traceback.
        self.on([self.frame.input], self.choose_frame, self.frame, self.question, self.file_key, preprocess=False)
        self.on([self.answer.input], self.choose_answer, self.answer, preprocess=False)
        self.on([self.method.input], lambda request, method: self.show(replace(request, method=method)), self.method)

    def on(self, events: list[Any], change: Callable[..., dict], *controls: Any, preprocess: bool = True) -> None:
        shown = [self.answers, self.file_name, self.file_key, self.image, self.heat, self.caption]
        gr.on(
            events,
            change,
            [self.request, *controls],
            [self.request, self.question, self.frame, self.answer, self.method, *shown],
            preprocess=preprocess,
            trigger_mode="always_last",  # or the last move of the slider could be lost
            concurrency_id="model",  # one queue: changes take effect in their order, and Grad-CAM hooks the one model
            concurrency_limit=1,
            show_progress="minimal",
            show_progress_on=self.answers,
            api_visibility="private",
        )

    def open_file(self, request: Request, file: str | Path, question: str) -> dict:
        request = Request(Path(file), question=question, method=request.method)
        view = self.answerer.view(request)
        slider = gr.Slider(maximum=max(view.frames - 1, 1), value=0, visible=view.frames > 1)
        return self.updates(request, view) | {self.frame: slider, self.file_key: str(hash(request.file))}

    def open_sample(self, request: Request, question: str) -> dict:
        assert self.about.sample
        question = question or next(iter(self.examples), "")
        return self.open_file(request, self.about.sample, question) | {self.question: question}

    def ask_question(self, request: Request, question: str) -> dict:
        return self.show(replace(request, question=question, answer=None))

    def ask_example(self, question: str, request: Request) -> dict:
        return self.ask_question(request, question) | {self.question: question}

    def choose_frame(self, request: Request, frame: float | None, question: str, file_key: str) -> dict:
        if request.file and frame is not None and file_key == str(hash(request.file)):
            last = self.answerer.frames_of(request.file) - 1
            request = replace(request, frame=min(max(round(frame), 0), last))
        return self.ask_question(request, question)

    def choose_answer(self, request: Request, answer: str) -> dict:
        chosen = replace(request, answer=answer)
        view = self.answerer.view(chosen)
        return self.show(request) if view.mistake else self.updates(chosen, view)  # it was for the question before

    def show(self, request: Request) -> dict:
        return self.updates(request, self.answerer.view(request))

    def updates(self, request: Request, view: View) -> dict:
        updates = {
            self.request: request,
            self.answers: self.render("answers.html", view=view),
            self.file_name: self.render("file_name.html", view=view, request=request),
            self.image: gr.Image(view.image, visible=view.image is not None),
        }
        explanation = view.explanation
        if view.image is None or explanation is None or explanation.reason:
            hidden = {self.answer: gr.Radio(visible=False), self.method: gr.Radio(visible=False)}
            return updates | hidden | {self.heat: gr.Image(None, visible=False), self.caption: ""}
        choices = [(shorten(row["answer"], 60), row["answer"]) for row in explanation.answers]
        return updates | {
            self.heat: gr.Image(overlay(view.image, explanation.heat), visible=True),
            self.caption: self.render("caption.html", explanation=explanation),
            self.answer: gr.Radio(choices, value=explanation.answer, visible=len(choices) > 1),
            self.method: gr.Radio(visible=True),
        }

    def render(self, template: str, **values: Any) -> str:
        model = {"about": self.about, "reader": self.reader, "cannot_tell": CANNOT_TELL}
        return TEMPLATES.get_template(template).render(model | values)
