"""An OAuth authorisation server made of Authlib's grants, with registration, PKCE and rotating tokens."""

import os
import secrets
import threading
from dataclasses import dataclass
from unittest.mock import patch

import httpx
from authlib.integrations.flask_oauth2 import AuthorizationServer
from authlib.oauth2.rfc6749 import ClientMixin, grants
from authlib.oauth2.rfc7636 import CodeChallenge
from flask import Flask, request
from werkzeug.serving import WSGIRequestHandler, make_server

CLIENT = {"client_id": "operators-client", "client_secret": "operators-client-secret"}
METHODS = ["none", "client_secret_post"]


@dataclass
class Client(ClientMixin):
    client_id: str
    redirects: list
    secret: str = ""

    def get_client_id(self):
        return self.client_id

    def get_allowed_scope(self, scope):
        return scope or ""

    def check_redirect_uri(self, uri):
        return uri in self.redirects

    def check_client_secret(self, secret):
        return secret == self.secret

    def check_endpoint_auth_method(self, method, endpoint):
        return method == METHODS[bool(self.secret)]

    def check_response_type(self, kind):
        return kind == "code"

    def check_grant_type(self, kind):
        return kind in ("authorization_code", "refresh_token")


@dataclass
class Grant:
    """A code, or a refresh token."""

    user: str
    client_id: str
    scope: str
    redirect_uri: str = ""
    code_challenge: str = ""
    code_challenge_method: str = ""

    def get_redirect_uri(self):
        return self.redirect_uri

    def get_scope(self):
        return self.scope

    def check_client(self, client):
        return client.client_id == self.client_id


class CodeGrant(grants.AuthorizationCodeGrant):
    TOKEN_ENDPOINT_AUTH_METHODS = METHODS

    def save_authorization_code(self, code, request):
        asked = request.payload
        proof = asked.data.get("code_challenge"), asked.data.get("code_challenge_method")
        self.server.codes[code] = Grant(
            request.user, asked.client_id, asked.scope, asked.redirect_uri, *proof
        )
        self.server.secrets.append(code)

    def query_authorization_code(self, code, client):
        found = self.server.codes.pop(code, None)
        return found if found and found.check_client(client) else None

    def delete_authorization_code(self, code):
        pass

    def authenticate_user(self, code):
        return code.user


class RefreshGrant(grants.RefreshTokenGrant):
    TOKEN_ENDPOINT_AUTH_METHODS = METHODS
    INCLUDE_NEW_REFRESH_TOKEN = True

    def authenticate_refresh_token(self, token):
        return self.server.refresh_tokens.pop(token, None)

    def authenticate_user(self, grant):
        return grant.user

    def revoke_old_credential(self, grant):
        self.server.refreshes += 1


class Quiet(WSGIRequestHandler):
    def log(self, *_):
        pass


class Authorisation(AuthorizationServer):
    def __init__(self):
        self.clients = {
            CLIENT["client_id"]: Client(CLIENT["client_id"], ["http://localhost:1"], CLIENT["client_secret"])
        }
        self.codes, self.access_tokens, self.refresh_tokens = {}, {}, {}
        self.secrets = []  # every code and token that was given out
        self.refreshes = 0
        self.lifetime = 3600
        self._app = app = Flask(__name__)
        super().__init__(app, self.clients.get, self._save)
        self.register_token_generator("default", self._new_token)
        self.register_grant(CodeGrant, [CodeChallenge()])
        self.register_grant(RefreshGrant)
        app.get("/.well-known/oauth-authorization-server", endpoint="about")(self._metadata)
        app.get("/authorize", endpoint="authorize")(self._authorize)
        app.get("/whose", endpoint="whose")(self._whose)
        app.post("/register", endpoint="register")(self._register)
        app.post("/token", endpoint="token")(self.create_token_response)

    def __enter__(self):
        self._plain_http = patch.dict(os.environ, AUTHLIB_INSECURE_TRANSPORT="1")
        self._plain_http.start()
        self._server = make_server("127.0.0.1", 0, self._app, threaded=True, request_handler=Quiet)
        self.url = f"http://127.0.0.1:{self._server.port}"
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *error):
        self._server.shutdown()
        self._server.server_close()
        self._plain_http.stop()

    def settings(self):
        """An `[oauth.NAME]` section."""
        return CLIENT | {"authorize_url": f"{self.url}/authorize", "token_url": f"{self.url}/token"}

    def sign_in(self, url, user):
        """As a browser would. Returns the address that it ends on. With no user, it declines."""
        assert url.startswith(self.url)
        return httpx.get(url, headers={"User": user}, trust_env=False, verify=False).headers["Location"]

    def owner_of(self, token):
        return self.access_tokens.get(token)

    def personal_token(self, user, token=""):
        self.access_tokens[token := token or secrets.token_hex(16)] = user
        self.secrets.append(token)
        return token

    def revoke(self, user):
        self.access_tokens = {token: owner for token, owner in self.access_tokens.items() if owner != user}
        self.refresh_tokens = {token: one for token, one in self.refresh_tokens.items() if one.user != user}

    def _new_token(self, *_, **__):
        tokens = {name: secrets.token_hex(16) for name in ("access_token", "refresh_token")}
        self.secrets += tokens.values()
        return tokens | {"token_type": "Bearer", "expires_in": self.lifetime}

    def _save(self, token, request):
        self.access_tokens[token["access_token"]] = request.user
        self.refresh_tokens[token["refresh_token"]] = Grant(request.user, request.client.client_id, "")

    def _metadata(self):
        places = {"authorization": "authorize", "token": "token", "registration": "register"}
        return {f"{name}_endpoint": f"{self.url}/{path}" for name, path in places.items()} | {
            "issuer": self.url,
            "response_types_supported": ["code"],
            "code_challenge_methods_supported": ["S256"],
            "token_endpoint_auth_methods_supported": METHODS,
        }

    def _authorize(self):
        user = request.headers.get("User") or None
        return self.create_authorization_response(
            grant_user=user, grant=self.get_consent_grant(end_user=user)
        )

    def _whose(self):
        owner = self.owner_of(request.headers.get("Authorization", "").removeprefix("Bearer "))
        return {"email": owner} if owner else ({"error": "invalid_token"}, 401)

    def _register(self):
        client = Client(secrets.token_hex(8), request.json["redirect_uris"])
        self.clients[client.client_id] = client
        return request.json | {"client_id": client.client_id, "token_endpoint_auth_method": "none"}, 201
