"""How many re-encoded and rescaled copies are found, and how many distinct images are taken for copies.

python benchmarks/near_copies.py FOLDER [FOLDER ...] [--sheet matches.png]
"""

import argparse
import io
import random
import time
from collections import Counter, defaultdict
from pathlib import Path

from PIL import Image

from clinvqa.data.near_copies import draw_sketch, find_copies
from clinvqa.data.readers.image_sets import list_images
from clinvqa.processing.images import read_image

QUALITIES = (30, 50, 75, 90)
SCALES = (0.25, 0.5, 0.75, 1.5)
FILTERS = (Image.Resampling.NEAREST, Image.Resampling.BILINEAR, Image.Resampling.BICUBIC, Image.Resampling.LANCZOS)
KINDS = ("re-encoded", "rescaled", "both")
TILE = 160


def make_copy(path: str, kind: str, rng: random.Random) -> Image.Image:
    image = Image.open(path).convert("RGB")
    if kind != "re-encoded":
        scale = rng.choice(SCALES)
        image = image.resize((round(image.width * scale), round(image.height * scale)), rng.choice(FILTERS))
    file = io.BytesIO()
    if kind == "rescaled":
        image.save(file, "BMP")
    else:
        image.save(file, "JPEG", quality=rng.choice(QUALITIES))
    return read_image(file.getvalue())


def matched_sets(firsts: list[int]) -> list[list[int]]:
    sets = defaultdict(list)
    for index, first in enumerate(firsts):
        sets[first].append(index)
    return [members for members in sets.values() if len(members) > 1]


def draw_sheet(sets: list[list[str]], file: Path) -> None:
    """The first two images of each set, side by side."""
    sheet = Image.new("RGB", (4 * (2 * TILE + 20), -(-len(sets) // 4) * (TILE + 20)), "white")
    for place, paths in enumerate(sets):
        for side, path in enumerate(paths[:2]):
            corner = place % 4 * (2 * TILE + 20) + side * TILE, place // 4 * (TILE + 20)
            sheet.paste(read_image(path).resize((TILE, TILE)), corner)
    sheet.save(file)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+")
    parser.add_argument("--copies", type=int, default=900, help="how many of the images get a copy")
    parser.add_argument("--sheet", type=Path, help="draw the matches among the given images, to look at them")
    args = parser.parse_args()

    paths = [path for folder in args.folders for path in list_images(folder)]
    sketches = [draw_sketch(read_image(path)) for path in paths]
    start = time.process_time()
    sets = matched_sets(find_copies(sketches))
    print(f"{len(paths):,} images, searched in {time.process_time() - start:.2f} s")
    print(f"matched with another of them: {sum(map(len, sets)) / len(paths):.2%}, in {len(sets)} sets")
    if args.sheet and sets:
        draw_sheet([[paths[index] for index in members] for members in sets], args.sheet)

    rng = random.Random(0)
    chosen = rng.sample(range(len(paths)), min(args.copies, len(paths)))
    kinds = {original: KINDS[place % len(KINDS)] for place, original in enumerate(chosen)}
    copies = [draw_sketch(make_copy(paths[original], kind, rng)) for original, kind in kinds.items()]
    firsts = find_copies(sketches + copies)
    matched = sum(map(len, matched_sets(firsts[: len(paths)])))
    print(f"matched with another of them, once {len(copies)} copies are added: {matched / len(paths):.2%}")
    made = Counter(kinds.values())
    found = Counter(kinds[index] for copy, index in enumerate(chosen, len(paths)) if firsts[index] == firsts[copy])
    shares = ", ".join(f"{kind} {found[kind] / made[kind]:.1%}" for kind in made)
    print(f"copies found: {found.total() / len(copies):.1%} ({shares})")


if __name__ == "__main__":
    main()
