"""A process that decodes for `parallel`. It stands alone, so that it imports only what decoding needs."""

import gc
import pickle
import sys


def serve() -> None:
    """Answer batches until the parent goes, which ends the input with an `EOFError`."""
    gc.set_threshold(50_000)
    answers, sys.stdout = sys.stdout.buffer, sys.stderr
    while True:
        fitter, batch = pickle.load(sys.stdin.buffer)
        pickle.dump(fitter.files(batch), answers, pickle.HIGHEST_PROTOCOL)
        answers.flush()
