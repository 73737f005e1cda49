"""Apart from the loop, so that `--help` can show them without loading torch."""

SIZE = 960  # the longer side, to which the reference spotter shrinks larger images
STEPS = 200
THRESHOLD = 0.7  # the score from which a box counts in a test
