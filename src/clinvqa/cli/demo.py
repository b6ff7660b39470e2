"""`clinvqa demo`: ask and explain in the browser."""

import argparse
import errno
import signal
import socket
from collections.abc import Sequence
from contextlib import suppress
from importlib.util import find_spec
from time import sleep

from clinvqa.configuration.errors import InputError
from clinvqa.demo import HOST


def main(argv: Sequence[str]) -> None:
    parser = argparse.ArgumentParser("clinvqa demo", description="Ask and explain in the browser.")
    parser.add_argument("--model", help="A folder or Hub id. Default: the radiology model in the package.")
    parser.add_argument("--port", type=int, help="Default: the first free one from 7860.")
    args = parser.parse_args(argv)
    if args.port is not None:
        require_free(args.port)
    if find_spec("gradio") is None:
        raise InputError("The demo needs Gradio: pip install gradio")

    from clinvqa.checkpoints import load_pipeline
    from clinvqa.demo.about import describe
    from clinvqa.demo.server import serving

    vqa = load_pipeline(args.model)
    # `kill` and a closed terminal end the demo as Ctrl+C does, so that the uploads are deleted.
    for name in {"SIGTERM", "SIGHUP"} & signal.Signals.__members__.keys():
        signal.signal(signal.Signals[name], signal.default_int_handler)
    with suppress(KeyboardInterrupt), serving(vqa, describe(args.model, vqa.reader), args.port) as url:
        print(f"Open {url} in a browser on this computer. Ctrl+C stops the demo and deletes the uploads.", flush=True)
        while True:
            sleep(1)


def require_free(port: int) -> None:
    """Before the model loads, which takes seconds."""
    if not 0 < port < 2**16:
        raise InputError(f"--port is {port}, but must be from 1 to 65535.")
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        cause = "another program is using it" if error.errno == errno.EADDRINUSE else "the system reserves it"
        raise InputError(f"--port is {port}, but {cause}. Choose another, or leave out --port.") from None
