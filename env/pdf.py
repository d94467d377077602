"""A PDF's text. pdfminer can hang on a bad file, so it runs in a process that can be killed."""

import io
import logging
import re
import subprocess
import sys
import unicodedata

from .web import PageError

MAX_PAGES = 200
MAX_SECONDS = 60
MAX_MEMORY = 2 * 1024**3


def pdf_text(content: bytes) -> str:
    command = [sys.executable, "-P", "-c", f"from {__name__} import _convert; _convert()"]
    try:
        child = subprocess.run(command, input=content, capture_output=True, timeout=MAX_SECONDS)
    except subprocess.TimeoutExpired as error:
        raise PageError(f"This PDF took more than {MAX_SECONDS} seconds to read.") from error
    if child.returncode != 0:
        locked = b"PDFPasswordIncorrect" in child.stderr
        raise PageError("This PDF needs a password." if locked else "This PDF cannot be read.")
    text = re.sub(r"\(cid:\d+\)", "", child.stdout.decode()).replace("\f", "\n\n")
    text = re.sub("[\ufb00-\ufb06]", lambda ff: unicodedata.normalize("NFKC", ff[0]), text)
    # A blank line ends a text box. The line breaks inside one are only typesetting.
    boxes = (" ".join(box.split()) for box in re.sub(r"(?<=\w)-\n", "-", text).split("\n\n"))
    if text := "\n\n".join(box for box in boxes if box):
        return text
    raise PageError("This PDF has no text; it may be a scan.")


def _convert() -> None:
    """The child process: a PDF on standard input, its text on standard output."""
    from pdfminer.high_level import extract_text
    from pdfminer.layout import LAParams

    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY, MAX_MEMORY))
    logging.disable()
    file = io.BytesIO(sys.stdin.buffer.read())
    text = extract_text(file, maxpages=MAX_PAGES, laparams=LAParams(detect_vertical=True))
    sys.stdout.buffer.write(text.encode(errors="replace"))
