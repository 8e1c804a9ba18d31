import json

import pytest

from agent.tools.base import ToolError, tool


@tool("read")
async def pack(context, items: list[str], count: int = 0, label: str = "", extra: dict | None = None): ...


@pytest.mark.parametrize(
    ("given", "read"),
    [
        ({"items": '["a", "b"]'}, {"items": ["a", "b"]}),
        ({"items": "- a\n2. b, c\n"}, {"items": ["a", "b, c"]}),
        ({"items": "[urgent] milk"}, {"items": ["[urgent] milk"]}),
        ({"items": 7, "label": 3}, {"items": ["7"], "label": "3"}),
        ({"items": [], "count": "#12", "label": ["x"]}, {"count": 12, "label": "x"}),
        ({"items": [], "label": '{"a": 1}', "extra": '{"a": 1}'}, {"label": '{"a": 1}', "extra": {"a": 1}}),
        ('{"items": ["a"]}', {"items": ["a"]}),
    ],
)
def test_arguments_are_read_as_models_write_them(given, read):
    assert pack.parse(json.dumps(given)).items() >= read.items()


@pytest.mark.parametrize("given", ["[1]", '"milk"', '{"items": [], "count": "many"}', '{"item": "a"}', "{"])
def test_what_is_in_doubt_is_refused(given):
    with pytest.raises(ToolError, match="Bad arguments for pack"):
        pack.parse(given)
