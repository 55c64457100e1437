"""Makes one request through pydantic-ai, and sorts its failures into ours."""

from collections.abc import AsyncIterable

from pydantic_ai import exceptions, messages
from pydantic_ai.direct import model_request, model_request_stream
from pydantic_ai.models import Model, ModelRequestParameters, infer_model
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from .. import connections
from ..deciding.menu import GIVE
from ..errors import ContextTooLong, ProviderError, SetupError, TbError
from ..provider import Prices, Reply, Request
from ..providers import faults, files
from ..providers.base import checked_window
from ..providers.listener import Listener
from ..providers.wire import explain_cut_off
from ..providers.withholding import Withholding
from .translation import Translation

_NEEDS_A_PERSON = (
    exceptions.ModelAuthenticationError,
    exceptions.ModelNotFoundError,
    exceptions.ModelQuotaExceededError,
)


class PydanticModel:
    """`model` is one of that library's models, or a name that it knows.

    `settings` are its `ModelSettings`. `context_tokens` is the model's own, if known.
    """

    def __init__(
        self,
        model: Model | str,
        *,
        settings: ModelSettings | None = None,
        prices: Prices | None = None,
        context_tokens: int | None = None,
        max_retries: int = 2,
    ) -> None:
        try:
            self._model = infer_model(model)
        except (exceptions.UserError, ImportError, ValueError) as error:
            raise SetupError(f"pydantic-ai cannot make that model: {error}") from None
        self.model = self._model.model_name
        self.service = self._model.system
        self.prices = prices
        self.context_tokens = (
            checked_window(context_tokens) or self._model.context_window
        )
        # An SDK's own retries would be attempts that no budget counts.
        self._settings: ModelSettings = {"max_retries": 0}
        self._settings |= settings or {}
        self.configuration = self._model.settings, settings
        self._withholding = Withholding(self)
        self._max_retries = max_retries
        self._translation = Translation(f"pydantic_ai {self.service} {self.model}")

    def __repr__(self) -> str:
        return f"PydanticModel({f'{self.service}:{self.model}'!r})"

    async def complete(self, request: Request) -> Reply:
        files.check_newest(request)
        try:
            response = await self._respond(self._withholding.shown(request))
        except exceptions.ContentFilterError as error:
            return {"finish": "refused", "text": self._quote(error)}
        except (exceptions.AgentRunError, exceptions.UserError) as error:
            failure = self._failure(error, request)
        else:
            reply = self._translation.reply(response)
            explain_cut_off(reply, request)
            return reply
        is_rejection = type(failure) is ProviderError and failure.unavailable is False
        if is_rejection and self._withholding.widen(request):
            return await self.complete(request)
        # Raised out here, it has no `__context__` through which a key could be reached.
        raise failure

    async def aclose(self) -> None:
        await connections.leave(self)

    async def _respond(self, request: Request) -> messages.ModelResponse:
        history = self._translation.messages(request)
        tools = [
            ToolDefinition(
                name=spec["name"],
                description=spec["description"],
                parameters_json_schema=spec["parameters"],
                strict=False,
            )
            for spec in request.tools
        ]
        parameters = ModelRequestParameters(
            function_tools=tools,
            instruction_parts=[messages.InstructionPart(request.instructions)],
        )
        listener = Listener.of(request)
        pool, model = await connections.join(self), self._model
        # While a model is entered it keeps its connections, which belong to this loop.
        async with pool.borrow(self, None, lambda: model):
            if listener is None:
                return await model_request(
                    model,
                    history,
                    model_settings=self._settings,
                    model_request_parameters=parameters,
                )
            async with model_request_stream(
                model,
                history,
                model_settings=self._settings,
                model_request_parameters=parameters,
            ) as stream:
                await _follow(stream, listener)
            return stream.get()

    def _failure(self, error: Exception, request: Request) -> TbError:
        text = f"{self!r} failed: {self._quote(error)}"
        if isinstance(error, exceptions.ModelContextWindowExceededError):
            return ContextTooLong(text)
        if isinstance(error, _NEEDS_A_PERSON):
            return SetupError(text)
        if isinstance(error, exceptions.ModelRequestRejectedError):
            return faults.rejection(text + files.mention_of_newest(request))
        if isinstance(error, exceptions.ModelAPIError):
            attempts = request.attempt, self._max_retries
            return faults.retryable(text, error.retry_after, *attempts)
        is_misuse = isinstance(error, exceptions.UserError)
        return SetupError(text) if is_misuse else ProviderError(text)

    def _quote(self, error: Exception) -> str:
        key = getattr(getattr(self._model, "client", None), "api_key", None)
        return faults.excerpt(str(error), [key] if isinstance(key, str) else [])


async def _follow(
    events: AsyncIterable[messages.ModelResponseStreamEvent], listener: Listener
) -> None:
    called, give = False, None
    async for event in events:
        piece: object
        if isinstance(event, messages.PartStartEvent):
            piece = event.part
        elif isinstance(event, messages.PartDeltaEvent):
            piece = event.delta
        else:
            continue
        if isinstance(piece, messages.ToolCallPart):
            called = True
            if give is None and piece.tool_name == GIVE:
                give = event.index
        match piece:
            case messages.ThinkingPart(content=text) | messages.ThinkingPartDelta(
                content_delta=text
            ):
                listener.reasoning(text)
            case messages.TextPart(content=text) | messages.TextPartDelta(
                content_delta=text
            ) if not called:
                listener.prose(text)
            case messages.ToolCallPart(args=str(text)) | messages.ToolCallPartDelta(
                args_delta=str(text)
            ) if (event.index == give):
                listener.json(text)
