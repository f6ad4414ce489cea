"""`python -m lenet_jax`."""

import sys

from lenet_jax.cli.main import program

if __name__ == "__main__":
    sys.exit(program())
