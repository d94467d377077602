"""The question sets of benchmarks/answers.py, each with its pooled pages and people's answers.

`$WEBGPT_TEST_DATA/datasets` holds `eli5/webgpt-answers` (the `data/` folder of
timchen0618/LFQA-Verification), `cited/crowd-rag-301.jsonl.gz` (webis-de/sigir25-rag-crowdsourcing,
one row for each question), `multihop/` (HotpotQA and 2Wiki in their own layouts) and
`squad/squad-44-articles.json` (`test-v1.1.json` of tomhosking/squad-du-split).
"""

import gzip
import hashlib
import json
import os
import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from webgpt.data import Answer, Page, Reference
from webgpt.data.citations import with_citations
from webgpt.data.files import read_json
from webgpt.data.importers.questions import read_questions
from webgpt.data.splits import question_id, split_questions
from webgpt.data.text import sentences
from webgpt.env import Corpus, build_corpus
from webgpt.env.offline.corpus import write_corpus

DATA = Path(os.environ.get("WEBGPT_TEST_DATA", "../shared")) / "datasets"


@dataclass
class Item:
    question: str
    pages: set[str]  # the URLs of its own
    people: Answer | None = None
    gold: list[str] = field(default_factory=list)


@dataclass
class Pool:
    items: list[Item] = field(default_factory=list)
    titles: dict[str, str] = field(default_factory=dict)
    texts: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    source: Path | None = None  # a file of whole pages, in place of `texts`
    splits: dict[str, list[Item]] = field(default_factory=dict)  # in place of `items`

    def add(self, key: str, title: str, text: str) -> str:
        """Adds a paragraph to a page, less the sentences that the page has, and gives its URL."""
        url = f"https://pool.example/{hashlib.sha256(key.encode()).hexdigest()[:12]}"
        known = " ".join(self.texts[url])
        self.titles[url] = title
        if new := [each for each in sentences(text) if each not in known]:
            self.texts[url].append(" ".join(new))
        return url

    def corpus(self, folder: Path) -> Corpus:
        if self.source and not folder.exists():
            build_corpus([self.source], folder)
        elif not folder.exists():
            folder.mkdir(parents=True)
            texts = ((url, "\n\n".join(parts)) for url, parts in self.texts.items())
            write_corpus((Page(url=u, title=self.titles[u], text=t) for u, t in texts), folder)
        return Corpus(folder)

    def split(self, name: str) -> list[Item]:
        """Settings are chosen on `dev`, the first third by hash. The rest is `test`."""
        if self.splits:
            return self.splits[name]
        items = sorted(self.items, key=lambda each: question_id(each.question))
        return items[: len(items) // 3] if name == "dev" else items[len(items) // 3 :]


def webgpt_answers() -> Pool:
    """The pages are the quotes that people and WebGPT collected, joined by their titles."""
    pool, folder = Pool(), DATA / "eli5" / "webgpt-answers"
    docs = {
        who: {
            row["question_id"]: row["docs"] for row in read_json(folder / f"docs/docs-{who}.json")
        }
        for who in ("human", "webgpt")
    }
    for row in read_json(folder / "answers.json"):
        own = [doc for each in docs.values() for doc in each[row["question_id"]]]
        urls = {
            pool.add(doc["title"], re.sub(r" \([^()]*\)$", "", doc["title"]), doc["text"])
            for doc in own
        }
        quotes = [
            Reference(title=doc["title"], extract=doc["text"])
            for doc in docs["human"][row["question_id"]]
        ]
        people = Answer(question=row["question"], answer=row["human_answer"], references=quotes)
        pool.items.append(Item(row["question"], urls, with_citations(people)))
    return pool


def crowd_rag() -> Pool:
    pool = Pool()
    with gzip.open(DATA / "cited" / "crowd-rag-301.jsonl.gz", "rt", encoding="utf-8") as file:
        for row in map(json.loads, file):
            urls = {pool.add(p["id"].partition("#")[0], "", p["text"]) for p in row["passages"]}
            by_people = [each for each in row["answers"] if each["author"] == "human"]
            essay = min(by_people, key=lambda each: each["style"] != "essay")
            quotes = [Reference(extract=each["text"]) for each in row["passages"]]
            people = Answer(question=row["question"], answer=essay["answer"], references=quotes)
            pool.items.append(Item(row["question"], urls, people))
    return pool


def multihop() -> Pool:
    """Bridge questions only: a comparison names its own answer."""
    pool = Pool()
    for name in ("2wiki-500.json", "hotpotqa-200.json"):
        for row in read_json(DATA / "multihop" / name):
            urls = {pool.add(title, title, " ".join(text)) for title, text in row["context"]}
            if row["type"] in ("bridge", "compositional", "inference"):
                pool.items.append(Item(row["question"], urls, gold=[row["answer"]]))
    return pool


def squad() -> Pool:
    """The `squad` recipe's pages, and its validation and test questions."""
    path = DATA / "squad" / "squad-44-articles.json"
    splits = split_questions(read_questions(path))
    given = {
        name: [Item(each.question, set(), gold=each.gold_answers) for each in splits[split]]
        for name, split in (("dev", "validation"), ("test", "test"))
    }
    return Pool(source=path, splits=given)


SETS = {
    "webgpt-answers": webgpt_answers,
    "crowd-rag": crowd_rag,
    "multihop": multihop,
    "squad": squad,
}
