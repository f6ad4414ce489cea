"""How large data may be. Each limit is far above what real data needs."""

from lenet_jax.errors import UserError

MAX_DEPTH = 32
MAX_FILES = 20_000_000
MAX_FILE_BYTES = 2**29
MAX_PIXELS = 100_000_000
MAX_LINE = 2**24
MAX_COLUMNS = 1_000_000
MAX_CELLS = 100_000_000  # Of a table of files, which is held in memory.
MAX_ARCHIVE_DEPTH = 3
MAX_CLASSES = 5_000  # A confusion matrix has the square of this.
MAX_EXPANSION = 200
FREE_EXPANSION_BYTES = 2**28


def check_expansion(unpacked: int, packed: int) -> None:
    """Refuse a compressed file that grows as no real data does."""
    if unpacked > max(FREE_EXPANSION_BYTES, MAX_EXPANSION * packed):
        raise UserError(
            f"it expands from {packed:,} bytes to {unpacked:,}, past the limit of {MAX_EXPANSION} times its size. "
            "It may be damaged. If you trust it, unpack it yourself."
        )


def check_depth(name: str) -> None:
    """Refuse a path that is nested too deeply."""
    if name.count("/") > MAX_DEPTH:
        raise UserError(f"`{name[:80]}...` is past the limit of {MAX_DEPTH} nested folders. Move the files up.")


def check_cells(count: int) -> None:
    """Refuse a table of labels that would fill the memory."""
    if count > MAX_CELLS:
        raise UserError(f"it is past the limit of {MAX_CELLS:,} cells. Remove the columns that are not needed.")


def check_files(count: int) -> None:
    """Refuse a folder or an archive of too many files."""
    if count > MAX_FILES:
        raise UserError(f"it is past the limit of {MAX_FILES:,} files. Give a folder that holds the data alone.")
