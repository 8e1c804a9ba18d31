"""The `[channels.signal]` section."""

import re

from adapters.channel import ChannelConfig, check_ids
from adapters.signal.chats import GROUP, USER, chat_of


class SignalConfig(ChannelConfig, kw_only=True, forbid_unknown_fields=True):
    account: str  # the bot's phone number, such as "+4915112345678"
    socket: str  # what signal-cli listens on: the path given to --socket, or the HOST:PORT given to --tcp

    def __post_init__(self) -> None:
        self.account = re.sub(r"[\s().-]", "", self.account)
        if not re.fullmatch(r"\+[1-9]\d{5,14}", self.account, re.ASCII):
            raise ValueError('account must be a number with its country code, in quotes: "+4915112345678"')
        self.socket = self.socket.strip().removeprefix("unix://").removeprefix("tcp://")
        port = re.fullmatch(r"[^/\s]+:(\d{1,5})", self.socket, re.ASCII)
        if not (self.socket.startswith(("/", "~/")) or (port and int(port[1]) < 65536)):
            raise ValueError(
                "socket must be the full path that signal-cli was given with --socket, or the HOST:PORT "
                "given with --tcp; its --http is not used"
            )
        for users in (self.allow, self.admins):
            check_ids(users, USER, "Signal UUID (the log names it when that person writes)")
        check_ids([chat_of(room) for room in self.rooms], GROUP, "Signal group id")
        for room in self.rooms:
            if room != chat_of(room):
                raise ValueError(f"write the group {room!r} as {chat_of(room)!r}, as `mynah doctor` lists it")
