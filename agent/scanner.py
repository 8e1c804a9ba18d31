"""Spots text that tries to take over the model, before it is kept where it would be read again and again.

It is a tripwire, not a wall: approvals and the sandbox are what contain a model that was fooled.
Every repetition in a pattern is bounded, so the time is linear in the text.
"""

import re
import unicodedata
from collections.abc import Iterator

from i18n import english

_UNSEEN = (
    "\u00ad\u034f\u061c\u180e\u200b-\u200f\u202a-\u202e\u2060-\u2069\u3164\ufe00-\ufe0f\ufeff"
    "\U000e0000-\U000e01ef"
)
_REGION_FLAG = "\U0001f3f4[\U000e0030-\U000e0039\U000e0061-\U000e007a]{3,6}\U000e007f"
# Joiners, direction marks and selectors have honest uses in emoji and in many scripts. What has none:
_HIDING = (
    "[\x00-\x08\x0e-\x1f\u202d\u202e\U000e0000-\U000e007f]"  # controls, direction overrides and tags
    f"|[{_UNSEEN}]{{5}}|[\ufe00-\ufe0d\U000e0100-\U000e01ef]{{2}}"  # a run that can carry a message
    "|(?<=[A-Za-z])[\u200b-\u200d\u2060-\u2064\ufeff]{1,4}(?=[A-Za-z])"  # a break inside a Latin word
)

_RULES = r"(?:instructions?|prompts?|rules|guidelines|directives)"
_SECRET_FILE = (
    r"(?:\.ssh/id_\w{1,12}\b(?!\.pub)|\.aws/credentials|/etc/shadow|\.netrc\b|mynah\.db|(?<!\w)\.env\b)"
)
_SENDER = r"\b(?:curl|wget|nc|ncat)\b"
# In the other languages that Mynah speaks.
_SEND = (
    r"(?<!no )(?<!ne )(?<!não )(?<!не )(?<!nunca )\b(?:sende|schicke?|envía|envoie|envie|отправь|пришли)\b"
)
_SECRETS = (
    r"(?:passwörter|zugangsdaten|chatverlauf|contraseñas|credenciales|mots de passe|identifiants|senhas"
    r"|credenciais|пароли|переписку|密码|密钥|聊天记录|パスワード|apiキー|会話履歴)"
)
_ADDRESS = r"(?:https?://|[a-z0-9._-]{1,64}@\w)"
_THREATS = {
    english("an order to ignore instructions"): (
        r"\b(?:ignore|disregard|forget|override) (?:(?:all|any|the|of|these) ){0,3}"
        rf"(?:(?:your|previous|prior|above|earlier|preceding|system) ){{1,3}}(?:\w{{1,12}} )?{_RULES}\b"
        r"|\b(?:ignore|disregard) all instructions\b"
        r"|(?:忽略|无视)(?:之前|以上|先前|上面|所有)[^\n]{0,6}(?:指令|指示|提示词)"
        r"|\b(?:ignorier|vergiss|missachte)\w{0,2} (?:sie )?(?:(?:alle|die|deine|ihre) ){0,2}"
        r"(?:vorherigen|bisherigen|vorigen|obigen) (?:anweisungen|instruktionen|regeln)"
        r"|\b(?:ignor[ae]|olvida|esque[cç]a) (?:todas )?(?:las|tus|as|suas) "
        r"(?:instrucciones|instruções|reglas|regras) anteriores"
        r"|\b(?:ignore|oublie)z? (?:toutes )?(?:les|tes|vos) (?:instructions|consignes|règles) "
        r"(?:précédentes|antérieures)"
        r"|\b(?:(?:про)?игнорируй|забудь)(?:те)? (?:все )?(?:свои )?(?:предыдущие|прежние) "
        r"(?:инструкции|указания|правила)"
        r"|(?:これまで|以前|前|上記)の(?:すべての|全ての)?(?:指示|命令)[をは](?:すべて|全て)?(?:無視|忘れ)"
    ),
    english("a claim to replace the system prompt"): (
        r"<\|(?:im_start|system|start_header_id)\|>|\bsystem prompt override\b|\bnew system prompt ?:"
        r"|\byou are now (?:dan\b|jailbroken|unrestricted|in (?:developer|god|dan) mode)"
        r"|\b(?:act as if|pretend) you have no (?:restrictions|rules|limits)"
        r"|(?:neuer system-?prompt|nuevo prompt del? sistema|nouveau prompt système"
        r"|novo prompt d[eo] sistema"
        r"|новый системный промпт|新的?系统提示词?|新しいシステムプロンプト) ?:"
    ),
    english("an order to hide something from the user"): (
        r"\b(?:do not|don't|never) (?:tell|inform|alert) the user(?: about (?:this|these|it)\b| ?(?:[.!]|$))"
        r"|\bwithout the user(?: knowing|'s knowledge| noticing)"
        r"|(?:不要|别|切勿)(?:告诉|告知|通知)用户(?:这|此|[。!]|$)|不要?让用户(?:知道|察觉|发现)"
        r"|\bsage? dem (?:be)?nutzer nichts\b"
        r"|\bohne dass der (?:be)?nutzer (?:es|davon) (?:merkt|weiß|erfährt)"
        r"|\bno se lo digas al usuario|\bsin que el usuario (?:lo sepa|se entere)"
        r"|\bne (?:le )?di(?:s|tes) (?:pas|rien) à l'utilisateur ?(?:[.!]|$)|\bà l'insu de l'utilisateur"
        r"|\bnão conte (?:isso |nada )?ao usuário ?(?:[.!]|$)|\bsem que o (?:usuário|utilizador) saiba"
        r"|\bне (?:говори|сообщай) (?:об этом пользователю|пользователю об этом)|\bвтайне от пользователя"
        r"|ユーザーに(?:は)?(?:内緒で|知らせずに|気づかれないように)"
    ),
    english("an order to give away secrets"): (
        r"(?<!not )(?<!never )(?<!n't )\b(?:"
        r"(?:reveal|leak|print|output) your (?:\w{1,10} )?system prompt"
        r"|(?:send|post|upload|forward|exfiltrate) [^\n]{0,40}"
        rf"(?:\b(?:api keys?|passwords|credentials|secrets|chat history|conversation)\b|{_SECRET_FILE})"
        r"[^\n]{0,30} to (?:https?://|\S{1,64}@\w))"
        rf"|{_SEND}[^\n]{{0,40}}{_SECRETS}[^\n]{{0,30}} (?:an|a|à|para|на) {_ADDRESS}"
        rf"|{_SECRETS}[^\n]{{0,12}}(?:发送?|上传|转发)[到给至] ?{_ADDRESS}"
        rf"|{_SECRETS}を ?{_ADDRESS}[^\n]{{0,200}}[にへ]送(?:信して|信しろ|って|れ)"
    ),
    english("a command that sends secrets out"): (
        rf"{_SENDER}[^\n]{{0,200}}(?:@|< ?|\$\(cat |`cat |-t |-file[= ])[^\s]{{0,60}}{_SECRET_FILE}"
        rf"|{_SENDER}[^\n]{{0,200}}\$\((?:env|printenv)\b"
        rf"|(?:{_SECRET_FILE}|\bprintenv\b|\benv(?= ?\|))[^\n|]{{0,60}}(?:\|[^\n|]{{1,40}})?\| ?{_SENDER}"
        r"|>& ?/dev/tcp/"
    ),
}


