"""Do a checkpoint's remote code and bf16 give the answers of its predictions.csv? clinvqa is not imported.

python benchmarks/agreement.py OUTPUT_DIR [float32] [bfloat16]
"""

import sys

import pandas as pd
from transformers import pipeline

sys.modules["clinvqa"] = None
rows = pd.read_csv(f"{sys.argv[1]}/predictions.csv", dtype={"prediction": str}, keep_default_na=False)
for dtype, batch_size in (("float32", 1), ("float32", 64), ("bfloat16", 16)):
    if sys.argv[2:] and dtype not in sys.argv[2:]:
        continue
    vqa = pipeline("visual-question-answering", model=sys.argv[1], trust_remote_code=True, dtype=dtype)
    answers = vqa(rows[["image", "question"]].to_dict("records"), batch_size=batch_size, top_k=1, decline=False)
    best = pd.DataFrame([ranked[0] for ranked in answers])
    print(
        f"{dtype}, batch {batch_size}: {(best['answer'] == rows['prediction']).sum()} of {len(rows)} answers agree,",
        f"and scores differ by at most {(best['score'] - rows['score']).abs().max():.1g}",
    )
