"""Shows how a training goes: a bar, and a short line for each entry of Trainer's log."""

import logging
from typing import Any

from tqdm.auto import tqdm
from transformers import TrainerCallback, TrainerState, TrainingArguments

from clinvqa.progress import progress_bar

logger = logging.getLogger(__name__)
LINES = {
    "loss": "loss {loss:.3g}",
    "eval_accuracy": "validation loss {eval_loss:.3g}, accuracy {eval_accuracy:.1%}, "
    "balanced accuracy {eval_balanced_accuracy:.1%}",
}


class Progress(TrainerCallback):
    def on_train_begin(self, args: TrainingArguments, state: TrainerState, *_: Any, **__: Any) -> None:
        wanted = state.is_world_process_zero and not args.disable_tqdm
        self.bar = progress_bar("Training", total=state.max_steps, initial=state.global_step, wanted=wanted)

    def on_step_end(self, *_: Any, **__: Any) -> None:
        self.bar.update()

    def on_log(self, args: TrainingArguments, state: TrainerState, *_: Any, logs: dict[str, float], **__: Any) -> None:
        for key, line in LINES.items():
            if key in logs and state.is_world_process_zero:
                self.bar.set_postfix_str(line.format_map(logs), refresh=False)  # a notebook shows no log
                with tqdm.external_write_mode():
                    logger.info("Epoch %g: %s", round(state.epoch, 2), line.format_map(logs))

    def on_train_end(self, *_: Any, **__: Any) -> None:
        self.bar.close()
