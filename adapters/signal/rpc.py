"""signal-cli's JSON-RPC, one JSON object a line, with every failure as a `ChannelError`."""

import asyncio
import json
import logging
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from adapters.channel import ChannelError, Misconfigured, OutcomeUnknown, RateLimited, Refused, Unreachable
from adapters.signal.config import SignalConfig
from i18n import english

log = logging.getLogger(__name__)
Json = dict[str, Any]

CONNECT_SECONDS, CALL_SECONDS = 10.0, 180.0  # a call may upload a file
LONGEST_LINE = 16 * 2**20
RATE_LIMIT_PAUSE = 60.0  # where Signal names none
_USER_ERROR, _UNTRUSTED, _RATE_LIMIT, _NO_ACCOUNT, _NO_METHOD = -1, -4, -5, -32602, -32601
_NEVER_LEFT = ("UnknownHostException", "ConnectException", "NoRouteToHostException")


class Connection:
    def __init__(self, account: str, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._account, self._reader, self._writer = account, reader, writer

    def ask(self, method: str, **parameters: Any) -> None:
        """The answer has the method as its id. A daemon for a single account ignores `account`."""
        given = {"account": self._account, **parameters}
        given = {name: value for name, value in given.items() if value is not None}
        request = {"jsonrpc": "2.0", "id": method, "method": method, "params": given}
        self._writer.write(json.dumps(request).encode() + b"\n")

    async def read(self) -> Json:
        try:
            line = await self._reader.readuntil()
        except (OSError, asyncio.IncompleteReadError):
            reason = english("the connection to {platform} was lost", platform="signal-cli")
            raise OutcomeUnknown(reason) from None
        except asyncio.LimitOverrunError:
            raise Refused(english("signal-cli's answer is too large")) from None
        try:
            return dict(json.loads(line))
        except (ValueError, TypeError):
            raise Misconfigured(
                "that socket does not speak JSON-RPC; start signal-cli with --socket or --tcp, not --http"
            ) from None


class Rpc:
    def __init__(self, config: SignalConfig) -> None:
        self._config = config

    @asynccontextmanager
    async def connect(self, limit: int = LONGEST_LINE) -> AsyncIterator[Connection]:
        place = self._config.socket
        try:
            async with asyncio.timeout(CONNECT_SECONDS):
                if "/" in place:
                    streams = await asyncio.open_unix_connection(os.path.expanduser(place), limit=limit)
                else:
                    host, _, port = place.rpartition(":")
                    streams = await asyncio.open_connection(host.strip("[]"), int(port), limit=limit)
        except OSError as error:
            name = type(error).__name__
            raise Unreachable(
                english("{platform} cannot be reached ({name})", platform=f"signal-cli ({place})", name=name)
            ) from None
        try:
            yield Connection(self._config.account, *streams)
        finally:
            streams[1].transport.abort()

    async def call(self, method: str, *, limit: int = LONGEST_LINE, **parameters: Any) -> Any:
        """On a connection of its own, so that no file holds up the messages that are arriving."""
        async with self.connect(limit) as connection:
            connection.ask(method, **parameters)
            try:
                async with asyncio.timeout(CALL_SECONDS):
                    while "method" in (answer := await connection.read()):
                        pass
            except TimeoutError:
                raise silence() from None
        return result_of(answer)


def silence() -> ChannelError:
    return OutcomeUnknown(
        english("{platform} did not answer ({name})", platform="signal-cli", name="TimeoutError")
    )


def result_of(answer: Json) -> Any:
    error = answer.get("error") or {}
    outcome = (error.get("data") or {}).get("response") if error else answer.get("result")
    if isinstance(outcome, dict) and (results := outcome.get("results")):
        failed = [one for one in results if one.get("type") != "SUCCESS"]
        if len(failed) == len(results):
            raise _failure(failed)
        if failed:  # sending again would repeat it for the rest
            log.warning("Signal did not reach %d of a group's %d members", len(failed), len(results))
        return outcome
    if error:
        raise _error(error.get("code"), str(error.get("message")))
    return outcome


def _failure(results: list[Json]) -> ChannelError:
    kinds = {one.get("type") for one in results}
    if "RATE_LIMIT_FAILURE" in kinds:
        if token := next((one["token"] for one in results if one.get("token")), None):
            log.warning("Signal wants a captcha: see signal-cli's submitRateLimitChallenge, with %s", token)
        pause = max(one.get("retryAfterSeconds") or 0 for one in results)
        # A solved captcha ends a pause of a day, and signal-cli does not tell of that.
        return RateLimited(min(pause, 600) if pause > 0 else RATE_LIMIT_PAUSE)
    if kinds == {"UNREGISTERED_FAILURE"}:
        return Refused(english("that account is no longer on Signal"))
    if kinds <= {"UNREGISTERED_FAILURE", "IDENTITY_FAILURE"}:
        return _error(_UNTRUSTED, "")
    return OutcomeUnknown(english("{platform} did not answer ({name})", platform="Signal", name="signal-cli"))


def _error(code: object, text: str) -> ChannelError:
    text = text.partition("data:")[0][:200]  # it may go on to quote a whole file
    if code == _RATE_LIMIT:
        return RateLimited(RATE_LIMIT_PAUSE)
    if code == _UNTRUSTED:
        return Misconfigured("that person's safety number has changed; accept it with signal-cli's `trust`")
    if code == _NO_ACCOUNT or "AuthorizationFailed" in text:
        return Misconfigured(f"signal-cli has no working account with that number; register it ({text})")
    if code == _NO_METHOD:
        return Misconfigured("this signal-cli is too old; install its latest release")
    if any(name in text for name in _NEVER_LEFT) or "AttachmentInvalid" in text:  # the upload comes first
        return Unreachable(english("{platform} cannot be reached ({name})", platform="Signal", name=text))
    if code == _USER_ERROR and "Exception)" not in text:
        return Refused(english("{platform} refused: {reason}", platform="Signal", reason=text))
    return OutcomeUnknown(english("{platform} did not answer ({name})", platform="Signal", name=text))
