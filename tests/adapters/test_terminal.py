from adapters.channel import Button, Outgoing, Preview
from adapters.page import Page
from adapters.terminal import Screen, Terminal


async def test_the_screen_shows_a_reply_as_it_grows_and_obeys_no_escape_in_it(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    screen = Screen("chat", tmp_path, "UTC")
    [page] = screen.paginate("A <widget> \x1b]0;title\x07and **more**")
    await screen.preview(screen.address, Preview(key="k", page=Page("So far")))
    assert "So far" in capsys.readouterr().out
    await screen.send(screen.address, Outgoing(key="k", page=page, answers=screen.envelope("hi").id))
    shown = capsys.readouterr().out
    assert "A <widget>" in shown and "\x1b[1mmore" in shown and "\x1b]" not in shown


async def test_only_a_question_numbers_its_buttons(tmp_path, capsys):
    terminal = Terminal("chat", tmp_path, "UTC")
    buttons = [Button("Tea", "/answer 7 1")]
    await terminal.send(terminal.address, Outgoing(key="k", page=Page("Which?"), buttons=buttons, asks=True))
    assert capsys.readouterr().err == "Which?\n\n[1] Tea\n"
    await terminal.send(terminal.address, Outgoing(key="l", page=Page("For Ben"), buttons=buttons))
    assert capsys.readouterr().err == "For Ben\n\nTea: `/answer 7 1`\n"
