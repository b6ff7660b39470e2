"""`clinvqa demo`: ask and explain in the browser."""

import argparse
import signal
from collections.abc import Sequence
from contextlib import suppress
from importlib.util import find_spec
from time import sleep

from clinvqa.configuration.errors import InputError


def main(argv: Sequence[str]) -> None:
    parser = argparse.ArgumentParser("clinvqa demo", description="Ask and explain in the browser.")
    parser.add_argument("--model", help="A folder or Hub id. Default: the radiology model in the package.")
    parser.add_argument("--port", type=int, help="Default: the first free one from 7860.")
    args = parser.parse_args(argv)
    if args.port is not None and not 0 < args.port < 2**16:
        raise InputError(f"--port is {args.port}, but must be from 1 to 65535.")
    if find_spec("gradio") is None:
        raise InputError("The demo needs Gradio: pip install gradio")

    from clinvqa.checkpoints import load_pipeline
    from clinvqa.reporting.demo import serving

    vqa = load_pipeline(args.model)
    # `kill` and a closed terminal end the demo as Ctrl+C does, so that the uploads are deleted.
    for name in {"SIGTERM", "SIGHUP"} & signal.Signals.__members__.keys():
        signal.signal(signal.Signals[name], signal.default_int_handler)
    with suppress(KeyboardInterrupt), serving(vqa, args.port) as url:
        print(f"Open {url} in a browser on this computer. Ctrl+C stops the demo and deletes the uploads.", flush=True)
        while True:
            sleep(1)
