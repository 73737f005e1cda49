"""What the exported agent and the code that drives it agree on."""

MOST_STEPS = 4
HISTORY = 4  # observations in a state
TOKEN = 128  # features for each end of an observation
STEP_COST = 0.02  # the agent stops after a move that is worth less than this
