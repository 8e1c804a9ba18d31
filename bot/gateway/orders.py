"""Reads what is left of a message without the words to pass on and their recipient's name.

A wording that is not known here costs only a question to the sender.
"""

import re

_SEND = (
    "tell|text|message|msg|remind|ask|send|post|reply|answer|inform|notify|let|know"
    "|sage?|schreibe?|richte|antworte|erinnere|frage?|dile|diles|di|avisa|avísale|responde|recuérdale|manda"
    "|dis|préviens|réponds|rappelle|envoie|diz|diga|fala|avise|lembra"
    "|скажи|передай|напиши|ответь|напомни|сообщи"
)
_FILLER = (
    "please|pls|plz|can|could|would|will|you|u|to|that|in|the|a|my|our|back|with|and|also|just|now|ok|thanks"
    "|group|chat|channel|bitte|dass|aus|der|in|meine[mnr]?|por|favor|que|al|à|au|ao|pra|para|pro|mi|mon|ma"
    "|пожалуйста|что"
)
_SEND_UNSPACED = "告诉|告訴|转告|轉告|通知|提醒|回复|回覆|说|說|伝えて|返信して"
_FILLER_UNSPACED = "请|請|帮我|幫我|一下|一声|跟|和|我的?|ください|って|に|と"
_SENDS = re.compile(rf"\b(?:{_SEND})\b|{_SEND_UNSPACED}")
_FILLERS = re.compile(rf"\b(?:{_FILLER})\b|{_FILLER_UNSPACED}")
_NEGATION = re.compile(
    r"n't\b|\b(?:dont|not?|never|without|nicht|nie|nichts|nunca|ne|pas|não|не)\b|[别別不]|ないで"
)
_BACK = re.compile(
    r"\b(?:him|her|them|reply|answer|ihm|ihr|antworte|dile|responde|lui|réponds|ему|ей|ответь)\b"
    r"|[他她]|回[复覆]|返信して"
)


def is_negated(rest: str) -> bool:
    """As in "don't tell Ben that…", or where a "not" was dropped from the words."""
    return bool(_NEGATION.search(rest))


def only_orders_it(rest: str) -> bool:
    """Whether it says to send the words, and nothing else: "please tell … that …"."""
    others = _FILLERS.sub(" ", _BACK.sub(" ", _SENDS.sub(" ", rest)))
    return bool(_SENDS.search(rest)) and not re.search(r"\w", others)


def points_back(rest: str) -> bool:
    """As "tell her …" and "reply …" do."""
    return bool(_BACK.search(rest))
