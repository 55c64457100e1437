"""Which parts of an HTTP request are credentials, and which no model may choose."""

import re
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from msgspec import Struct, field

from . import names
from .credential_names import is_credential_name
from .document import Document, shaped
from .model import Credential, Unsupported

TOKEN = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")

# These decide where a request goes, who it is from or how it is framed.
_TRANSPORT_HEADER = re.compile(
    r"host|cookie|connection|keep-alive|upgrade|expect|te|trailer|transfer-encoding"
    r"|accept(-encoding)?|content-(type|length|encoding)|forwarded|via|origin"
    r"|(proxy|x-forwarded|x-original|x-rewrite|x-http-method|x-method)(-.*)?"
    r"|x-(http-)?host(-override)?|(x-real|x-client|true-client)-ip",
    re.IGNORECASE,
)
_SIGNING_IN = re.compile(r"(?i)auth|(access|api|bearer) token")
_PAGING = re.compile(r"(?i)\b(pag(e|ing|inat)|cursor|continuation)")


class _Scheme(Struct):
    type: str
    scheme: str = ""
    name: str = ""
    place: str = field(name="in", default="")


def is_transport_header(name: str) -> bool:
    return bool(_TRANSPORT_HEADER.fullmatch(name.replace("_", "-")))


def is_credential(
    place: str, name: str, about: str = "", *, required: bool = False
) -> bool:
    """Many descriptions list one as an ordinary parameter, which `about` describes."""
    plain = names.value(name, "name")
    if place == "path":
        return False
    if plain not in ("token", "x_token"):
        return is_credential_name(plain)
    # A plain `token` may be for paging, but then the first page does without one.
    signs_in = required or _SIGNING_IN.search(about)
    return place in ("header", "cookie") or bool(signs_in and not _PAGING.search(about))


def url_fault(url: str) -> str | None:
    """Why `url` cannot be written into the handlers as a server's address."""
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or "{" in url:
        return "must be an http or https URL"
    asked = parse_qsl(parts.query)
    if "@" in parts.netloc or any(is_credential("header", name) for name, _ in asked):
        return "holds a credential; make it a secret"
    return None


class Security:
    """Names the secrets of one description, each after `prefix`."""

    def __init__(
        self, document: Document, schemes: dict[str, Any], prefix: str
    ) -> None:
        self._document = document
        self._schemes = schemes
        self._prefix = prefix
        self._scope = names.Scope((), "_")
        self._secrets: dict[tuple[str, str], str] = {}

    def required(self, alternatives: object, notes: list[str]) -> list[Credential]:
        """The credentials of the first alternative that can be met."""
        options = shaped(alternatives, list[dict[str, Any]])
        refusal = None
        for option in filter(None, options):
            try:
                chosen = [self._scheme(name) for name in option]
            except Unsupported as reason:
                refusal = refusal or reason
                continue
            if len(options) > 1:
                notes.append(f"of its ways to sign in, it uses {' + '.join(option)}")
            return chosen
        if refusal and {} not in options:
            raise refusal
        if refusal:
            notes.append(f"it is called without signing in, as {refusal}")
        return []

    def parameter(self, place: str, name: str, label: str = "") -> Credential:
        """The credential that is sent as the parameter `name`."""
        if place not in ("header", "query", "cookie", "body") or not TOKEN.fullmatch(
            name
        ):
            raise Unsupported(f"a credential cannot be sent as the {place} `{name}`")
        return Credential(
            self._secret(place if label else "parameter", label or name), place, name
        )

    def _scheme(self, name: str) -> Credential:
        if name not in self._schemes:
            raise Unsupported(f"the security scheme `{name}` is not defined")
        scheme = self._document.follow(self._schemes[name], _Scheme)
        if scheme.type == "apiKey":
            return self.parameter(scheme.place, scheme.name, name)
        kind = scheme.scheme.lower() if scheme.type == "http" else scheme.type
        if kind not in ("basic", "bearer", "oauth2", "openIdConnect"):
            raise Unsupported(f"the security scheme `{name}` is of the kind `{kind}`")
        place = "basic" if kind == "basic" else "bearer"
        return Credential(self._secret(place, name), place)

    def _secret(self, place: str, name: str) -> str:
        if (place, name) not in self._secrets:
            wanted = f"{names.secret(self._prefix)}_{names.secret(name)}"
            self._secrets[place, name] = self._scope.claim(wanted)
        return self._secrets[place, name]
