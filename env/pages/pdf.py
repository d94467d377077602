"""A PDF's text. pdfminer can hang on a bad file, so it runs in a process that can be killed."""

import re
import subprocess
import sys
import unicodedata
from pathlib import Path

from ..web import PageError

MAX_PAGES = 200
MAX_SECONDS = 60
MAX_MEMORY = 2 * 1024**3

_CHILD = Path(__file__).with_name("pdf_child.py")
_UNKNOWN_GLYPH = re.compile(r"\(cid:\d+\)")
_LIGATURES = re.compile("[\ufb00-\ufdff\ufe70-\ufefc]+")  # and Arabic letters' joined forms
_FINALS = "ةىךםןףץ"
_RIGHT_TO_LEFT = "\u0590-\u065f\u066e-\u06ef\ufb1d-\ufdff\ufe70-\ufefc"
_RIGHT_TO_LEFT_RUN = re.compile(f"[{_RIGHT_TO_LEFT}]+(?: +[{_RIGHT_TO_LEFT}]+)*")


def pdf_text(content: bytes) -> str:
    command = [sys.executable, "-P", str(_CHILD), str(MAX_PAGES + 1), str(MAX_MEMORY)]
    try:
        child = subprocess.run(command, input=content, capture_output=True, timeout=MAX_SECONDS)
    except subprocess.TimeoutExpired as error:
        raise PageError(f"This PDF took more than {MAX_SECONDS} seconds to read.") from error
    if child.returncode != 0:
        raise PageError(_cause(child.stderr))
    pages = child.stdout.decode().split("\f")[:-1]
    raw = "\n\n".join(pages[:MAX_PAGES])
    text = _tidy(raw)
    if len(_UNKNOWN_GLYPH.findall(raw)) > len(text):
        raise PageError("This PDF's fonts do not say which letters they draw, so it has no text.")
    if not text:
        raise PageError("This PDF has no text; it may be a scan.")
    is_cut = len(pages) > MAX_PAGES
    return f"{text}\n\n[Only the first {MAX_PAGES} pages are shown.]" if is_cut else text


def _cause(log: bytes) -> str:
    if b"PDFPasswordIncorrect" in log:
        return "This PDF needs a password."
    if b"PDFEncryptionError" in log:
        return "This PDF is encrypted in a way that the browser cannot open."
    if b"MemoryError" in log:
        return f"This PDF needs more than {MAX_MEMORY // 1024**2} MB of memory to read."
    return "This PDF cannot be read; it may be damaged."


def _tidy(text: str) -> str:
    text = _UNKNOWN_GLYPH.sub("", text)
    if _is_backwards(text):
        text = _RIGHT_TO_LEFT_RUN.sub(lambda run: run[0][::-1], text)
    text = _LIGATURES.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text)
    text = _rejoin_words(re.sub("\xad\n?", "", text))
    text = re.sub("(?<=[\u3000-\u9fff])\n(?=[\u3000-\u9fff])", "", text)  # written without spaces
    # A blank line ends a text box. The line breaks inside one are only typesetting.
    boxes = (" ".join(box.split()) for box in text.split("\n\n"))
    return "\n\n".join(box for box in boxes if box)


def _is_backwards(text: str) -> bool:
    """pdfminer reads Arabic and Hebrew from the left. Some of their letters only end a word."""
    words = unicodedata.normalize("NFKC", " ".join(_RIGHT_TO_LEFT_RUN.findall(text))).split()
    return sum((word[0] in _FINALS) - (word[-1] in _FINALS) for word in words) > 0


def _rejoin_words(text: str) -> str:
    """A hyphen that ends a line goes, unless the rest of the text shows that it joins two words."""
    broken = re.compile(r"\b(\w+)-\n(\w+)")
    known = set(re.findall(r"\w+(?:-\w+)?", broken.sub(" ", text).lower()))

    def rejoin(found: re.Match[str]) -> str:
        head, tail = found[1].lower(), found[2].lower()
        are_words = f"{head}-{tail}" in known or {head, tail} <= known or not found[2].islower()
        return found[1] + ("-" if are_words and head + tail not in known else "") + found[2]

    return broken.sub(rejoin, text)
