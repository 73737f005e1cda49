"""What the exported agent and the code that drives it agree on."""

BLOCK_STEPS = 2  # steps in one call of the model
MAX_BLOCKS = 3
HISTORY = 4  # observations in a state
TOKEN = 128  # features for each end of an observation
STEP_COST = 0.02  # the agent stops when moving on is worth less than this
