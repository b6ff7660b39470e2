"""Where in the image, and in which words of the question, a model found its answer."""

from clinvqa.explanation.explainer import METHODS, Explainer, Explanation, explain

__all__ = ["METHODS", "Explainer", "Explanation", "explain"]
