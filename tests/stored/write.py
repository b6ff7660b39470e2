"""Writes the checkpoints in this folder and their scores, with the code of commit e26a646 (format 1).

    git worktree add RELEASED e26a646
    PYTHONPATH=RELEASED/src:RELEASED/tests python tests/stored/write.py

Never run it with later code: the tests hold that code to what this one gave.
"""

import json
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from tiny import QUESTIONS, tiny_image, tiny_model, tiny_processor

from clinvqa import VQAPipeline

HERE = Path(__file__).parent
CHECKPOINTS = {
    "q2a-product": ("q2a-product", {"grid_size": 3}),
    "q2a-inner": ("q2a-product-inner", {"fusion": "san"}),
    # Format 1 ignored these fields under the paper's decoder.
    "q2a-ignored-fields": ("q2a-product", {"shortlist_size": None, "num_inner_layers": 1, "product_shortcut": True}),
    "pitvqa": ("pitvqa", {"image_shortcut": True}),
    "joint-lstm": ("joint", {"question_encoder": "lstm", "grid_size": 2}),
}
ASKED = [*QUESTIONS, "is there not a lesion?", "is the patient pregnant?"]

tiny_image(0).save(HERE / "colour.png")
tiny_image(1).convert("L").save(HERE / "grey.png")
Image.fromarray(np.indices((9, 70)).sum(0).astype(np.uint8) // 3 % 2 * 255).save(HERE / "stripes.png")
images = sorted(HERE.glob("*.png"))

scores = {}
for name, (variant, fields) in CHECKPOINTS.items():
    model, processor = tiny_model(variant, temperature=1.3, score_ceiling=0.95, **fields), tiny_processor()
    assert model.config.format_version == 1
    # Some training, so that running statistics have moved and the scores depend on both inputs.
    rows = [{"image": image, "question": question} for image in images for question in QUESTIONS]
    batch = processor.collate([row | {"label": place * 5 % 6} for place, row in enumerate(rows)])
    optimizer = torch.optim.Adam(model.parameters(), 3e-3)
    for _ in range(20):
        model.train()(**batch).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    vqa = VQAPipeline(model, processor=processor, device="cpu")
    vqa.save_pretrained(HERE / name)
    for code in (HERE / name).glob("*.py"):  # the installed classes open these checkpoints
        code.unlink()
    scores[name] = {
        f"{image.name} {question}": {item["answer"]: round(item["score"], 6) for item in vqa(image, question, top_k=6)}
        for image in images
        for question in ASKED
    }
(HERE / "scores.json").write_text(json.dumps(scores).replace("}, ", "},\n") + "\n")
