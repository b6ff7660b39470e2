"""Medical visual question answering with Hugging Face Transformers."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

# Importing the package registers its models with the Auto classes, which takes seconds. The `clinvqa` command leaves
# that to the subcommands that need a model.
if TYPE_CHECKING or Path(sys.argv[0]).stem != "clinvqa":
    from clinvqa.auto import *  # noqa: F403
