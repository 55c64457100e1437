"""An agent's side of its talks with the model: asking, retrying and keeping count."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from .. import events
from ..errors import ProviderError
from ..limits import DEFAULT_AGENT_STEPS
from ..provider import AssistantMessage, Json, Message, ToolCall, ToolSpec
from ..running.budget import PROVIDER_CALL
from ..values.json_form import json_text
from ..values.scalars import TEXT
from .turns import Said, TurnRequest

if TYPE_CHECKING:
    from ..declared.agents import AgentDeclaration
    from ..running.frames import Frame


class Conversation:
    def __init__(
        self, frame: Frame, agent: AgentDeclaration, inputs: dict[str, Json]
    ) -> None:
        run = frame.run
        self.frame = frame
        self.agent = agent
        self.inputs = inputs
        self.messages: list[Message] = []
        self.call_ids: set[str] = set()
        if history := run.launch.history.get(agent.qualified):
            self.messages += history
            spoken = (m for m in history if m["role"] == "assistant")
            self.call_ids.update(call["id"] for m in spoken for call in m["calls"])
        self.messages.append({"role": "user", "text": json_text(inputs)})
        self.step_limit = run.budget.limits.max_agent_steps or DEFAULT_AGENT_STEPS
        self.steps_left = self.step_limit
        self.position = ""  # of the latest turn
        self.offered: Sequence[ToolSpec] = ()
        self.memo: dict[str, object] = {}
        self.streams = run.settings.stream and agent.result is TEXT
        self.streamed: list[str] = []

    async def next_reply(self) -> Said:
        frame, agent = self.frame, self.agent
        run, attempt = frame.run, 0
        while True:
            frame.spend(PROVIDER_CALL)
            self.steps_left -= 1
            self.position = position = frame.next_position()
            menu = agent.menu
            self.offered = menu.everything if self.steps_left else menu.closing
            request = TurnRequest(
                agent.name,
                agent.responsibility,
                self.inputs,
                self.messages,
                self.offered,
                attempt,
                self.memo,
            )
            if self.streams:
                self.streamed = []
                request.on_text = partial(self.stream, position)
            started = run.effects.clock.monotonic() if run.tracer else 0.0
            try:
                said = await run.effects.turn(frame, position, request)
            except ProviderError as error:
                name = type(error).__name__
                self._trace_turn(started, error=name, message=error.message)
                if error.retry_after is None or not self.steps_left:
                    raise
                wait = error.retry_after
            else:
                self._count(said, started)
                return said
            await run.effects.back_off(frame, position, wait)
            attempt += 1

    def _count(self, said: Said, started: float) -> None:
        used = said.tokens
        read = used.input + used.cache_read + used.cache_write
        self.frame.lane.charge(read, used.output, said.cost)
        if self.frame.run.tracer:
            self._trace_turn(
                started,
                model=said.model,
                input_tokens=read,
                output_tokens=used.output,
                cost=said.cost,
            )

    def _trace_turn(self, started: float, /, **fields: object) -> None:
        if tracer := self.frame.run.tracer:
            fields["seconds"] = tracer.clock.monotonic() - started
            if provider := self.frame.run.providers.get(self.agent):
                fields["provider"] = type(provider).__name__.lower()
                if isinstance(model := getattr(provider, "model", None), str):
                    fields["requested_model"] = model
            tracer.emit(
                events.Turn, self.frame, self.position, self.agent.source, **fields
            )

    def stream(self, position: str, text: str) -> None:
        if text and (tracer := self.frame.run.tracer):
            self.streamed.append(text)
            tracer.emit(events.Text, self.frame, position, self.agent.source, text=text)

    def finish_stream(self, answer: str) -> None:
        """See that the pieces at the last position add up to the answer."""
        so_far = "".join(self.streamed)
        if answer.startswith(so_far):
            self.stream(self.position, answer[len(so_far) :])
        else:
            self.stream(self.frame.next_position(), answer)

    def hear(self, said: Said) -> list[ToolCall]:
        """Add a reply. Vendors need each call's id to be unique, and models do not."""
        calls, taken = [], self.call_ids
        for call in said.calls:
            if not call["id"] or call["id"] in taken:
                number = len(taken)
                while f"call_{number}" in taken:
                    number += 1
                call = {**call, "id": f"call_{number}"}
            taken.add(call["id"])
            calls.append(call)
        message: AssistantMessage = {
            "role": "assistant",
            "text": said.text,
            "calls": calls,
        }
        if said.opaque is not None:
            message["opaque"] = said.opaque
        self.messages.append(message)
        return calls

    def answer(self, call: ToolCall, text: str, error: bool = False) -> None:
        self.messages.append(
            {"role": "tool", "id": call["id"], "text": text, "error": error}
        )

    def tell(self, text: str) -> None:
        self.messages.append({"role": "user", "text": text})
