"""An `[oauth.NAME]` section."""

from msgspec import Struct


class OAuthConfig(Struct, kw_only=True, forbid_unknown_fields=True):
    client_id: str  # of the app that the operator has registered at `google` or `microsoft`
    client_secret: str = ""  # Google gives one; Microsoft's public clients have none
    authorize_url: str = ""  # in place of the provider's usual one, as for a single Microsoft tenant
    token_url: str = ""  # likewise
