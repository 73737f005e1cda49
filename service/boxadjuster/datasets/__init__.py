"""Matching images with labels, and writing files safely."""
