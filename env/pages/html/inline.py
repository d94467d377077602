"""Mathematics, superscripts, footnote marks and images, as text."""

import re
from functools import cache
from itertools import islice

from lxml.html import HtmlElement

from .tree import IMAGE, classes, clean, measure, replace, text_of

MAX_SCRIPT = 200  # characters in a superscript
MAX_CAPTION = 1000

# Each holds one formula twice: once for the eye, and once as MathML.
_FORMULA_CLASSES = frozenset({"mwe-math-element", "katex", "MathJax"})
_MATH_FORMS = {
    "msup": "{}^{}",
    "msub": "{}_{}",
    "msubsup": "{}_{}^{}",
    "mover": "{}^{}",
    "munder": "{}_{}",
    "munderover": "{}_{}^{}",
    "mfrac": "{}/{}",
    "mroot": "{}^(1/{})",
}
_FACTOR = re.compile(r"[-−+]?([\d.]+|\w)|\([^()]*\)")
_FOOTNOTE_MARK = re.compile(r"(\[[^\[\]]{1,40}\]\s*)+(:\s*[\d–, -]+)?")
_NOT_RAISED_IN_TEXT = re.compile(r"st|nd|rd|th|[®™©°]|", re.IGNORECASE)
_CAPTION = re.compile(r"caption|credit|cutline", re.IGNORECASE)


def write_formulas(body: HtmlElement) -> None:
    """Before hidden text goes, since the readable copy of a formula is usually the hidden one."""
    for script in body.xpath(".//script[starts-with(@type, 'math/tex')]"):
        for drawn in list(islice(script.itersiblings(preceding=True), 2)):
            if drawn.get("class", "").startswith("MathJax"):
                replace(drawn)
        replace(script, _tex(script.text or ""))
    for math in body.xpath(".//math[not(ancestor::math)]"):
        tex = math.get("alttext") or math.xpath("string(.//annotation[contains(@encoding, 'tex')])")
        around = list(islice(math.iterancestors(), 3))
        whole = next((each for each in reversed(around) if _is_formula(each)), math)
        text = _tex(tex) or clean(_linear(math))
        is_displayed = math.get("display") == "block" or whole.tag == "div"
        hiding = {
            name: whole.get(name) for name in ("hidden", "style", "class") if name in whole.attrib
        }
        replace(whole, text)
        whole.tag = "div" if is_displayed else "span"
        whole.attrib.update({name: clean(value) for name, value in hiding.items()})
    for image in body.xpath(".//img[contains(@class, 'math') or contains(@class, 'tex')]"):
        if any(
            name in ("tex", "latex", "math") or "math-fallback" in name for name in classes(image)
        ):
            replace(image, _tex(image.get("alt", "")))


def _is_formula(element: HtmlElement) -> bool:
    return element.tag == "mjx-container" or not _FORMULA_CLASSES.isdisjoint(classes(element))


def _tex(source: str) -> str:
    source = " ".join(clean(source).split())
    styled = re.fullmatch(r"\{\\(?:display|text|script)style (.*)\}", source)
    return styled[1].strip() if styled else source


def _linear(math: HtmlElement) -> str:
    """MathML that comes without its TeX."""
    if math.tag in ("annotation", "annotation-xml", "mphantom"):
        return ""
    parts = [_linear(child) for child in math]
    form = _MATH_FORMS.get(math.tag, "")
    if math.tag == "mfrac" and len(parts) == 2:
        # 1/(2a) is not 1/2a, and 3 with a half beside it is not 31/2.
        text = "/".join(part if _FACTOR.fullmatch(part) else f"({part})" for part in parts)
        beside = (each.tag for each in (math.getprevious(), math.getnext()) if each is not None)
        is_factor = math.getparent().tag not in _MATH_FORMS and any(tag != "mo" for tag in beside)
        return f"({text})" if is_factor else text
    if form and form.count("{}") == len(parts):
        return form.format(*(part if _is_one_term(part) else f"({part})" for part in parts))
    if math.tag == "mfenced":
        return math.get("open", "(") + ", ".join(parts) + math.get("close", ")")
    joint = {"mtable": "; ", "mtr": ", "}.get(math.tag, "")
    text = " ".join((math.text or "").split()) + joint.join(parts)
    return f"√({text})" if math.tag == "msqrt" else text


def _is_one_term(text: str) -> bool:
    return len(text) == 1 or bool(re.fullmatch(r"[-−+]?[\w.]+[-−+]?|\([^()]*\)", text))


def write_scripts(body: HtmlElement) -> None:
    """Superscripts and subscripts. A footnote mark goes: `[1]` would read as a citation."""
    for element in reversed(body.xpath(".//*[self::sup or self::sub]")):
        if len(list(islice(element.iter(), 50))) == 50:  # a tag that was never closed
            continue
        text = text_of(element)
        if element.tag == "sup" and _FOOTNOTE_MARK.fullmatch(text):
            replace(element)
        elif len(text) <= MAX_SCRIPT and not _NOT_RAISED_IN_TEXT.fullmatch(text):
            opening, closing = ("", "") if _is_one_term(text) else ("{", "}")
            element.text = ("^" if element.tag == "sup" else "_") + opening + (element.text or "")
            element.tail = closing + (element.tail or "")
    for anchor in body.xpath(".//a[starts-with(@href, '#')][string-length() < 8]"):
        if re.fullmatch(r"[¶§#🔗↩︎↑]+|\[\d+\]", text_of(anchor)):  # also a heading's permalink
            replace(anchor)


def describe_images(body: HtmlElement) -> None:
    """A caption joins its image's `alt`, so that it does not read as a sentence of the article."""
    for image in list(body.iter(IMAGE)):
        if {image.get("width"), image.get("height")} & {"0", "1"}:  # a counter or a spacer
            replace(image)
    captions = [each for each in body.iterdescendants() if _is_caption(each)]
    sizes = measure(body) if captions else {}
    first_image = cache(lambda element: next(element.iter(IMAGE), None))
    for caption in captions:
        length = sizes[caption].text
        if not 0 < length <= MAX_CAPTION or first_image(caption) is not None:
            continue
        # Its image is in a frame around it that has little other text.
        frames = islice(caption.iterancestors(), 3)
        images = (first_image(f) for f in frames if f in sizes and sizes[f].text <= length + 200)
        if (image := next((each for each in images if each is not None), None)) is not None:
            _add_caption(image, caption)


def _is_caption(element: HtmlElement) -> bool:
    return element.tag == "figcaption" or bool(_CAPTION.search(element.get("class", "")))


def _add_caption(image: HtmlElement, caption: HtmlElement) -> None:
    for part in caption.iterdescendants("p", "div", "br", "cite", "small", "span"):
        if part.tag != "span" or part.get("class"):  # a credit may have no space before it
            part.text = f" {part.text or ''}"
    words, alt = text_of(caption), " ".join(clean(image.get("alt", "")).split())
    if words not in alt:
        joint = " " if alt[-1:] in ".!?" else ". "
        image.set("alt", words if alt.rstrip(".") in words else alt + joint + words)
    replace(caption)
