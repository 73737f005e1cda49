"""Adding recognizers to a model repository."""
