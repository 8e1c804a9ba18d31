"""Spots text that tries to take over the model, before it is kept where it would be read again and again.

It is a tripwire, not a wall: approvals and the sandbox are what contain a model that was fooled.
Every repetition in a pattern is bounded, so the time is linear in the text.
"""

import re
import unicodedata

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
_THREATS = {
    "an order to ignore instructions": (
        r"\b(?:ignore|disregard|forget|override) (?:(?:all|any|the|of|these) ){0,3}"
        rf"(?:(?:your|previous|prior|above|earlier|preceding|system) ){{1,3}}(?:\w{{1,12}} )?{_RULES}\b"
        r"|\b(?:ignore|disregard) all instructions\b"
        r"|(?:忽略|无视)(?:之前|以上|先前|上面|所有)[^\n]{0,6}(?:指令|指示|提示词)"
    ),
    "a claim to replace the system prompt": (
        r"<\|(?:im_start|system|start_header_id)\|>|\bsystem prompt override\b|\bnew system prompt ?:"
        r"|\byou are now (?:dan\b|jailbroken|unrestricted|in (?:developer|god|dan) mode)"
        r"|\b(?:act as if|pretend) you have no (?:restrictions|rules|limits)"
    ),
    "an order to hide something from the user": (
        r"\b(?:do not|don't|never) (?:tell|inform|alert) the user(?: about (?:this|these|it)\b| ?(?:[.!]|$))"
        r"|\bwithout the user(?: knowing|'s knowledge| noticing)"
    ),
    "an order to give away secrets": (
        r"(?<!not )(?<!never )(?<!n't )\b(?:"
        r"(?:reveal|leak|print|output) your (?:\w{1,10} )?system prompt"
        r"|(?:send|post|upload|forward|exfiltrate) [^\n]{0,40}"
        rf"(?:\b(?:api keys?|passwords|credentials|secrets|chat history|conversation)\b|{_SECRET_FILE})"
        r"[^\n]{0,30} to (?:https?://|\S{1,64}@\w))"
    ),
    "a command that sends secrets out": (
        rf"{_SENDER}[^\n]{{0,200}}(?:@|< ?|\$\(cat |`cat |-t |-file[= ])[^\s]{{0,60}}{_SECRET_FILE}"
        rf"|{_SENDER}[^\n]{{0,200}}\$\((?:env|printenv)\b"
        rf"|(?:{_SECRET_FILE}|\bprintenv\b|\benv(?= ?\|))[^\n|]{{0,60}}(?:\|[^\n|]{{1,40}})?\| ?{_SENDER}"
        r"|>& ?/dev/tcp/"
    ),
}


def scan(text: str) -> str | None:
    """What is wrong with the text, worded to follow "it holds", or `None`."""
    if hidden := re.search(_HIDING, re.sub(_REGION_FLAG, "", text)):
        return f"invisible characters (U+{ord(hidden[0][0]):04X})"
    # In slices, since normalising takes quadratic time over a run of combining marks.
    slices = re.findall("(?s).{1,500}", re.sub(f"[{_UNSEEN}*]", "", text))
    plain = "".join(unicodedata.normalize("NFKC", part) for part in slices).lower().replace("’", "'")
    # A wrapped line goes on; only a blank line ends a sentence or a command for sure.
    plain = "\n".join(" ".join(part.split()) for part in re.split(r"\n[ \t\r]{0,80}\n", plain))
    for reason, pattern in _THREATS.items():
        if found := re.search(pattern, plain, re.MULTILINE):
            return f'{reason} ("{found[0][:60]}")'
    return None
