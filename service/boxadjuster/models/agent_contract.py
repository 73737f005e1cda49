"""What the exported agent and the code that drives it agree on."""

MOST_STEPS = 4
HISTORY = 4  # observations in a state
TOKEN = 128  # features for each end of an observation
STEP_COST = 0.15  # the agent looks again after a move that it expects to gain more IoU than this
