"""The most that one image may bring."""

MAX_UPLOAD_BYTES = 128 * 2**20
MAX_PIXELS = 120_000_000
MAX_BOXES = 20_000
MAX_BOXES_BYTES = 16 * 2**20
MAX_POINTS = 1_000
MAX_TEXT_LENGTH = 2_000
MAX_BATCH_IMAGES = 64
MAX_OPTIONS_BYTES = 8 * 2**10
MAX_MEMORY = 1_150_000_000  # that the service expects one image and its boxes to take
