import json
from typing import Literal

import pytest
from pydantic_core import to_jsonable_python

from webgpt.data import BrowserSettings, UserError
from webgpt.data.records import Settings
from webgpt.data.settings import parse_settings, with_overrides


class PPO(Settings):
    iterations: int = 1
    rate: float = 0.1


class Recipe(Settings):
    model: str = "small"
    backbone: str | None = "other"
    limit: int | None = 5
    sizes: tuple[int, ...] = ()
    names: tuple[str, ...] = ("a",)
    grammar: Literal["none", "words"] = "words"
    ppo: PPO = PPO()
    extra: PPO | None = None
    browser: BrowserSettings = BrowserSettings(results=3)


@pytest.mark.parametrize(
    ("override", "changed"),
    [
        ("ppo.iterations=3", {"ppo": PPO(iterations=3)}),
        ("ppo.rate = 5e-5", {"ppo": PPO(rate=5e-5)}),
        ("extra.iterations=2", {"extra": PPO(iterations=2)}),
        ("browser.censor=false", {"browser": BrowserSettings(results=3, censor=False)}),
        ("model=123", {"model": "123"}),
        ("model=none", {"model": "none"}),
        ("model=a=b,c", {"model": "a=b,c"}),
        ("grammar=none", {"grammar": "none"}),
        ("backbone=None", {"backbone": None}),
        ("limit=none", {"limit": None}),
        ("sizes=1,2", {"sizes": (1, 2)}),
        ("sizes=[1, 2]", {"sizes": (1, 2)}),
        ("sizes=4", {"sizes": (4,)}),
        ("names=[a.com, 'b.org']", {"names": ("a.com", "b.org")}),
        ('names=["a,b"]', {"names": ("a,b",)}),
        ("names=[1]", {"names": ("1",)}),
        ("names=", {"names": ()}),
        ("names=none", {"names": ()}),
    ],
)
def test_an_override_changes_one_setting(override, changed):
    assert with_overrides(Recipe(), [override]).model_dump() == Recipe(**changed).model_dump()


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("ppo.iteratons=3", "unknown setting ppo.iteratons; did you mean ppo.iterations?"),
        ("pop.rate=3", "did you mean ppo.rate?"),
        ("results=3", "did you mean browser.results?"),
        ("model.size=3", "unknown setting model.size"),
        ("ppo.iterations=many", "bad setting ppo.iterations: Input should be a valid integer"),
        ("ppo.rate=nan", "bad setting ppo.rate"),
        ("browser.results=0", "greater than or equal to 1"),
        ("ppo=3", "bad setting ppo"),
        ("model", "name=value"),
    ],
)
def test_a_mistake_is_one_line(override, message):
    with pytest.raises(UserError) as error:
        with_overrides(Recipe(), [override])
    assert message in str(error.value)
    assert "\n" not in str(error.value)


def test_a_partial_table_keeps_the_defaults_of_its_recipe():
    browser = parse_settings(Recipe, {"browser": {"window_lines": 5}}, "a.toml").browser
    assert (browser.window_lines, browser.results) == (5, 3)


def test_a_misspelt_name_in_a_file_names_the_file():
    with pytest.raises(UserError, match=r"^a.toml: unknown setting ppo.rat; did you mean ppo.rate"):
        parse_settings(Recipe, {"ppo": {"rat": 1}}, "a.toml")


STORED = (
    '{"window_lines":24,"line_width":80,"results":8,"snippet_chars":240,"max_actions":100,'
    '"max_quotes":20,"max_quote_chars":2000,"blocked_domains":["reddit.com","quora.com"],'
    '"censor":true,"open_at_snippet":false,"repeat_question":false}'
)


@pytest.mark.parametrize("given", [{}, {"reranker": None, "not_found": False}])
def test_added_settings_at_their_defaults_are_stored_as_before_they_existed(given):
    browser = BrowserSettings(**given)
    assert browser.model_dump_json() == STORED
    assert STORED in Recipe(browser=browser).model_dump_json()
    assert to_jsonable_python({"browser": browser}) == {"browser": json.loads(STORED)}  # a stage's
    assert browser.model_dump()["reranker"] is None


def test_an_added_setting_is_stored_once_it_is_set():
    recipe = with_overrides(Recipe(), ["browser.reranker=a/b", "browser.not_found=true"])
    assert Recipe.model_validate_json(recipe.model_dump_json()) == recipe
    unset = with_overrides(recipe, ["browser.reranker=none", "browser.not_found=false"])
    assert unset.model_dump_json() == Recipe().model_dump_json()
