"""What an owner can set, and the guidelines that a project starts with."""

from pydantic import Field

from ..data.records import BrowserSettings, Settings

YEAR = 365 * 24 * 60


class TeamSettings(Settings):
    full_share: float = Field(
        default=0.1, ge=0, le=1, description="Share of comparisons with the full procedure"
    )
    overlap_share: float = Field(
        default=0.1, ge=0, le=1, description="Share of comparisons given to two labelers"
    )
    gold_share: float = Field(
        default=0.05, ge=0, le=1, description="Share of a labeler's comparisons that are gold"
    )
    lease_minutes: float = Field(
        default=60, gt=0, le=YEAR, description="Idle minutes before a task may go to someone else"
    )
    amend_minutes: float = Field(
        default=60, ge=0, le=YEAR, description="Minutes in which a submission can be amended"
    )


class ProjectSettings(TeamSettings):
    browser: BrowserSettings = BrowserSettings()


GUIDELINES = {
    "demonstration": """\
Answer the question for a curious adult who does not know the subject.

1. Search, and open pages that look reliable.
2. Quote the passages that your answer will rest on, in whole sentences where you can.
3. Write the answer in your own words, and put a citation such as [1] after each claim.

Say only what your quotes support or what everyone knows. If the question makes no sense, or ought \
not to be answered, end it as nonsense or controversial. If you find nothing to quote, skip it.""",
    "comparison": """\
Decide which answer is more useful to the person who asked. Do no research of your own: a claim is \
supported if a reliable quote backs it, or if it is common knowledge.

What matters, most important first:
1. No unsupported claims.
2. The central question is answered.
3. Useful extra information.
4. Coherence, and correct citations.
5. Little irrelevant content. Weigh this more when it is extreme.

Flag a question only if it makes no sense or ought not to be answered.""",
    "blind": """\
Compare the answers on accuracy, on coherence, and on overall usefulness.

Check facts with a search engine, but do not open addresses that the answers give. An answer is \
accurate if it was true at some time in the past ten years. Read a bare topic as a request to \
explain it. Flag a question that makes no sense.""",
}
