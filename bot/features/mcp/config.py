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
    personal: bool = False  # it has no shared login: each person connects their own account
    token_variable: str = ""  # for `command`: the variable for a person's own token. It implies `personal`
    token_header: str = "Authorization"  # for `url`: where a person's own token goes
    issuer: str = ""  # for a sign-in that takes only registered clients: its authorisation server
    client_id: str = ""  # and the operator's client there
    client_secret: str = ""  # if that has one
    role: Role | None = None  # the least role that may use it: `admin`, or `member` if it is personal
    tools: list[str] = []  # offer only these
    read_only: list[str] | None = None  # tools that need no approval; by default, those the server marks so
    timeout: float = 120  # seconds for one call
    start_timeout: float = 60  # seconds to start and list its tools

    @property
    def least_role(self) -> Role:
        return self.role or ("member" if self.personal else "admin")

    def __post_init__(self) -> None:
        self.personal |= bool(self.token_variable)
        if self.personal and bool(self.command) != bool(self.token_variable):
            raise ValueError("a personal server needs url, or else command with token_variable")
        if bool(self.issuer) != bool(self.client_id):
            raise ValueError("issuer and client_id go together")
        if bool(self.command) == bool(self.url):
            raise ValueError("give either command or url")
        if self.url and not self.url.startswith(("http://", "https://")):
            raise ValueError("url must start with http:// or https://")
        if (self.url and (self.args or self.env or self.cwd)) or (self.command and self.headers):
            raise ValueError("args, env and cwd go with command; headers go with url")
        if self.timeout <= 0 or self.start_timeout <= 0:
            raise ValueError("timeout and start_timeout must be above 0")
