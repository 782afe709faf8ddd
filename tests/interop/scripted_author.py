"""Stands for a model that writes tests: `scripted_author.py FOLDER` gives FOLDER/1, then FOLDER/2, and so on.

It keeps each prompt beside the reply to it. Once the replies have run out, it gives the last again.
"""

import sys
from pathlib import Path

folder = Path(sys.argv[1])
turn = len(list(folder.glob("*.prompt"))) + 1
(folder / f"{turn}.prompt").write_text(sys.stdin.read())
replies = sorted(path for path in folder.iterdir() if path.name.isdigit())
print(replies[min(turn, len(replies)) - 1].read_text())
