"""What mail programs and people write around a message, in Mynah's eight languages."""

import re


def _any(*alternatives: str) -> re.Pattern[str]:
    return re.compile("".join(alternatives), re.I)


FORWARD_PREFIX = _any(r"(?:fwd?|wg|tr|rv|enc|пересл\.?|转发|轉寄|轉發|転送) ?[:：]")
PREFIXES = _any(
    rf"(?:(?:{FORWARD_PREFIX.pattern}|(?:re|aw|res|отв|ответ|回复|回覆|答复|返信)(?:\[\d+\])? ?[:：]) *)*"
)
_FORWARDED = (
    "forwarded message|weitergeleitete nachricht|mensaje reenviado|message trans(?:féré|mis)"
    "|mensagem encaminhada|mensagem reencaminhada"
    "|пересылаемое сообщение|пересланное сообщение|перенаправленное сообщение"
    "|转发的?(?:原?邮件|消息)(?:信息)?|已转发邮件|転送(?:された)?メッセージ"
)
FORWARD_RULE = _any(
    rf"-{{2,}} ?(?:{_FORWARDED}) ?-{{2,}}",
    "|(?:begin forwarded message|anfang der weitergeleiteten (?:nachricht|e-mail)",
    "|inicio del mensaje reenviado|début du message (?:réexpédié|transféré)",
    "|início da mensagem (?:re)?encaminhada|начало переадресованного (?:сообщения|письма)",
    "|下面是被转发的邮件|以下是转发的邮件|転送されたメッセージ) ?[:：]",
)
# QQ and Outlook write these above a reply's history and above a forward alike.
ORIGINAL_RULE = _any(
    r"-{2,} ?(?:original(?: message|[ -]?nachricht)?|ursprüngliche nachricht|mensaje original",
    "|message (?:d.origine|original)|mensagem original|исходное сообщение|replied message",
    "|原始邮件|原始郵件|邮件原件|回复的原邮件|元のメッセージ) ?-{2,}",
)
FROM_LABEL = _any(r"\*?(?:from|von|de|от(?: кого)?|отправитель|发 ?件 ?人|寄件者|差出人|送信元)\*? ?[:：]")
SUBJECT_LABEL = _any(
    r"\*?(?:subject|betreff|asunto|objet|sujet|assunto|тема|主[ \u3000]*[题旨]|件名)\*? ?[:：]"
)
WROTE = _any(
    "wrote|schrieb|escribió|a écrit|escreveu|написал|пишет|写道|寫道|書きました|のメール|のメッセージ"
)
SENT_FROM = _any(
    r"(?:(?:sent (?:from|with|via)|get|envoyé (?:de|depuis|à partir d.)|obtenir|télécharger",
    r"|enviado (?:desde|d[eo])|obtener|obter(?: o)?|отправлено (?:с|из)|получить|发自|來自|来自|获取",
    r"|von meine[mr]|gesendet (?:von|mit)) ?(?:my |mon |mi |meu |моего |мобильной |我的|the )?",
    r"(?:iphone|ipad|android|galaxy|samsung|huawei|outlook|yahoo|gmail|proton|почты|qq|华为|小米|网易)",
    r"(?:[ \w.-]{0,12}(?:ios|android|windows|gesendet|mail|phone|device|手机|邮箱|大师|mail\.ru))?",
    r"|outlook (?:für|for) (?:ios|android)(?: beziehen| を取得)?|(?:iphone|ipad)から送信)",
    r"\.?(?: ?[<(]https?://\S+)?",
)
CLOSING = _any(
    "(?:(?:best|kind|warm) )?(?:regards|wishes)|best|cheers|(?:many )?thanks|thank you|sincerely|love",
    "|(?:(?:viele|liebe|beste|schöne|freundliche) )?grü(?:ß|ss)e|gru(?:ß|ss)|[lv]g|mfg|danke",
    "|mit freundlichen grü(?:ß|ss)en|saludos(?: cordiales)?|un (?:saludo|abrazo)|gracias|atentamente",
    "|(?:bien )?cordialement|bien à (?:toi|vous)|merci|bises|atenciosamente|abraços?|cumprimentos",
    "|obrigad[oa]|с уважением|спасибо|谢谢|祝好|此致|(?:よろしく|宜しく)お願い(?:いた|致)?します|[-_=]{2,}",
)
GREETING = _any(
    r"(?:(?:hi|hello|hey|dear|hallo|hola|bonjour|salut|olá|oi|привет|здравствуйте|你好|您好|こんにちは)",
    r"[ ,，]*)(?:mynah)?",
)
POSTSCRIPT = _any(r"(?:p\.? ?s|p\.? ?d|п\.? ?с)\b|追伸|附[:：]|另外")
SEE_BELOW = _any(
    r"\b(?:below|inline|in red|unten|s\. ?u\.|abajo|ci-dessous|abaixo|ниже)|见下|如下|下面|下記|インライン"
)
