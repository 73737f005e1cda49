"""A spotter as a user would write one. It boxes blots of ink, and all that it learns is their margin."""

import cv2
import numpy as np


def blots(image):
    ink = cv2.morphologyEx(np.uint8(image[..., 1] < 128), cv2.MORPH_CLOSE, np.ones((9, 15)))
    return [(x, y, x + w - 1, y + h - 1) for x, y, w, h, _ in cv2.connectedComponentsWithStats(ink)[2][1:].tolist()]


class MarginSpotter:
    def __init__(self, weights):
        self.margin = float((weights / "margin.txt").read_text()) if weights else 12

    def spot(self, image):
        grown = np.array(blots(image)) + self.margin * np.array([-1, -1, 1, 1])
        return [[(left, top), (right, top), (right, bottom), (left, bottom)] for left, top, right, bottom in grown]

    def finetune(self, data):
        tops = [(min(b[1] for b in blots(data.image(name))), regions) for name, regions in data.labels.items()]
        self.margin = np.mean([top - min(r.points[0][1] for r in regions if not r.ignore) for top, regions in tops])

    def save(self, folder):
        (folder / "margin.txt").write_text(str(self.margin))


class CannotSave:
    def __init__(self, weights):
        self.spot = self.finetune = print
