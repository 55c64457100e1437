"""An OpenAPI description -> an `Api`: which operations it has, and on which server."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from . import examples, names, settling, swagger
from .document import Document, shaped
from .fields import Fields
from .model import Api, Raw, Unsupported
from .openapi_nodes import Operation, PathItem, Root
from .operation import Endpoint, ToolBuilder
from .routes import Routes
from .security import Security, url_fault

_METHODS = (
    "get",
    "head",
    "options",
    "post",
    "put",
    "patch",
    "delete",
    "trace",
    "query",
)
_LONGEST_PATH = 2000


def root_of(document: Document) -> Root:
    """Refuses data that is not a description."""
    data = document.root if isinstance(document.root, dict) else {}
    version = data.get("openapi", data.get("swagger"))
    if version is None:
        raise Unsupported("it is not an OpenAPI description: it has no `openapi` field")
    if not re.match(r"(2|2\.0|3\.[012](\..*)?)$", str(version)):
        raise Unsupported(f"it is OpenAPI {version}; only 2.0 and 3.0 to 3.2 are read")
    parts = data.keys() & {"info", "paths", "components", "securityDefinitions"}
    data = data | {key: document.resolve(data[key]) for key in parts}
    return shaped(swagger.root(data) if _is_swagger(document) else data, Root)


def _is_swagger(document: Document) -> bool:
    return isinstance(document.root, dict) and "openapi" not in document.root


def read(
    document: Document, module: str, chosen: Sequence[str], base_url: str | None
) -> Api:
    """The operations named in `chosen`, or all of them."""
    root = root_of(document)
    api = Api("openapi", root.info.title, None)
    endpoints = list(_endpoints(document, root, api.skipped))
    routes = Routes((endpoint.method, endpoint.path) for endpoint in endpoints)
    if chosen:
        endpoints = _choose(endpoints, chosen, dict(api.skipped))
        api.skipped.clear()
    else:
        api.remarks += [(name, "it is a webhook, not a call") for name in root.webhooks]

    servers = Counter(endpoint.server for endpoint in endpoints)
    server = max(servers, key=servers.__getitem__, default="")
    # A relative address, like FastAPI's, is left for the host to give.
    api.address = base_url or (None if url_fault(server or "") else server)
    if base_url and len(servers) > 1:
        api.described_address = server or "/"

    symbols = names.Scope(names.BUILT_IN_TYPES)
    fields = Fields(api, document)
    schemes = document.follow(root.components.security_schemes, Raw)
    security = Security(document, schemes, module)
    for endpoint in endpoints:
        name = symbols.claim(names.symbol(endpoint.title, "Call"))
        if endpoint.server == server:
            endpoint = replace(endpoint, server=None)
        try:
            api.tools.append(
                ToolBuilder(name, endpoint, fields, security, routes).tool()
            )
        except Unsupported as reason:
            api.skipped.append((endpoint.id, str(reason)))
    examples.loosen(api)
    examples.keep_what_is_sent(api)
    settling.simplify(api)
    settling.name_all(api)
    return api


def _endpoints(
    document: Document, root: Root, skipped: list[tuple[str, str]]
) -> Iterator[Endpoint]:
    for path, node in root.paths.items():
        if path.startswith("x-"):
            continue
        try:
            if len(path) > _LONGEST_PATH:
                raise Unsupported(f"its path is over {_LONGEST_PATH} characters long")
            item = document.follow(node, PathItem)
        except Unsupported as reason:
            skipped.append((path, str(reason)))
            continue
        # Some tell operations on one path apart by a fragment, which is never sent, or
        # by a fixed query.
        route, _, query = path.partition("#")[0].partition("?")
        skipped += [
            (f"{method} {path}", "its method is not one of HTTP's own")
            for method in item.additional_operations
        ]
        for method in _METHODS:
            if (raw := getattr(item, method)) is None:
                continue
            given, id = None, f"{method.upper()} {path}"
            try:
                raw = document.follow(raw, Raw)
                id = str((given := raw.get("operationId")) or id)
                if _is_swagger(document):
                    raw = swagger.operation(document, raw, item.parameters)
                operation = shaped(raw, Operation)
            except Unsupported as reason:
                skipped.append((id, str(reason)))
                continue
            if not _is_swagger(document):
                operation.parameters = item.parameters + operation.parameters
            if operation.security is None:
                operation.security = root.security
            servers = operation.servers or item.servers or root.servers
            # FastAPI's ids end in the path and the method: `get_order_orders__id__get`.
            title = id.removesuffix(re.sub(r"\W", "_", f"{path}_{method}"))
            yield Endpoint(
                id=id,
                title=title if given else f"{method} {path}",
                method=method.upper(),
                path=route,
                query=query,
                server=servers[0].address() if servers else "",
                operation=operation,
            )


def _choose(
    endpoints: list[Endpoint], chosen: Sequence[str], skipped: dict[str, str]
) -> list[Endpoint]:
    def labels(endpoint: Endpoint) -> set[str]:
        return {endpoint.id, endpoint.title, f"{endpoint.method} {endpoint.path}"}

    known = {label for endpoint in endpoints for label in labels(endpoint)}
    for name in chosen:
        if name in skipped:
            raise Unsupported(f"`{name}` cannot be imported: {skipped[name]}")
    names.require(chosen, known, "operation")
    return [
        endpoint for endpoint in endpoints if not labels(endpoint).isdisjoint(chosen)
    ]
