"""Writes a folder of made-up notes, each with 60 words and 10 wikilinks, for timing imports.

Run it with `python scripts/made_up_notes.py COUNT FOLDER`.
"""

import itertools
import random
import sys
from pathlib import Path

WORDS = 60
LINKS = 10
VOCABULARY = 50_000


def main(count: int, folder: Path) -> None:
    generator = random.Random(0)
    # Words follow Zipf's law, as they do in prose.
    weights = list(itertools.accumulate(1 / rank for rank in range(1, VOCABULARY + 1)))
    folder.mkdir(parents=True)
    for note in range(count):
        words = generator.choices(range(VOCABULARY), cum_weights=weights, k=WORDS)
        # Squaring favours the first notes, which makes hubs of them.
        links = (int(count * generator.random() ** 2) for _ in range(LINKS))
        text = " ".join([*(f"w{word}" for word in words), *(f"[[n{link}]]" for link in links)])
        (folder / f"n{note}.md").write_text(f"# n{note}\n\n{text}\n", encoding="utf-8")


if __name__ == "__main__":
    main(int(sys.argv[1]), Path(sys.argv[2]))
