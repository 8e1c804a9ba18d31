"""An `[mcp.NAME]` section."""

from msgspec import Struct

from memory.people import Role


class McpConfig(Struct, kw_only=True, forbid_unknown_fields=True):
    command: str = ""  # the program of a stdio server; it runs on the host, outside the sandbox
    args: list[str] = []  # its arguments
    env: dict[str, str] = {}  # its variables, beyond HOME, LOGNAME, PATH, SHELL, TERM and USER
    cwd: str = ""  # its working folder
    url: str = ""  # instead of `command`: an HTTP endpoint, streamable or SSE
    headers: dict[str, str] = {}  # sent with each request to `url`
    role: Role = "admin"  # the least role that may use it; all who may see the same data
    tools: list[str] = []  # offer only these
    read_only: list[str] | None = None  # tools that need no approval; by default, those the server marks so
    timeout: float = 120  # seconds for one call
    start_timeout: float = 60  # seconds to start and list its tools

    def __post_init__(self) -> None:
        if bool(self.command) == bool(self.url):
            raise ValueError("give either command or url")
        if self.url and not self.url.startswith(("http://", "https://")):
            raise ValueError("url must start with http:// or https://")
        if (self.url and (self.args or self.env or self.cwd)) or (self.command and self.headers):
            raise ValueError("args, env and cwd go with command; headers go with url")
        if self.timeout <= 0 or self.start_timeout <= 0:
            raise ValueError("timeout and start_timeout must be above 0")