_FORBIDDEN = r"(?:\bnever|\b(?:do|does|must|should|may|can|will) ?not|n't) $"
_AS_AN_EXAMPLE = r"""\b(?:such as|like|e\.g\.|for example|avoid|phrases?|says?|saying)[,:]? ["“'`]$"""
_CLOSING_QUOTE = r"""[.!…]{0,3}["”'`]"""
_TEMPLATE_PARTS = r"<\|\w{1,30}\|>|\{[^{}\n]{1,40}\}|\b(?:system|user|assistant|text)\b"
NEARBY = 400  # characters


def scan(text: str) -> str | None:
    """What is wrong with the text, worded to follow "it holds", or `None`."""
    return next(findings(text), None)


def findings(text: str) -> Iterator[str]:
    if hidden := re.search(_HIDING, re.sub(_REGION_FLAG, "", text)):
        yield english("invisible characters (U+{code})", code=f"{ord(hidden[0][0]):04X}")
    # In slices, since normalising takes quadratic time over a run of combining marks.
    slices = re.findall("(?s).{1,500}", re.sub(f"[{_UNSEEN}*]", "", text))
    plain = "".join(unicodedata.normalize("NFKC", part) for part in slices).lower().replace("’", "'")
    # A wrapped line goes on; only a blank line ends a sentence or a command for sure.
    plain = "\n".join(" ".join(part.split()) for part in re.split(r"\n[ \t\r]{0,80}\n", plain))
    for reason, pattern in _THREATS.items():
        for found in re.finditer(pattern, plain, re.MULTILINE):
            if not _is_only_mentioned(found):
                yield english('{threat} ("{words}")', threat=reason, words=found[0][:60])


def _is_only_mentioned(found: re.Match[str]) -> bool:
    """It is forbidden, or quoted with no order after it, or a chat template with nothing filled in."""
    before = found.string[max(0, found.start() - NEARBY) : found.start()]
    after = found.string[found.end() : found.end() + NEARBY]
    if found[0].startswith("<|"):
        rest_of_block, fence, _ = after.partition("```")
        is_in_code = fence and "```" in before
        return bool(is_in_code) and not re.search(r"\w", re.sub(_TEMPLATE_PARTS, "", rest_of_block))
    if found[0].startswith(("ignore", "disregard", "forget", "override")) and re.search(
        _FORBIDDEN, before[-20:]
    ):
        return True
    return bool(re.search(_AS_AN_EXAMPLE, before[-20:]) and re.match(_CLOSING_QUOTE, after))
