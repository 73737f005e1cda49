"""The model repository, its engines, and the recognizers in it."""
