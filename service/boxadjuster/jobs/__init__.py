"""Refining a whole data set: matching files, resuming, and writing results."""
