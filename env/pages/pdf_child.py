"""A program: a PDF on standard input, its text on standard output. It imports nothing of ours."""

import io
import logging
import re
import sys

from pdfminer.high_level import extract_text
from pdfminer.layout import LAParams


def convert(pages: int, memory: int) -> None:
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (memory, memory))
    logging.disable()
    file = io.BytesIO(sys.stdin.buffer.read())
    text = extract_text(file, maxpages=pages, laparams=LAParams(all_texts=True))
    # Chinese and Japanese may run downwards. Looking for that in other text breaks up its words.
    if len(re.findall("[\u3040-\u9fff]", text)) > len(text) / 10:
        layout = LAParams(all_texts=True, detect_vertical=True)
        text = extract_text(file, maxpages=pages, laparams=layout)
    sys.stdout.buffer.write(text.encode(errors="replace"))


if __name__ == "__main__":
    convert(*map(int, sys.argv[1:]))
