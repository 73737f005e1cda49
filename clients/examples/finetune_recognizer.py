"""Finetunes a recognizer on refined pseudo-labels: the client feeds a torch Dataset.

    python finetune_recognizer.py IMAGES LABELS --url http://127.0.0.1:8080

It uses boxadjuster's own CRNN to stay short. Put your model and its loss in `main`.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch.utils.data import DataLoader, Dataset

from boxadjuster.models.alphabet import Encoder
from boxadjuster.models.repository import SHIPPED
from boxadjuster.training.export import load_weights
from boxadjuster.training.networks.crnn import CRNN
from boxadjuster_client import Client
from boxadjuster_client.formats import find_label_files


class RefinedWords(Dataset[tuple[torch.Tensor, str]]):
    """The words whose refined box is kept and whose text is reliable."""

    def __init__(self, client: Client, images: Path, labels: Path) -> None:
        pages = [page for file in find_label_files(labels) for page in file.pages()]
        paths = [images / f"{page.image}.jpg" for page in pages]
        results = client.refine_many(zip(paths, (page.boxes() for page in pages), strict=True), unit="word")
        self.words = [
            (path, box)
            for path, result in zip(paths, results, strict=True)
            for box in result.boxes
            if box.verdict == "keep" and box.text_reliable and len(box.points) == 4
        ]

    def __len__(self) -> int:
        return len(self.words)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, str]:
        path, box = self.words[index]
        a, b, c, d = box.points
        with Image.open(path) as image:
            crop = image.convert("L").transform(
                (128, 32), Image.Transform.QUAD, (*a, *d, *c, *b), Image.Resampling.BILINEAR
            )
        return torch.from_numpy(np.array(crop)), box.text


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path)
    parser.add_argument("labels", type=Path)
    parser.add_argument("--url", default="http://127.0.0.1:8080")
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--out", type=Path, default=Path("finetuned.pt"))
    arguments = parser.parse_args()
    with Client(arguments.url) as client:
        words = RefinedWords(client, arguments.images, arguments.labels)

    torch.manual_seed(0)
    model = load_weights(CRNN(full=True), SHIPPED / "crnn").eval()  # eval: too few words to estimate batch norm from
    optimizer, ctc = torch.optim.Adam(model.parameters(), 3e-5), torch.nn.CTCLoss(zero_infinity=True)
    for epoch in range(arguments.epochs):
        total = 0.0
        for crops, texts in DataLoader(words, batch_size=32, shuffle=True):
            scores = model.logits(crops).log_softmax(-1)
            letters = list(map(Encoder(model.card.charset), texts))
            targets = torch.tensor([letter for text in letters for letter in text])
            loss = ctc(scores, targets, [len(scores)] * len(texts), list(map(len, letters)))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            total += loss.item() * len(texts)
        print(f"epoch {epoch + 1}: loss {total / len(words):.4f} on {len(words)} words")
    torch.save(model.state_dict(), arguments.out)


if __name__ == "__main__":
    main()
