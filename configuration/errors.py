class InputError(ValueError):
    """A mistake in what the user gave. The message names the file, row or flag; commands exit with status 2."""
