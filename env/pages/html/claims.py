"""What a page says of itself, through Open Graph, schema.org and its address."""

import json
import re
from contextlib import suppress
from typing import NamedTuple

from lxml.html import HtmlElement

from .tree import clean

_STORY_TYPE = re.compile(r'"@type"\s*:\s*\[?\s*"(\w*NewsArticle|Article|BlogPosting)"')
_STORY_MARKUP = """boolean(//*[@itemprop='articleBody' or @property='article:published_time'
    or (@property='og:type' and @content='article')])"""
# A date, or a headline.
_STORY_ADDRESS = re.compile(r"/20\d\d/\d\d?/[^a-z]{,20}[a-z]|/\w+(-\w+){5}")
_THREAD_TYPE = re.compile(r'(?:"@type"\s*:\s*\[?\s*"|schema\.org/)(QAPage|DiscussionForumPosting)')
_THREAD_ADDRESS = re.compile(
    r"""/(viewtopic|showthread)\.php | [?&]topic=\d | /threads/[^/]*\d(/|$)
    | /(t|t/[^/]+|topic|questions|discussions?)/\d+([-/?]|$) | /(issues|pull)/\d+/?$""",
    re.VERBOSE,
)
_ARTICLE_BODY = re.compile(r'"articleBody"\s*:\s*(?=")')


class Claims(NamedTuple):
    is_story: bool  # a news article or a blog post
    article_body: str  # never shown, since no reader sees it; it only helps to find the article
    is_thread: bool = False  # a forum's, or a question with its answers


def read_claims(tree: HtmlElement, url: str) -> Claims:
    data = "".join(tree.xpath("//script[@type='application/ld+json']/text()"))
    is_thread = _THREAD_TYPE.search(data + " ".join(tree.xpath("//@itemtype")))
    if is_thread or (_THREAD_ADDRESS.search(url[:1000]) and not _STORY_TYPE.search(data)):
        return Claims(is_story=False, article_body="", is_thread=True)
    is_story = _STORY_ADDRESS.search(url[:1000].partition("?")[0]) or _STORY_TYPE.search(data)
    body = ""
    if found := _ARTICLE_BODY.search(data):
        with suppress(ValueError):  # only this string is parsed: the rest is often malformed
            body = clean(json.JSONDecoder(strict=False).raw_decode(data, found.end())[0])
    return Claims(bool(is_story or tree.xpath(_STORY_MARKUP)), body)
