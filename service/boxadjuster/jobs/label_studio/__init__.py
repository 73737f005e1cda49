"""Handing results to people in Label Studio, and taking their corrections back."""
