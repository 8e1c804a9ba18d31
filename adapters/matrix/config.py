"""The `[channels.matrix]` section."""

from adapters.channel import ChannelConfig, check_ids, checked_url


class MatrixConfig(ChannelConfig, kw_only=True, forbid_unknown_fields=True):
    homeserver: str  # the URL of the server's client API
    user: str  # the bot's full id, such as @mynah:example.org
    password: str = ""  # lets Mynah log in, and log in again
    access_token: str = ""  # instead of a password; from a login that no other client has used
    messages_per_second: float = 0.2  # what the server allows this account; Synapse's default
    reset_identity: bool = False  # replace cross-signing keys that another client made for this account

    def __post_init__(self) -> None:
        self.homeserver = checked_url("homeserver", self.homeserver)
        self.user, self.access_token = self.user.strip(), self.access_token.strip()
        for users in ([self.user], self.allow, self.admins):
            check_ids(users, r"@[^:\s]+:\S+", "full user id such as @ann:example.org")
        check_ids(self.rooms, "!.+", "room id, which starts with ! (room settings, Advanced)")
        if bool(self.password) == bool(self.access_token):
            raise ValueError("set either password or access_token")
        if not self.messages_per_second > 0:
            raise ValueError("messages_per_second must be above 0")
