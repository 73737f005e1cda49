"""A user's data set that refines as it loads. A spawned worker must be able to import it."""

from drawing import ROUGH_MARKET, ROUGH_STATION, SIGN


class RefinedWords:
    def __init__(self, refiner):
        self.refiner = refiner

    def __len__(self):
        return 2

    def __getitem__(self, index):
        large = SIGN.crop((0, 0, 2000, 2000))  # large enough for OpenCV to use its own threads
        return self.refiner.refine(large, [(ROUGH_MARKET, ROUGH_STATION)[index]]).boxes[0].text
