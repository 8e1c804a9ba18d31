"""Whether a mail is from the address that it names, and was meant for Mynah."""

import logging
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

import dkim
import dkim.canonicalization
import dns.exception
import dns.resolver
from dkim.canonicalization import CanonicalizationPolicy, InvalidCanonicalizationPolicyError
from msgspec import Struct

from adapters.email.config import EmailConfig
from adapters.email.heading import Heading
from adapters.mailbox import presets

MOST_KEYS = 3  # looked up for one mail
DNS_SECONDS = 5
LONGEST_SIGNATURE = 4000
_SILENT = logging.Logger("dkim", logging.CRITICAL)  # the library's log would hold headers
# The library's pattern takes minutes over a long run of spaces, and stops the whole process meanwhile.
dkim.canonicalization.strip_trailing_whitespace = partial(re.compile(rb"(?<![\t ])[\t ]++\r\n").sub, b"\r\n")


class KeyUnavailable(Exception):
    """DNS gave no answer, so nobody can tell yet."""


class Proof(Struct, frozen=True):
    headers: frozenset[str]  # the names of those that are signed; none if a trusted server vouches for it
    # Outlook signs no recipients, so whoever has such a mail can send it on with other ones.
    is_for_us: bool


class Verifier:
    def __init__(self, config: EmailConfig) -> None:
        self._config = config

    def proof(self, raw: bytes, heading: Heading) -> Proof | None:
        """For a mail whose heading is not ambiguous. It blocks while keys are looked up."""
        server, results = _results(heading)
        is_trusted = bool(server) and server == self._config.trusted_server
        domain = heading.sender.partition("@")[2]
        # A large provider writes that header on all mail, so there the first one is its own.
        came_straight = (is_trusted or presets.is_provider(self._config.reading().server.host)) and (
            ("spf", "smtp.mailfrom", heading.sender) in results
            or (
                ("spf", "smtp.mailfrom", domain) in results
                and heading.addresses("Return-Path") == [heading.sender]
            )
        )
        if is_trusted and (came_straight or ("auth", "smtp.auth", heading.sender) in results):
            return Proof(frozenset(), True)
        if signed := self._signed_headers(raw, heading, domain):
            is_named = any(
                field in signed and heading.names(field, self._config.address) for field in ("to", "cc")
            )
            return Proof(signed, is_named or came_straight)
        return (
            Proof(frozenset(), False) if is_trusted and ("dmarc", "header.from", domain) in results else None
        )

    def _signed_headers(self, raw: bytes, heading: Heading, domain: str) -> frozenset[str] | None:
        verifier = dkim.DKIM(raw, logger=_SILENT)
        needed = {"from", *(name for name in ("subject", "date") if name in heading.fields)}
        unavailable = None
        for index, names in list(_aligned(verifier, heading, domain, needed))[:MOST_KEYS]:
            try:
                with suppress(dkim.DKIMException, ValueError):
                    if verifier.verify(index, self._key):
                        return names
            except KeyUnavailable as error:
                unavailable = error
        if unavailable:
            raise unavailable
        return None

    def _key(self, name: bytes, timeout: float) -> bytes | None:
        """The library's own look-up takes a failing server for a missing key, which would lose the mail."""
        try:
            server = self._config.resolver()
            resolver = dns.resolver.Resolver(configure=not server)
            if server:
                resolver.port, resolver.nameservers = server.port, [server.host]
            return b"".join(resolver.resolve(name.decode(), "TXT", lifetime=DNS_SECONDS)[0].strings)
        except (dns.exception.Timeout, dns.resolver.NoNameservers, dns.resolver.NoResolverConfiguration):
            raise KeyUnavailable(name.decode()) from None
        except dns.exception.DNSException:
            return None


def _aligned(
    verifier: dkim.DKIM, heading: Heading, domain: str, needed: set[str]
) -> Iterator[tuple[int, frozenset[str]]]:
    """The signatures that would prove enough: by the sender's domain or one above it, of the whole body."""
    for index, header in enumerate(heading.fields.get_all("DKIM-Signature", [])[:10]):
        if len(header) > LONGEST_SIGNATURE or re.search(r"\s{30}", header):  # slow to parse, and none is so
            continue
        with suppress(dkim.DKIMException, InvalidCanonicalizationPolicyError, ValueError, IndexError):
            tags, listed, _ = verifier.verify_headerprep(index)
            signer, names = tags[b"d"].decode().lower(), frozenset(name.decode() for name in listed)
            if b"l" in tags:
                policy = CanonicalizationPolicy.from_c_value(tags.get(b"c", b"simple/simple"))
                if int(tags[b"l"]) < len(policy.canonicalize_body(verifier.body)):
                    continue
            is_aligned = "." in signer and f".{domain}".endswith(f".{signer}")
            if is_aligned and tags[b"a"] == b"rsa-sha256" and needed <= names:
                yield index, names


def _results(heading: Heading) -> tuple[str, set[tuple[str, str, str]]]:
    """The server that wrote the first Authentication-Results, and each (method, property, value) that passed.

    Some servers write one header for each method. Comments and quoted strings can hold a sender's words.
    """
    server, passed, judged = "", set(), set()
    for number, header in enumerate(heading.fields.get_all("Authentication-Results", ())):
        text = re.sub(r'"(?:[^"\\]|\\.)*+"?', "", str(header)[:10_000].lower())
        for _ in range(3):
            text = re.sub(r"\([^()]*\)", " ", text)
        author, *results = [part.split() or [""] for part in text.split(";")]
        if number and author[0] != server:
            break
        server = author[0]
        for verdict, *properties in results:
            method, _, result = verdict.partition("=")
            if method not in judged and result == "pass":
                for name, _, value in (one.partition("=") for one in properties):
                    passed.add((method, name, value))
            judged.add(method)
    return server, passed
