"""Signs mail as a provider would, and serves the key by DNS on loopback."""

import asyncio
import base64
from functools import cache

import dkim
import dns.message
import dns.rcode
import dns.rrset
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, PublicFormat

# The headers that these providers sign.
GMAIL = "to subject message-id date from in-reply-to references mime-version from to cc subject date"
OUTLOOK = "from date subject message-id content-type mime-version"
QQ = "from to subject date"


@cache
def _key():
    return rsa.generate_private_key(65537, 1024)


def signed(raw, domain="home.test", headers=GMAIL, selector="s1", **options):
    private = _key().private_bytes(Encoding.PEM, PrivateFormat.TraditionalOpenSSL, NoEncryption())
    options |= {"include_headers": headers.encode().split(), "canonicalize": (b"relaxed", b"relaxed")}
    return dkim.sign(raw, selector.encode(), domain.encode(), private, **options) + raw


class KeyServer(asyncio.DatagramProtocol):
    """It has the selector "s1" for every domain, and fails for those in `failing`."""

    async def __aenter__(self):
        self.failing = set()
        loop = asyncio.get_running_loop()
        self._transport, _ = await loop.create_datagram_endpoint(lambda: self, ("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._transport.get_extra_info('sockname')[1]}"
        return self

    async def __aexit__(self, *error):
        self._transport.close()

    def datagram_received(self, data, peer):
        response = dns.message.make_response(query := dns.message.from_wire(data))
        name = query.question[0].name
        selector, _, domain = name.to_text(omit_final_dot=True).partition("._domainkey.")
        if domain in self.failing:
            response.set_rcode(dns.rcode.SERVFAIL)
        elif selector == "s1":
            public = _key().public_key().public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
            record = f'"v=DKIM1; k=rsa; " "p={base64.b64encode(public).decode()}"'
            response.answer.append(dns.rrset.from_text(name, 60, "IN", "TXT", record))
        else:
            response.set_rcode(dns.rcode.NXDOMAIN)
        self._transport.sendto(response.to_wire(), peer)
