import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent.models.tokens import NOTE, clip, estimate_tokens
from bot.features.compaction import plan
from bot.features.compaction.summary import SECTIONS, identifiers, stopgap, summarise
from memory.transcripts import Detail, Entry
from tests.agent.models.rig import SPENDER, Rig
from tests.servers.model import Reply, last_text


def summary_of(**bodies):
    return "\n".join(f"## {name}\n{bodies.get(name, 'None')}" for name in SECTIONS)


@pytest.fixture
async def rig(store):
    async with Rig(store) as rig:
        yield rig


def test_identifiers_are_told_from_words():
    text = (
        "See https://example.org/a?b=1, mail a.b@example.org or call +351912345678 about ORDER-4471 and/or "
        "订单号AB12345 on 2027-03-04. It's well-known: 1000 people, "
        "e.g. in 2026, read /etc/app/conf and src/main.py."
    )
    assert identifiers(text) == [
        "https://example.org/a?b=1",
        "a.b@example.org",
        "+351912345678",
        "ORDER-4471",
        "AB12345",
        "2027-03-04",
        "/etc/app/conf",
        "src/main.py",
    ]


async def test_the_audit_asks_once_more_and_then_adds_what_is_missing(rig):
    server, models = await rig.pair()
    server.script(Reply("**Goal:** a trip"), Reply(summary_of(Goal="a trip, booking PNR-771")))
    entries = [Entry(role="user", text="Bookings PNR-771 and PNR-77")]
    summary = await summarise(models, SPENDER, summary_of(Files="/srv/trip/plan.md"), entries, 500)
    assert len(server.requests) == 2
    assert "Open tasks" in last_text(server.requests[1]).partition("refused")[2]
    assert summary == summary_of(Goal="a trip, booking PNR-771", **{SECTIONS[-1]: "/srv/trip/plan.md PNR-77"})


async def test_what_only_a_tool_used_is_added_without_a_second_call(rig):
    server, models = await rig.pair()
    server.script(Reply(summary_of(Goal="a report")))
    entries = [Entry(role="user", text="Sum it up"), Entry(role="tool", text="Read as utf-8-sig")]
    assert "utf-8-sig" in await summarise(models, SPENDER, "", entries, 500)
    assert len(server.requests) == 1


async def test_an_answer_that_is_no_summary_does_not_replace_the_old_one(rig):
    server, models = await rig.pair()
    server.respond = lambda body: "I cannot help with that."
    summary = await summarise(
        models, SPENDER, summary_of(Goal="a trip"), [Entry(role="user", text="Hi")], 500
    )
    assert summary.startswith("## Goal\na trip\n")


async def test_a_long_history_is_read_in_pieces_that_fit_without_recalled_text(rig):
    server = await rig.server(context=2000)
    server.respond = lambda body: summary_of(Goal=f"piece {len(server.requests)}")
    entries = [
        Entry(role="user", text=f"thing{'s' * n} " * 20, detail=Detail(notes="copied")) for n in range(20)
    ]
    entries.append(Entry(role="tool", text="noise " * 9000))
    await summarise(rig.models(server.settings(context=2000)), SPENDER, "", entries, 500)
    prompts = list(map(last_text, server.requests))
    assert not server.rejected
    assert "piece 1" in prompts[1]
    assert all(entry.text in "".join(prompts) for entry in entries[:20])
    assert "copied" not in "".join(prompts)


@given(st.text(), st.integers(1, 300), st.integers(0, 500))
def test_a_clipped_text_fits(text, times, tokens):
    assert estimate_tokens(clip(text * times, tokens)) <= max(tokens, NOTE)


@given(st.lists(st.text(), min_size=8, max_size=8), st.integers(1, 200), st.integers(150, 900))
def test_a_summary_keeps_its_sections_and_its_size(bodies, times, limit):
    previous = summary_of(**{name: body * times for name, body in zip(SECTIONS, bodies, strict=True)})
    summary = stopgap(previous, [Entry(role="user", text="Ticket AB-1234")], limit)
    assert all(f"## {name}\n" in summary for name in SECTIONS)
    assert "AB-1234" in summary
    assert estimate_tokens(summary) <= limit + 100


@given(st.lists(st.sampled_from(["user", "assistant", "tool"])), st.integers(0, 100))
def test_a_history_is_only_cut_before_a_user_message(roles, tokens):
    history = [Entry(role=role, text="some words") for role in roles]
    for cut in (plan.tail_start(history, tokens), plan.head_length(history, tokens)):
        assert cut in (0, len(history)) or history[cut].role == "user"


@pytest.mark.parametrize(("window", "background", "forced"), [(8000, 4000, 6800), (200_000, 80_000, 170_000)])
def test_compaction_begins_at_half_of_the_window_and_is_forced_at_85_per_cent(window, background, forced):
    budget = plan.TokenBudget(window, fixed=1000)
    assert (budget.fixed + budget.history, budget.fixed + budget.most) == (background, forced)
