"""An agent's turns with its model: asking, retrying, streaming and keeping count."""

from collections.abc import Sequence
from functools import partial

from .. import events
from ..deciding.conversation import Conversation
from ..deciding.exchange import CheckedReply, TurnRequest
from ..deciding.menu import menu_of
from ..declared.declarations import AgentDeclaration
from ..declared.limits import DEFAULT_AGENT_STEPS
from ..errors import ProviderError
from ..provider import ToolSpec
from ..values.scalars import TEXT
from .budget import PROVIDER_CALL
from .frames import Frame


class Turns:
    def __init__(self, frame: Frame, agent: AgentDeclaration, talk: Conversation):
        run = frame.run
        self.frame = frame
        self.agent = agent
        self.talk = talk
        self.menu = menu_of(agent)
        self.step_limit = run.budget.limits.max_agent_steps or DEFAULT_AGENT_STEPS
        self.steps_left = self.step_limit
        self.position = ""  # of the latest turn
        self.offered: Sequence[ToolSpec] = ()
        self.memo: dict[str, object] = {}
        self.streams = run.options.stream and agent.result is TEXT
        self.streamed: list[str] = []

    async def next_reply(self) -> CheckedReply:
        frame, agent = self.frame, self.agent
        run, attempt = frame.run, 0
        while True:
            frame.spend(PROVIDER_CALL)
            self.steps_left -= 1
            self.position = position = frame.next_position()
            menu = self.menu
            self.offered = menu.everything if self.steps_left else menu.closing
            request = TurnRequest(
                agent.name,
                agent.responsibility,
                self.talk.inputs,
                self.talk.messages,
                self.offered,
                attempt,
                self.memo,
            )
            if self.streams:
                self.streamed = []
                request.on_text = partial(self.stream, position)
            started = run.effects.clock.monotonic() if run.tracer else 0.0
            try:
                reply = await run.effects.turn(frame, position, request)
            except ProviderError as error:
                name = type(error).__name__
                self._trace_turn(started, error=name, message=error.message)
                if error.retry_after is None or not self.steps_left:
                    raise
                wait = error.retry_after
            else:
                self._count(reply, started)
                return reply
            await run.effects.back_off(frame, position, wait)
            attempt += 1

    def _count(self, reply: CheckedReply, started: float) -> None:
        used = reply.tokens
        read = used.input + used.cache_read + used.cache_write
        self.frame.lane.charge(read, used.output, reply.cost)
        if self.frame.run.tracer:
            self._trace_turn(
                started,
                model=reply.model,
                input_tokens=read,
                output_tokens=used.output,
                cost=reply.cost,
            )

    def _trace_turn(self, started: float, /, **fields: object) -> None:
        if tracer := self.frame.run.tracer:
            fields["seconds"] = tracer.clock.monotonic() - started
            if provider := self.frame.run.providers.get(self.agent):
                fields["provider"] = type(provider).__name__.lower()
                if isinstance(model := getattr(provider, "model", None), str):
                    fields["requested_model"] = model
            self.frame.trace(events.Turn, self.position, self.agent.source, **fields)

    def stream(self, position: str, text: str) -> None:
        if text:
            self.streamed.append(text)
            self.frame.trace(events.Text, position, self.agent.source, text=text)

    def finish_stream(self, answer: str) -> None:
        """See that the pieces at the last position add up to the answer."""
        so_far = "".join(self.streamed)
        if answer.startswith(so_far):
            self.stream(self.position, answer[len(so_far) :])
        else:
            self.stream(self.frame.next_position(), answer)
