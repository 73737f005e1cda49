"""Decoding images, the geometry of boxes, and the views of them that networks see."""

from boxadjuster.imaging.decoding import Picture, decode

__all__ = ["Picture", "decode"]
