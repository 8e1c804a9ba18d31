"""The servers of the common providers. For any other domain, imap.DOMAIN and smtp.DOMAIN are tried."""

from msgspec import Struct


class Preset(Struct, frozen=True):
    imap: str
    smtp: str
    oauth: str = ""
    files_sent: bool = False  # it puts what is sent in the Sent folder by itself
    wants_code: bool = False  # the password is an authorisation code


GOOGLE = Preset("imap.gmail.com", "smtp.gmail.com", "google", files_sent=True)
MICROSOFT = Preset("outlook.office365.com", "smtp.office365.com:587", "microsoft", files_sent=True)
BY_PROVIDER = {"google": GOOGLE, "microsoft": MICROSOFT}
_BY_DOMAINS = {
    "gmail.com googlemail.com": GOOGLE,
    "icloud.com me.com mac.com": Preset("imap.mail.me.com", "smtp.mail.me.com:587"),
    "fastmail.com fastmail.fm": Preset("imap.fastmail.com", "smtp.fastmail.com"),
    "gmx.de gmx.net gmx.at gmx.ch": Preset("imap.gmx.net", "mail.gmx.net"),
    "gmx.com": Preset("imap.gmx.com", "mail.gmx.com:587"),
    "web.de": Preset("imap.web.de", "smtp.web.de:587"),
    "posteo.de posteo.net": Preset("posteo.de", "posteo.de"),
    "qq.com foxmail.com vip.qq.com": Preset("imap.qq.com", "smtp.qq.com", wants_code=True),
    **{
        one: Preset(f"imap.{one}", f"smtp.{one}", wants_code=True)
        for one in ("163.com", "126.com", "yeah.net")
    },
    "yahoo.co.jp": Preset("imap.mail.yahoo.co.jp", "smtp.mail.yahoo.co.jp"),
}
_ENDINGS = ("com", "co.uk", "de", "es", "fr", "it", "com.br", "jp", "ca", "com.au")
_BY_BRANDS = {
    "outlook hotmail live msn": Preset(
        MICROSOFT.imap, "smtp-mail.outlook.com:587", "microsoft", files_sent=True
    ),
    "yahoo ymail": Preset("imap.mail.yahoo.com", "smtp.mail.yahoo.com"),
}


def for_domain(domain: str) -> Preset:
    brand, _, ending = domain.partition(".")
    known = [preset for domains, preset in _BY_DOMAINS.items() if domain in domains.split()]
    known += [
        preset for brands, preset in _BY_BRANDS.items() if brand in brands.split() and ending in _ENDINGS
    ]
    return known[0] if known else Preset(f"imap.{domain}", f"smtp.{domain}")


def is_provider(imap_host: str) -> bool:
    return any(preset.imap == imap_host for preset in (*_BY_DOMAINS.values(), *_BY_BRANDS.values()))
