"""The `[channels.wyoming]` section."""

import ipaddress

from adapters.channel import ChannelConfig, check_ids

SATELLITE = r"[\w.-]{1,100}"


class WyomingConfig(ChannelConfig, kw_only=True, forbid_unknown_fields=True):
    host: str = "127.0.0.1"  # the address to listen on
    port: int = 10600  # and the port
    clients: tuple[str, ...] = ()  # the addresses or networks that may connect, besides this machine

    def __post_init__(self) -> None:
        if not 0 < self.port < 2**16:
            raise ValueError("port must be from 1 to 65535")
        if self.admins:
            raise ValueError("a satellite cannot be an admin, as anybody can speak to it; remove `admins`")
        for satellites in (self.allow, self.rooms):
            check_ids(satellites, SATELLITE, "satellite's id, such as assist_satellite.kitchen")
        for client in self.clients:
            ipaddress.ip_network(client, strict=False)
        if not (self.clients or self.host == "localhost" or self.host.startswith(("127.", "::1"))):
            raise ValueError("Wyoming has no passwords, so list Home Assistant's address in `clients`")

    def admits(self, peer: str) -> bool:
        address = ipaddress.ip_address(peer)
        return address.is_loopback or any(address in ipaddress.ip_network(c, False) for c in self.clients)
