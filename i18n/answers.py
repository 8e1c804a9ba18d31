"""Reads a yes or a no in any of the languages, whichever the person has chosen."""

import re
import unicodedata

_YES = (
    "yes|y|yeah|yep|yup|sure|ok|okay|approve|approved|allow|go ahead|do it|(?:send|delete|move|add|run) it"
    "|ja|jawohl|klar|gerne?|einverstanden|in ordnung|mach das|abschicken|senden|erlauben|genehmigen"
    "|s[ií]|vale|claro|de acuerdo|adelante|dale|hazlo|aprobar|permitir"
    "|oui|ouais|d accord|bien s[uû]r|vas y|allez y|approuver|autoriser"
    "|sim|pode|pode ser|est[aá] bem|t[aá] bom|aprovar"
    "|да|ага|ок|окей|хорошо|ладно|конечно|давай|согласен|согласна|разрешаю|разрешить"
)
_YES_UNSPACED = (
    "是的?|好的?|可以的?|行|对的?|對的?|嗯|同意|批准|允许|允許|确认|確認|确定|確定|发吧|发送|没问题|沒問題|当然"
    "|はい|うん|ええ|いいよ|いいです|オーケー|了解|承認|許可|どうぞ|お願い"
)
_NO = (
    "no|n|nope|nah|deny|cancel|don t|nein|nee|nö|lieber nicht|ablehnen|abbrechen|rechazar|denegar|cancelar"
    "|non|refuser|annuler|n[aã]o|negar|recusar|нет|не надо|не нужно|отмена|отклонить|запретить"
)
_NO_UNSPACED = (
    "不(?:是|要|行|用|好|可以|同意|允许|允許)?|否|别|別|拒绝|拒絕|取消|算了"
    "|いいえ|いや|だめ|ダメ|やめて|拒否|キャンセル"
)
_POLITE = (
    "please|thanks|thank you|bitte|danke|por favor|gracias|merci|s il (?:te|vous) pla[iî]t|obrigad[oa]"
    "|пожалуйста|спасибо"
)
_POLITE_UNSPACED = "谢谢|謝謝|[吧啊呀啦了]|します|です|ください|ありがとう"
LONGEST = 60  # characters; a longer message says more than yes or no


def bare(text: str) -> str:
    """In lower case and normal width, without the punctuation around it."""
    return unicodedata.normalize("NFKC", text).casefold().strip().strip(".,!?;:~。、¡¿\"'“”«»「」 ")


def yes_or_no(text: str) -> bool | None:
    """`None` if it says anything more, as "yes, but tomorrow" does."""
    if len(text := text.strip()) > LONGEST:
        return None
    words = " ".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", text).casefold()))
    if any(unicodedata.category(c) == "So" and c not in "👍👌✅🙏😊🙂" for c in text):  # such as 👎
        return None
    for answer, spaced, unspaced in ((True, _YES, _YES_UNSPACED), (False, _NO, _NO_UNSPACED)):
        rest, found = re.subn(_any_of(spaced, unspaced), " ", words)
        if found and not re.sub(_any_of(_POLITE, _POLITE_UNSPACED), "", rest).strip():
            return answer
    return None


def _any_of(spaced: str, unspaced: str) -> str:
    longest_first = "|".join(sorted(re.split(r"\|(?![^(]*\))", spaced), key=len, reverse=True))
    return rf"(?<![a-zß-ÿа-яё])(?:{longest_first})(?![a-zß-ÿа-яё])|{unspaced}"
