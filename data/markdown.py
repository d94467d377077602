"""An answer as its reader sees it: what is prose, what is code or mathematics, and what is layout.

markdown-it finds the structure. Everything is given as places in the text, which is never changed.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import accumulate

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline, autolink, backtick, emphasis, escape, html_inline
from markdown_it.rules_inline import link as inline_link
from markdown_it.token import Token

Span = tuple[int, int]
Rule = Callable[[StateInline, bool], bool]

MASK = "x"
# A chat template may have opened the first thought, and a token limit may have cut the last.
_THOUGHT = re.compile(
    r"(?s)\A(?:(?!<think>).)*?(?<!`)</think>|(?m:^)[ \t]*<think>.*?(?:</think>|\Z)"
)
# CommonMark has no mathematics. As in Pandoc, and "$5 and" opens none. `\[1\]` is a marker.
_MATH = re.compile(
    r"(?s)\$\$.{1,2000}?\$\$|\\\(.{1,2000}?\\\)|\\\[(?![\d, ]+\\\]).{1,2000}?\\\]"
    r"|\$(?!\s|[\d.,]+\w?\W? (?![-+=<>\\]))[^$\n]{1,500}(?<!\s)\$(?!\d)"
)
# Any other tag is text, as in List<String>.
_FORMATTING = {
    "a",
    "b",
    "br",
    "code",
    "em",
    "i",
    "li",
    "ol",
    "p",
    "strong",
    "sub",
    "sup",
    "u",
    "ul",
}
_MAY_HOLD_LITERALS = re.compile(r"[`$\\\t]|~~~|    |<code|</?think>|://")


@dataclass
class Layout:
    literal: list[Span] = field(default_factory=list)  # code, mathematics, addresses, thoughts
    markup: list[Span] = field(default_factory=list)  # not read out: asterisks, bullets, tags
    asides: list[Span] = field(default_factory=list)  # code blocks, thoughts, rules and breaks
    blocks: set[int] = field(default_factory=set)  # where each one's first line starts
    headings: list[Span] = field(default_factory=list)
    rows: dict[Span, Span] = field(default_factory=dict)  # a table's rows, each with its header


def without_thoughts(text: str) -> str:
    return _THOUGHT.sub("", text).strip() if "think>" in text else text


def masked(text: str) -> str:
    """Of the same length, with letters in place of all that cannot hold a citation."""
    return covered(text, layout(text).literal, MASK) if _MAY_HOLD_LITERALS.search(text) else text


def covered(text: str, spans: list[Span], filler: str) -> str:
    characters = list(text)
    for start, end in spans:
        characters[start:end] = filler * (end - start)
    return "".join(characters)


@lru_cache(maxsize=1024)
def layout(text: str) -> Layout:
    thoughts = [each.span() for each in _THOUGHT.finditer(text)] if "think>" in text else []
    found = Layout(literal=list(thoughts), asides=list(thoughts))
    # Each swap keeps the length. The parser would drop a carriage return, and knows no "•".
    source = covered(text, thoughts, "\n").replace("\r\n", " \n").replace("\r", "\n")
    source = re.sub(r"(?m)(?:(?<=^)|(?<=^  ))•(?= )", "-", source.replace("\0", "\ufffd"))
    starts = [0, *accumulate(len(line) + 1 for line in source.split("\n"))]
    tokens, header = _BLOCKS.parse(source), (0, 0)
    for at, token in enumerate(tokens):
        if not token.map:
            continue
        span = start, end = starts[token.map[0]], starts[token.map[1]] - 1
        found.blocks.add(start)
        if token.type == "hr":
            found.asides.append(span)
        elif token.type == "thead_open":  # its row of dashes
            found.asides.append((end, starts[token.map[1] + 1] - 1))
        elif token.type == "fence" or (token.type == "code_block" and not _is_prose(token)):
            found.literal.append(span)
            found.asides.append(span)
        elif token.type == "tr_open":
            header = span if tokens[at - 1].type == "thead_open" else header
            found.rows[span] = header
            _read_inline(source[start:end], start, found)
        elif token.type == "code_block":
            _read_inline(source[start:end], start, found)
        elif token.type in ("paragraph_open", "heading_open"):
            found.headings += [span] * (token.type == "heading_open")
            around = list(_around(source[start:end], tokens[at + 1].content))
            found.markup += [(start + a, start + b) for a, b in around]
            _read_inline(covered(source[start:end], around, " "), start, found)
    return found


def _is_prose(indented: Token) -> bool:
    """People indent paragraphs too, and those end as sentences do."""
    return indented.content.rstrip("\n []0123456789").endswith((".", "!", "?"))


def _around(block: str, content: str) -> Iterator[Span]:
    """What a block's lines have beside their content: bullets, numbers, `>` and `#`."""
    position, wanted = 0, iter(content.split("\n"))
    for line in block.split("\n"):
        own = next(wanted, "").strip()
        before = line.rfind(own) if own else len(line)
        # "1984. It was cold" is a list to the parser, and a year to a reader.
        if before >= 0 and sum(map(str.isdigit, line[:before])) < 3:
            yield position, position + before
            yield position + before + len(own), position + len(line.rstrip() or line)
        position += len(line) + 1


