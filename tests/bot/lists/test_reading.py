"""Names and items as people and models write them."""

import random

import pytest

from bot.features.lists import items, names
from memory.work.todos import Todo

SAME_LISTS = [
    ["Shopping", "my shopping list", "the shopping-list", "shopping_list", "SHOPPINGLIST", "“shopping”"],
    [
        "购物清单",
        "购物",
        "我的购物清单",
        "購物清單",
        "Einkaufsliste",
        "Einkauf",
        "unser Einkaufszettel",
        "Einkäufe",
    ],
    ["to-do", "my todo list", "To Do", "to-dos", "tasks", "待办事项", "Aufgabenliste"],
    ["packing", "Packliste", "the packing list"],
    ["books to read", "my Books to Read list"],
    ["旅行清单", "旅行", "我们的旅行清单"],
]


@pytest.mark.parametrize("variants", SAME_LISTS)
def test_variants_of_a_name_are_one_list(variants):
    assert len({names.key(name) for name in variants}) == 1
    assert names.key(names.tidy(variants[1]) or "todo") == names.key(variants[0])


def test_different_names_stay_apart():
    different = [
        "shopping",
        "Christmas shopping",
        "groceries",
        "todo",
        "work",
        "week 1",
        "week 2",
        "旅行",
        "",
    ]
    assert len(set(map(names.key, different))) == len(different)


@pytest.mark.parametrize(
    ("given", "as_text", "expected"),
    [
        (["milk, eggs and bread"], True, "milk|eggs|bread"),
        (["milk, eggs and bread"], False, "milk|eggs|bread"),
        (["milk, mac and cheese, and brown bread."], True, "milk|mac and cheese|brown bread"),
        (["milk and eggs"], True, "milk|eggs"),
        (["牛奶、鸡蛋和面包"], False, "牛奶|鸡蛋|面包"),
        (["1,5 l Milch, Eier und Brot"], True, "1,5 l Milch|Eier|Brot"),
        (["salt and vinegar crisps"], True, None),
        (["salt and vinegar crisps"], False, None),
        (["fish and chips"], False, None),
        (["Paris, Texas"], False, None),
        (["milk, eggs and bread", "tea"], False, None),
        (["Call Bob, then book the table"], True, None),
        (["If it rains, cover the bikes"], True, None),
        (["Ring the school about the trip, form due Friday"], True, None),
        (["paint (white, matt, 2 l)"], True, None),
    ],
)
def test_only_an_enumeration_is_split(given, as_text, expected):
    assert items.from_model(given, as_text) == (expected.split("|") if expected else given)


def test_splitting_loses_no_word():
    rng = random.Random(1)
    for _ in range(500):
        text = "".join(
            rng.choices(["qq", "zz ", ", ", ",", " and ", "、", "7", " ", "then "], k=rng.randint(1, 9))
        )
        kept = "".join(items.from_model([text], rng.random() < 0.5))
        assert [kept.count(word) for word in ("qq", "zz", "7")] == [text.count(w) for w in ("qq", "zz", "7")]


@pytest.mark.parametrize(
    ("wanted", "found"),
    [
        ("#2", ["oat milk"]),
        ("item 2", ["oat milk"]),
        ("oat milk (#2)", ["oat milk"]),
        ("12", []),
        ("the Egg", ["12 eggs"]),
        ("milk", ["oat milk", "milk chocolate"]),
        ("soy milk", []),
        ("Tomate", ["Tomaten"]),
        ("toast", []),
        ("牛奶", ["两瓶牛奶"]),
        ("C# book", ["C# book"]),
        ("the", []),
    ],
)
def test_an_item_is_found_by_its_number_or_its_words(wanted, found):
    texts = [
        "12 eggs",
        "oat milk",
        "milk chocolate",
        "Tomaten",
        "the toaster",
        "两瓶牛奶",
        "C++ book",
        "C# book",
    ]
    there = [Todo(id=n, scope=3, author=3, address="", list=1, text=text) for n, text in enumerate(texts, 1)]
    assert [item.text for item in items.named(wanted, there) or items.containing(wanted, there)] == found
