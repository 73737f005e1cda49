"""The loop that moves, reads and judges boxes."""