def _read_inline(source: str, offset: int, found: Layout) -> None:
    own, delimiters = Layout(), []
    _INLINE.parseInline(source, {"layout": own, "delimiters": delimiters})
    # A delimiter that found its partner has lost its content. One that did not is text.
    own.markup += [(at, at + 1) for at, token in delimiters if not token.content]
    found.literal += [(offset + start, offset + end) for start, end in own.literal]
    found.markup += [(offset + start, offset + end) for start, end in own.markup]
    found.asides += [(offset + start, offset + end) for start, end in own.asides]


def _math(state: StateInline, silent: bool) -> bool:
    if match := _MATH.match(state.src, state.pos, state.posMax):
        state.pos = match.end()
    return bool(match)


def _noting(name: str, rule: Rule) -> Rule:
    """markdown-it gives no places within a paragraph, so each rule notes its own."""

    def noting(state: StateInline, silent: bool) -> bool:
        start, count = state.pos, len(state.tokens)
        matched = rule(state, silent)
        if matched and not silent:
            _note(name, state, start, state.tokens[count:])
        return matched

    return noting


def _note(name: str, state: StateInline, start: int, new: list[Token]) -> None:
    found: Layout = state.env["layout"]
    end, text = state.pos, state.src[start : state.pos]
    if name in ("math", "autolink"):
        found.literal.append((start, end))
    elif name == "backticks" and new:
        width = len(new[-1].markup)
        found.literal.append((start, end))
        found.markup += [(start, start + width), (end - width, end)]
    elif name == "emphasis":
        state.env["delimiters"] += zip(range(start, end), new[start - end :], strict=True)
    elif name == "escape" and new and new[-1].content != text:
        found.markup.append((start, start + 1))
    elif name == "link":
        label_end = state.md.helpers.parseLinkLabel(state, start, True)
        if not state.src[start + 1 : label_end].strip("[]^").isdigit():  # or it is a marker
            found.markup += [(start, start + 1), (label_end, end)]
            address = range(label_end + 1, end)  # the rest of it may be part of a marker
            found.literal += [(at, at + 1) for at in address if state.src[at] in "[【［"]
    elif name == "html_inline" and (tag := text.strip("</>").split()[0].lower()) in _FORMATTING:
        found.markup += [(start, end)] * (tag != "br")
        found.asides += [(start, end)] * (tag == "br")
        if text == "<code>" and (close := state.src.find("</code>", end, end + 2000)) > 0:
            found.literal.append((end, close))


# With no definitions of links, `[1][2]` cannot be one. HTML is read tag by tag.
_BLOCKS = MarkdownIt("commonmark").enable("table").disable(["reference", "html_block", "inline"])
_INLINE = MarkdownIt("commonmark").disable(["image", "entity", "fragments_join", "text_join"])
_INLINE.inline.ruler.before("escape", "math", _noting("math", _math))
for _name, _rule in {
    "autolink": autolink,
    "backticks": backtick,
    "emphasis": emphasis.tokenize,
    "escape": escape,
    "html_inline": html_inline,
    "link": inline_link,
}.items():
    _INLINE.inline.ruler.at(_name, _noting(_name, _rule))
