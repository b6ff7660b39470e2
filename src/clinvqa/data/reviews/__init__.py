"""The labelling loop's input: images without answers, and the sheet of answers that comes back reviewed."""
