"""Heat maps over their images, and the picture that `clinvqa explain` writes."""

import textwrap
from os import PathLike

import numpy as np
from matplotlib import colormaps, rc_context
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from PIL import Image

from clinvqa.explanation.explainer import Explanation

# Purple to yellow, without the dark end that would pass for anatomy.
COLOURS = ListedColormap(colormaps["inferno"](np.linspace(0.4, 0.95, 256)))
OPACITY = 0.7
FOR, AGAINST = "#d9622b", "#3b76b5"
WORDS_SHOWN = 16


def fit(image: Image.Image, side: int) -> Image.Image:
    """The image in RGB and in its own shape, with `side` pixels on its longer side."""
    width, height = (max(round(length * side / max(image.size)), 1) for length in image.size)
    return image.resize((width, height), Image.Resampling.BICUBIC, reducing_gap=3).convert("RGB")


def overlay(image: Image.Image, heat: np.ndarray) -> Image.Image:
    """The heat map stretched over the whole image, with no colour on its colder half, so that the anatomy shows."""
    floor = float(np.median(heat)) % 1  # a map that is hot everywhere stays so
    heat = (heat - floor) / (1 - floor)
    smooth = np.asarray(Image.fromarray(heat).resize(image.size, Image.Resampling.BICUBIC)).clip(0, 1)
    colours = Image.fromarray(COLOURS(smooth, alpha=OPACITY * smooth**0.6, bytes=True))
    # In grey, since red tissue would hide a red map.
    return Image.alpha_composite(image.convert("L").convert("RGBA"), colours).convert("RGB")


def shorten(text: str, length: int) -> str:
    """One printable line of at most `length` characters."""
    line = " ".join("".join(letter if letter.isprintable() else " " for letter in text[: 4 * length]).split())
    return line if len(line) <= length else f"{line[: length - 1]}…"


@rc_context({"text.parse_math": False, "font.size": 11})
def save_figure(explanation: Explanation, path: str | PathLike[str]) -> None:
    """The image, its heat map and the words' weights side by side, in the format of the file's suffix."""
    image = fit(explanation.image, 640)
    height = np.clip(4.2 * image.height / image.width, 2.8, 5.5)
    figure = Figure(figsize=(12 if explanation.words else 9.5, height + 1.7), dpi=120)
    figure.set_layout_engine("constrained", w_pad=0.12, h_pad=0.1)
    widths = (3, 3, 1.9) if explanation.words else (3, 3)
    plain, heated, *words = figure.subplots(1, len(widths), width_ratios=widths)
    best = explanation.answers[0]
    title = f"Answer: {shorten(explanation.answer, 50)} ({explanation.score:.0%} likely to be right)"
    if best["answer"] != explanation.answer:
        title += f". The model prefers: {shorten(best['answer'], 30)} ({best['score']:.0%})"
    if explanation.reason:
        title = textwrap.fill(f"Cannot answer. {shorten(explanation.reason, 300)}", 90)
    figure.suptitle(f"{textwrap.fill(shorten(explanation.question, 170), 90)}\n{title}", size=14)

    for axes, picture, heading in (
        (plain, image, "Image"),
        (heated, overlay(image, explanation.heat), explanation.caption),
    ):
        axes.imshow(picture)
        axes.set_title(heading)
        axes.set_axis_off()
    scale = figure.colorbar(
        ScalarMappable(cmap=COLOURS), cax=heated.inset_axes((0.2, -0.07, 0.6, 0.035)), orientation="horizontal"
    )
    scale.set_ticks([0, 1], labels=["a little", "most"])
    if words:
        draw_words(explanation, words[0])
    figure.savefig(path)


def draw_words(explanation: Explanation, words: Axes) -> None:
    weights = np.array([weight for _, weight in explanation.words])
    shown = np.sort(np.argsort(-np.abs(weights))[:WORDS_SHOWN])
    words.barh(
        range(len(shown)), weights[shown], 0.6, color=[FOR if weight > 0 else AGAINST for weight in weights[shown]]
    )
    words.set_yticks(range(len(shown)), [shorten(explanation.words[index][0], 18) for index in shown])
    words.set(title="Weight of each word", xlabel="← against · for the answer →", xticks=[])
    reach = 1.1 * np.abs(weights).max(initial=0.1)
    words.set(xlim=(-reach, reach), ylim=(max(len(shown), 6) - 0.5, -0.5))
    words.axvline(0, color="grey", linewidth=0.8)
    words.tick_params(length=0)
    words.spines[:].set_visible(False)
