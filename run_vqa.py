"""Trains and evaluates a clinvqa model under `accelerate launch`. It takes the flags of `clinvqa train`.

accelerate launch run_vqa.py --recipe q2a-compact --dataset vqa-rad --output_dir out/q2atransformer-vqarad
accelerate launch run_vqa.py --dataset my_questions.csv --image_dir scans --output_dir out/mine
accelerate launch run_vqa.py --model_name_or_path out/mine --dataset other.csv --do_eval --output_dir out/eval
accelerate launch --multi_gpu --num_processes 4 run_vqa.py --recipe q2a-paper --dataset path-vqa
"""

import sys

from clinvqa.cli import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
