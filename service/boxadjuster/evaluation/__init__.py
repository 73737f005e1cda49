"""Scoring labels against the truth, and timing."""
