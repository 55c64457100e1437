"""Triggers, runs and open requests over HTTP.

server = Server(rt, authenticate=Tokens({token: Principal("ana")}))
await serve(server)  # or server.mount_in(fastapi_app, "/agents")
"""

from ..durable.records import RunSummary
from .app import Server
from .console.notices import Notice, NoticeWebhook
from .principals import Principal, Tokens
from .serving import serve
from .webhooks import Webhook

__all__ = [
    "Notice",
    "NoticeWebhook",
    "Principal",
    "RunSummary",
    "Server",
    "Tokens",
    "Webhook",
    "serve",
]
