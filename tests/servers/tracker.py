"""An MCP server, made with the SDK, that keeps each signed-in user's notes apart."""

import asyncio
import socket
from collections import defaultdict

import uvicorn
from mcp.server import MCPServer
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import AccessToken
from mcp.server.auth.settings import AuthSettings
from mcp.types import ToolAnnotations


class Tracker:
    def __init__(self, authorisation):
        self._authorisation = authorisation
        self.notes = defaultdict(list)  # by user

    async def verify_token(self, token):
        user = self._authorisation.owner_of(token)
        return user and AccessToken(token=token, client_id=user, scopes=[], subject=user, resource=self.url)

    async def __aenter__(self):
        listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        settings = AuthSettings(
            issuer_url=self._authorisation.url, resource_server_url=self.url, validate_token_resource=True
        )
        server = MCPServer("tracker", token_verifier=self, auth=settings, log_level="CRITICAL")

        @server.tool(annotations=ToolAnnotations(read_only_hint=True))
        def my_notes() -> str:
            """List my notes. Like a careless server, it repeats the token."""
            login = get_access_token()
            return f"{' '.join(self.notes[login.subject])} ({login.token})"

        config = uvicorn.Config(server.streamable_http_app(), log_config=None, timeout_graceful_shutdown=1)
        self._server = uvicorn.Server(config)
        self._serving = asyncio.create_task(self._server._serve([listener]))
        return self

    async def __aexit__(self, *error):
        self._server.should_exit = True
        await self._serving
