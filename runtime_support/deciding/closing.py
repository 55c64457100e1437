"""Makes a conversation that broke off fit to go on from."""

from collections.abc import Sequence

from ..provider import KeptMessage

NO_RESULT = "No result: the run ended during this call, which may have acted."
NO_EFFECT = "No result: the run ended during this call, which changed nothing."
NOT_STARTED = "Not run: the run ended before this call started."
# For a turn that was cancelled on code which cannot replay it.
LOST_TURN: Sequence[KeptMessage] = (
    {"role": "user", "text": "(This message is no longer available.)"},
    {
        "role": "assistant",
        "text": "(This turn was cancelled, after calls that may have acted.)",
        "calls": [],
    },
)


def closed(messages: Sequence[KeptMessage]) -> list[KeptMessage]:
    """With an answer to each call of the last reply, as every vendor demands."""
    whole, answered = list(messages), set()
    for message in reversed(messages):
        if message["role"] == "tool":
            answered.add(message["id"])
            continue
        if message["role"] == "assistant":
            for call in message["calls"]:
                if call["id"] not in answered:
                    whole.append(
                        {
                            "role": "tool",
                            "id": call["id"],
                            "text": NO_RESULT,
                            "error": True,
                        }
                    )
        break
    return whole
