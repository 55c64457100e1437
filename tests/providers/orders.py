"""The compiled `orders.tb`, with handlers that record their calls."""

from pathlib import Path

from tests.packages import compile_tb


class Orders:
    def __init__(self, features=()):
        package = compile_tb(Path(__file__).with_name("orders.tb"), features=features)
        self.package = package
        self.module = package.module("orders")
        self.runtime = package.runtime
        self.providers = package.module("runtime.providers")
        self.called = []
        self.events = []

    def provider(self, server, **options):
        """The package's own provider, for a mock."""
        vendor = getattr(self.providers, server.vendor.provider.__name__)
        return vendor("some-model", **server.options(**options))

    def host(self, provider, **options):
        self.called.clear()
        self.events.clear()

        @self.module.FindOrder.handler
        async def find_order(order):
            self.called.append(order)
            return self.module.Status.SHIPPED

        @self.module.CountParcels.handler
        async def count_parcels(depot):
            self.called.append(depot)
            return 3

        return self.runtime.Runtime(
            handlers=[find_order, count_parcels],
            provider=provider,
            trace=self.events.append,
            **options,
        )

    def traced(self, kind):
        return [event for event in self.events if event.kind == kind]

    def shown(self):
        """The pieces of text since the model last started again."""
        pieces = self.traced("text")
        return [each.text for each in pieces if each.position == pieces[-1].position]
