"""What the summary says about the crops that were left out."""

from collections import Counter


def crop_notes(counts: Counter[str]) -> list[str]:
    notes = {
        "crops outside charset": "more have characters outside --charset, and are left out.",
        "crops not for doctr": "of them are not in docTR's labels.json: they have a space, are long, or have characters"
        " outside its vocabulary (see --charset).",
    }
    return [f"{counts[name]:,} {note}" for name, note in notes.items() if counts[name]]
