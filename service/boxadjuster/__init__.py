"""Turns a weak text spotter's boxes into labels worth finetuning on."""

__version__ = "0.1.0"
