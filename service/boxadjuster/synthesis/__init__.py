"""Seeded synthetic scenes with exact boxes and text."""
