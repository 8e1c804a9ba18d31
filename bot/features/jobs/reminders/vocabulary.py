"""Compares people's words across inflection and scripts, and knows those that name no reminder.

These lists only check and complete a model's call. A word that is missing from them costs a question.
"""

import re
import unicodedata
from collections.abc import Collection

from agent.confirming import UNSPACED, WORD


def words(text: str) -> list[str]:
    """Without case and accents. In scripts without spaces, each character is a word."""
    letters = (c for c in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(c))
    return WORD.findall(unicodedata.normalize("NFC", "".join(letters)))


class Terms:
    """Words to look for, or to leave out."""

    def __init__(self, listed: str) -> None:
        terms = sorted({" ".join(words(term)) for term in listed.split()}, key=len, reverse=True)
        self._pattern = rf"(?<!\S)(?:{'|'.join(terms)})(?!\S)"

    def occur_in(self, said: list[str]) -> bool:
        return bool(re.search(self._pattern, " ".join(said)))

    def removed_from(self, said: list[str]) -> list[str]:
        return re.sub(self._pattern, "", " ".join(said)).split()


ME = Terms(
    "me myself us mich mir uns moi nous mí nos recuérdame recordarme avísame "
    "mim mi ricordami ricordarmi mij mnie мне меня нам мені bana beni 我自己 我们 我 自己 私 僕 "
    "나 나에게 저 मुझे ذكرني"
)
SENDER = Terms(
    "i ich je yo eu io я user self sender you here none null"
)  # further ways in which a model says it
IT = Terms(
    "it that this last latest previous es dies letzte ihn ça cela dernier eso esto último isso isto quello "
    "это его последнее muévelo cámbialo cancélalo bórralo spostalo annullalo 它 那个 这个 刚才 それ これ"
)
LATER = Terms(
    "snooze later später schlummern luego posponer tard dopo позже отложи 稍后 等会 待会 一会 後で スヌーズ"
)
UNTIL = Terms("until till nag keep bis hasta jusqu finché fino até пока 直到 まで")
# What is said about a reminder, and the small words around its name.
FILLER = Terms(
    "reminder reminders remind number the one about for and please can could would actually instead "
    "cancel delete remove stop move change make set push postpone snooze reschedule rename say again done "
    "did have not need want more anymore don with from mark later now yes okay thanks already finished "
    "erinnerung erinnere der die das den dem ans zum zur auf für meine bitte lösche lösch streiche "
    "verschiebe verschieb ändere erledigt "
    "recordatorio del los las para por favor cancela borra elimina mueve cambia hecho "
    "rappel les des pour mon annule supprime déplace décale fait "
    "lembrete meu cancele apague mude feito promemoria annulla cancella sposta fatto "
    "напоминание про мое пожалуйста отмени удали перенеси измени отложи готово "
    "提醒 取消 删除 删掉 改到 改成 改为 推迟 完成 好了 帮 请 把 的 了 吧 给 "
    "リマインダー キャンセル 削除 変更 して の を に"
)
# Words that many reminders share. They tell two apart, but need not be repeated to name one.
COMMON = Terms("call buy take get pay pick book send check out appointment")


def meaningful(text: str) -> list[str]:
    said = ME.removed_from(IT.removed_from(FILLER.removed_from(words(text))))
    return [word for word in said if not _is_short(word)]


def is_among(word: str, others: Collection[str]) -> bool:
    """Also with another ending, or as the start or end of a longer word."""
    return any(_agree(word, other) for other in others)


def is_from(part: str, said: str) -> bool:
    return all(is_among(word, words(said)) for word in meaningful(part))


def _agree(one: str, other: str) -> bool:
    short, long = sorted((one, other), key=len)
    if short.isdecimal() or len(short) < 3:
        return one == other
    # In English, short words that differ in their last letter are different words.
    ending = 0 if short.isascii() and len(short) < 5 else 1 if len(short) < 6 else 2
    return long.startswith(short[: max(3, len(short) - ending)]) or (len(short) > 3 and long.endswith(short))


def _is_short(word: str) -> bool:
    return len(word) < 3 and not re.match(f"[{UNSPACED}\uac00-\ud7af]", word)
