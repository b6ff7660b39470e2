"""From surgical video to frames, and from their annotations to questions."""
