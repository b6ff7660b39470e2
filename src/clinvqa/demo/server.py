"""Serves the page to this computer alone."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from tempfile import TemporaryDirectory

import gradio as gr

from clinvqa.configuration.errors import InputError
from clinvqa.demo import HOST
from clinvqa.demo.about import About
from clinvqa.demo.page import build_page
from clinvqa.processing.pipeline import VQAPipeline

# Gradio's own shades of these have less than the contrast of 4.5:1 that small text needs.
THEME = gr.themes.Default(primary_hue="blue", font=["system-ui", "sans-serif"]).set(
    body_text_color_subdued="*neutral_600",
    body_text_color_subdued_dark="*neutral_300",
    input_placeholder_color="*neutral_500",
    input_placeholder_color_dark="*neutral_400",
    button_primary_background_fill="*primary_600",
    button_primary_background_fill_hover="*primary_700",
)


@contextmanager
def serving(vqa: VQAPipeline, about: About, port: int | None = None) -> Iterator[str]:
    """Runs the demo and gives its address."""
    with TemporaryDirectory(prefix="clinvqa-demo-") as uploads:
        # Gradio has no argument for either. It calls its own server as it starts, which a proxy would not reach.
        os.environ["GRADIO_TEMP_DIR"] = uploads
        os.environ["no_proxy"] = f"{HOST},{os.getenv('no_proxy', os.getenv('NO_PROXY', ''))}"
        page = build_page(vqa, about)
        try:
            yield launch(page, port)
        finally:
            page.close(verbose=False)


def launch(page: gr.Blocks, port: int | None) -> str:
    """Gradio would take any option left out here from the environment."""
    templates = files(__package__) / "templates"
    style, script = ((templates / name).read_text(encoding="utf-8") for name in ("page.css", "dropping.js"))
    try:
        return page.launch(
            server_name=HOST,
            server_port=port,
            share=False,
            run_history=False,
            mcp_server=False,
            ssr_mode=False,
            enable_monitoring=False,
            prevent_thread_lock=True,
            quiet=True,
            footer_links=[],
            theme=THEME,
            css=style,
            head=f"<script>{script}</script>",
        )[1]
    except OSError as error:
        raise InputError("The demo found no free port. Choose another one with --port.") from error
