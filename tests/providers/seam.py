"""A Request made by hand, as the author of a provider would make one."""

from dataclasses import dataclass, field


def tool(name, description="Does something.", **properties):
    schema = {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }
    return {"name": name, "description": description, "parameters": schema}


TEXT = {"type": "string"}
TOOLS = (
    tool("LookUp", "Finds an order.", code=TEXT),
    tool("give", "Gives the answer.", result=TEXT),
    tool("give_up", "Gives up.", reason=TEXT),
)


def user(text):
    return {"role": "user", "text": text}


def assistant(text="", *calls):
    calls = [{"id": id, "name": name, "arguments": a} for id, name, a in calls]
    return {"role": "assistant", "text": text, "calls": calls}


def result(id, text="ok", error=False):
    return {"role": "tool", "id": id, "text": text, "error": error}


@dataclass
class Ask:
    messages: list = field(default_factory=lambda: [user("Where is order 17?")])
    tools: tuple = TOOLS
    instructions: str = "Answer questions about orders."
    agent: str = "Clerk"
    attempt: int = 0
    last_step: bool = False
    on_text: object = None
    on_reasoning: object = None
    memo: dict = field(default_factory=dict)

    def answer(self, reply):
        """Add `reply` and a result for each of its calls, as the decision loop does."""
        kept = {key: reply[key] for key in ("text", "calls", "opaque") if key in reply}
        self.messages.append({"role": "assistant", **kept})
        self.messages += [result(call["id"]) for call in reply["calls"]]
