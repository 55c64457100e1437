"""An agent's turns with its model: asking, retrying, streaming and keeping count."""

from functools import partial

from msgspec.structs import replace

from .. import events
from ..deciding.conversation import Conversation
from ..deciding.exchange import CheckedReply, Progress, TurnRequest
from ..deciding.menu import GIVE, menu_of
from ..deciding.prose import AnswerFilter
from ..declared.declarations import AgentDeclaration
from ..declared.limits import DEFAULT_AGENT_STEPS
from ..errors import ContextTooLong, ProviderError
from ..provider import Finish
from ..values import TEXT
from .budget import PROVIDER_CALL
from .completing import names_of
from .frames import Frame

# The tools stay as they were: cached prefixes and signed reasoning depend on them.
_LAST_STEP = f"This is your last step for this request. Call {GIVE} now."
_FINISH_REASONS: dict[Finish, events.FinishReason] = {
    "done": "stop",
    "cut_off": "length",
    "too_long": "length",
    "refused": "content_filter",
    "broken": "error",
}


class Turns:
    def __init__(self, frame: Frame, agent: AgentDeclaration, talk: Conversation):
        run = frame.run
        self.frame = frame
        self.agent = agent
        self.talk = talk
        self.menu = menu_of(agent)
        self.offered = self.menu.everything
        self.step_limit = run.budget.limits.max_agent_steps or DEFAULT_AGENT_STEPS
        self.steps_left = self.step_limit
        self.position = ""  # of the latest turn
        self.progress = Progress(talk.inputs_at, False, talk.shortened)
        self.memo: dict[str, object] = {}
        self.streams = run.options.stream and agent.result is TEXT
        self.streamed: list[str] = []

    async def next_reply(self) -> CheckedReply:
        """A reply to act on. Making room for it takes turns, but none of the steps."""
        frame, agent, talk = self.frame, self.agent, self.talk
        run, attempt = frame.run, 0
        while True:
            if limit := frame.lane.reserve(PROVIDER_CALL):
                raise frame.out_of(limit)
            if self.steps_left == 1 and not self.progress.last_step:
                self._begin_last_step()
            self.position = position = frame.next_position()
            request = TurnRequest(
                agent.name,
                agent.responsibility,
                talk.inputs,
                talk.messages,
                self.offered,
                attempt,
                self.memo,
                len(talk.messages),
                self.progress,
            )
            if run.options.stream:
                self._listen(request)
            started = run.effects.clock.monotonic() if run.tracer else 0.0
            try:
                reply = await run.effects.turn(frame, position, request)
            except ProviderError as error:
                self.steps_left -= 1
                wait = error.retry_after if self.steps_left else None
                self._trace_turn(
                    started,
                    error=type(error).__name__,
                    message=error.message,
                    retried=wait is not None,
                )
                if wait is None:
                    raise
            else:
                frame.lane.charge(reply.tokens.read, reply.tokens.output, reply.cost)
                if run.tracer:
                    self._trace_reply(started, reply)
                if not ((reply.shortening or reply.window) and self._made_room(reply)):
                    self.steps_left -= 1
                    return reply
                attempt = 0
                continue
            await run.effects.back_off(frame, position, wait)
            attempt += 1

    def finish_stream(self, answer: str) -> None:
        """See that the pieces at the last position add up to the answer."""
        so_far = "".join(self.streamed)
        if answer.startswith(so_far):
            self._stream(events.Text, self.position, answer[len(so_far) :])
        else:
            self._stream(events.Text, self.frame.next_position(), answer)

    def _begin_last_step(self) -> None:
        self.progress = replace(self.progress, last_step=True)
        if self.agent.uses:
            self.talk.tell(_LAST_STEP)

    def _made_room(self, reply: CheckedReply) -> bool:
        """Note how the turn shortened the conversation, and say if that was all."""
        if reply.shortening is None:
            self.progress = replace(self.progress, window=reply.window)
            return True
        self.talk.shorten(reply.shortening)
        self.progress = replace(self.progress, shortened=True)
        return reply.is_summary

    def _listen(self, request: TurnRequest) -> None:
        request.on_reasoning = partial(self._stream, events.Reasoning, self.position)
        if self.streams:
            self.streamed = []
            on_text = partial(self._stream, events.Text, self.position)
            request.on_text = AnswerFilter(self.offered, on_text, request.on_reasoning)

    def _stream(self, kind: type[events.Piece], position: str, text: str) -> None:
        if text:
            if kind is events.Text:
                self.streamed.append(text)
            self.frame.trace(kind, position, self.agent.source, text=text)

    def _trace_reply(self, started: float, reply: CheckedReply) -> None:
        used = reply.tokens
        refused = reply.finish == "too_long"
        called = reply.calls and reply.finish == "done"
        self._trace_turn(
            started,
            reply.passed_to,
            model=reply.model,
            input_tokens=used.read,
            output_tokens=used.output,
            cache_read_tokens=used.cache_read,
            cache_write_tokens=used.cache_write,
            cost=None if refused and not used.read else reply.cost,
            finish="tool_call" if called else _FINISH_REASONS[reply.finish],
            summary=reply.is_summary,
            error=ContextTooLong.__name__ if refused else None,
            message=reply.text if refused else None,
        )

    def _trace_turn(
        self,
        started: float,
        names: tuple[str, str | None] | None = None,
        /,
        **fields: object,
    ) -> None:
        run = self.frame.run
        if run.tracer:
            fields["seconds"] = run.tracer.clock.monotonic() - started
            if names is None and (provider := run.providers.get(self.agent)):
                names = names_of(provider)
            if names:
                fields["provider"], fields["requested_model"] = names
            self.frame.trace(events.Turn, self.position, self.agent.source, **fields)
