"""What people do. Each act is a function of the chat and the house, with its weight in the mix."""

from tests.sample_files import pdf, saved
from tests.soak.chats import ANSWER, PASSED_ON, UNCONFIRMED, Act

ACTS = {}
IN_ROOMS = ("talk", "search", "side_effect", "keep_a_list", "remind_oneself")
GREETINGS = {
    "en": "How does my garden grow?",
    "de": "Wie wächst mein Garten, und was soll ich heute noch gießen?",
    "zh": "我的花园长得怎么样，今天还要浇水吗？",
}


def act(weight):
    def add(function):
        ACTS[function] = weight
        return function

    return add


def asking(chat, text, *calls, **more):
    """The model makes the calls, and then answers, unless their confirmations end the turn."""
    return Act(f"{text} {chat.token('tk')}", list(calls), **more)


def answered(chat, text, *calls, **more):
    return asking(chat, text, *calls, answer=f"{ANSWER} {chat.token('tk')}", **more)


@act(640)
def talk(chat, house):
    return answered(chat, GREETINGS[chat.language])


@act(40)
def side_effect(chat, house):
    return answered(chat, "Record this.", ("record", {"token": chat.token("tk")}), signs=("recorded",))


@act(30)
def search(chat, house):
    return answered(chat, "What did I say of the garden?", ("session_search", {"query": "garden"}))


@act(30)
def command(chat, house):
    commands = ("/search garden", "/memory", "/jobs", "/usage", "/status", "/help", "/whoami", "/context")
    return Act(commands[chat.round % len(commands)])


@act(4)
def new_session(chat, house):
    return Act("/new")


@act(5)
def set_language(chat, house):
    return Act(f"/language {chat.language}")


@act(60)
def keep_a_list(chat, house):
    name = "seeds" if chat.members else "shopping"  # under one name, members would add to their room's
    if len(chat.items) > 3 and chat.round % 2:
        item = chat.items.pop(0)
        return Act(f"/list {name} done {item}", signs=(item,))
    if chat.items and not chat.round % 3:
        return Act(f"/list {name}", signs=tuple(chat.items))
    item = chat.token("lk")
    call = "add_to_list", {"items": [item], "list": name}
    done = {"signs": (item,), "then": lambda: chat.items.append(item)}
    return asking(chat, f"Put {item} on the {name} list.", call, **done)


@act(40)
def keep_facts(chat, house):
    def is_kept(token):
        return bool(house.query("select 1 from facts where text = :text", text=f"Named a plant {token}"))

    if chat.facts and chat.round % 3 == 1:
        old = chat.facts.pop(0)
        return Act(f"/forget {old}", check=lambda: not is_kept(old), then=lambda: chat.forgotten.add(old))
    fact = chat.token("fk")
    call = "remember_fact", {"fact": f"Named a plant {fact}"}
    return asking(
        chat,
        f"I named a plant {fact}.",
        call,
        check=lambda: is_kept(fact),
        then=lambda: chat.facts.append(fact),
    )


@act(2)
def share(chat, house):
    if old := chat.shared:
        chat.shared = ""
        return Act(f"/unshare {old}")
    chat.shared = chat.token("hk")
    return Act(f"/share The shed's key hangs by {chat.shared}", signs=(chat.shared,))


def expecting(reader, token, house):
    """Returns what makes it due. It may come before the sender's confirmation is read."""
    reader.owed[token] = UNCONFIRMED

    def confirm():
        if token in reader.owed:
            due = house.query("select next_run from jobs where text = :text", text=f"water {token}")
            reader.owed[token] = (due and due[0].next_run) or 0

    return confirm


def reminding(chat, house, reader, token, **to):
    call = "set_reminder", {"text": f"water {token}", "when": "in 1 minute"} | to
    text = f"Remind {to.get('to', 'me')} in 1 minute to water {token}."
    confirm = expecting(reader, token, house)

    def follow_up():
        if "✅" in chat.act.reply:
            confirm()
        else:  # after outside text, one for another person needs approval
            chat.question = token

    return asking(chat, text, call, signs=(f"water {token}",), then=follow_up)


@act(20)
def remind_oneself(chat, house):
    return reminding(chat, house, chat, chat.token("rk"))


@act(10)
def remind_another(chat, house):
    chat.passed_on.add(token := chat.token("pk"))
    return reminding(chat, house, chat.partner, token, to=chat.partner.name)


@act(15)
def ask_to_pass_on(chat, house):
    """The words are the model's own, so they wait for approval, until the next round."""
    token = chat.token("pk")
    call = "send_message", {"text": f"{PASSED_ON} {token}", "to": chat.partner.name}
    asked = {"signs": (token,), "then": lambda: setattr(chat, "question", token)}
    return asking(chat, f"Write something nice to {chat.partner.name}.", call, **asked)


def decide(chat, house):
    token, chat.question = chat.question, ""
    if not chat.round % 3:
        chat.partner.owed.pop(token, None)
        return Act("/deny", press="Deny")
    chat.passed_on.add(token)
    return Act("/approve", press="Once", signs=("✅",), then=expecting(chat.partner, token, house))


@act(20)
def get_a_file(chat, house):
    path, token = f"plan{chat.round % 3}.txt", chat.token("lk")
    calls = ("write_file", {"path": path, "content": token}), ("send_file", {"path": path})
    return answered(chat, "Send me the plan.", *calls, signs=(token,))


@act(10)
def send_a_document(chat, house):
    text = f"Sow the beans in May. {chat.token('lk')}"
    file = ("seeds.pdf", saved(pdf(text).write)) if chat.round % 2 else ("seeds.txt", text.encode())
    return answered(chat, "Read this.", file=file)


@act(4)
def run_a_command(chat, house):
    return answered(chat, "Count.", ("terminal", {"command": "echo $((6 * 7))th"}), signs=("42th",))


def choose(chat, chance, house):
    if chat.question:
        function = decide
    elif not chat.round:
        function = talk
    else:
        possible = [one for one in ACTS if not chat.members or one.__name__ in IN_ROOMS]
        [function] = chance.choices(possible, [ACTS[one] for one in possible])
    chosen = function(chat, house)
    chosen.name = function.__name__
    return chosen
