"""From records to conversations, and from those to the text of a chat template."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from tokwb.corpus.fields import TURN_FIELDS, Fault, Records, field_names, first_step, missing_field
from tokwb.corpus.read_options import FatalReadError, ReadOptions
from tokwb.corpus.reading import STANDARD_INPUT, display_name
from tokwb.errors import TokwbError
from tokwb.limits import MAX_TURNS
from tokwb.runtime.threads import batches_of_size
from tokwb.text.chat_templates import REASONING, Conversation

BATCH_MESSAGES = 256
_REMEDY = "A template may need the roles user and assistant, and each content as a string"
_LEFT_OUT = (
    "the chat template leaves out a turn's words, as it does in transformers. Conversations: "
    "{count} in all. The first: {first}. " + _REMEDY
)
_REWRITTEN_ROLES = ("system", "assistant", "tool", "ipython", "function")
"""Templates shorten or quote these on purpose."""
_SHAREGPT_ROLES = {
    **dict.fromkeys(["human", "user"], "user"),
    **dict.fromkeys(["gpt", "chatgpt", "assistant", "model", "function_call"], "assistant"),
    **dict.fromkeys(["observation", "tool", "function_response"], "tool"),
    "system": "system",
}


def conversation_of(record: object, field: str | None = None) -> Conversation:
    """A list of turns, or a record that has one, perhaps beside `tools` and a `system` prompt."""
    if isinstance(record, Fault):
        raise TokwbError(record.cause)
    if not isinstance(record, dict):
        record, field = {"messages": record}, None
    record, name = _holder_of_turns(record, field)
    turns, tools = _parsed(record[name]), _parsed(record.get("tools"))
    if not isinstance(turns, list) or not 0 < len(turns) <= MAX_TURNS:
        raise TokwbError(f"the field {name!r} must be a list of 1 to {MAX_TURNS:,} turns")
    if not isinstance(tools or [], list) or not all(isinstance(it, dict) for it in tools or ()):
        raise TokwbError("the field 'tools' must be a list of JSON schemas")
    messages = [_message(turn, number) for number, turn in enumerate(turns, 1)]
    system = record.get("system")
    if system and isinstance(system, str) and messages[0]["role"] != "system":
        messages.insert(0, {"role": "system", "content": system})
    return Conversation(messages, tools if isinstance(tools, list) else None)


def _holder_of_turns(record: dict[str, Any], field: str | None) -> tuple[dict[str, Any], str]:
    """The record's fields that are not null, with those of `a` for `a.b`, and the turns' name."""
    given = {name: value for name, value in record.items() if value is not None}
    for name, rest in (first_step(it, given) for it in ([field] if field else TURN_FIELDS)):
        if name and not rest:
            return given, name
        if name and isinstance(given[name], dict):
            inner, name = _holder_of_turns(given[name], rest)
            return given | inner, name
    remedy = "Name the list of turns with `field=`"
    raise TokwbError(missing_field(field or "messages", field_names(given), remedy).cause)


def _parsed(value: object) -> Any:
    """Data sets often keep a list or a call as a string of JSON."""
    try:
        return json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return value


def _message(turn: Any, number: int) -> Any:
    match turn:
        case {"role": str(role)} if role.strip():
            has_content = isinstance(turn.get("content"), str | list | dict)
            if not has_content and not any(map(turn.get, ("tool_calls", *REASONING))):
                raise TokwbError(f"turn {number} has no 'content' that is text or a list of parts")
            return turn
        case {"from": "function_call", "value": value} if isinstance(_parsed(value), dict | list):
            calls = call if isinstance(call := _parsed(value), list) else [call]
            tool_calls = [{"type": "function", "function": call} for call in calls]
            return {"role": "assistant", "content": "", "tool_calls": tool_calls}
        case {"from": str(speaker), "value": str(text)} if speaker.lower() in _SHAREGPT_ROLES:
            return {"role": _SHAREGPT_ROLES[speaker.lower()], "content": text}
    raise TokwbError(
        f"turn {number} has no role with a text: {turn!r:.80}. A turn has 'role' and 'content', "
        "or as in ShareGPT 'value' and a 'from' such as human, gpt, system or observation"
    )


def placed_conversations(
    records: Records, name: str, unit: str, options: ReadOptions
) -> Iterator[tuple[str, Conversation]]:
    """Each conversation of the file `name`, after its place for a message."""
    for number, record in records:
        try:
            yield f"{name}, {unit} {number}", conversation_of(record, options.field)
        except TokwbError as error:
            options.bad_record(f"{name}, {unit} {number}: {error}")


def rendered(
    placed: Iterable[tuple[str, Conversation]], name: str, options: ReadOptions
) -> Iterator[str]:
    """Each conversation under each of `options.templates` in turn. What one refuses, all skip."""
    # What writes to a pipe may be waiting for the answer to its last line.
    size = 1 if name == display_name(STANDARD_INPUT) else BATCH_MESSAGES
    for batch in batches_of_size(placed, size, lambda it: len(it[1].messages)):
        places, conversations = zip(*batch, strict=True)
        try:
            columns = [template.render_batch(conversations) for template in options.templates]
        except TokwbError as error:
            raise FatalReadError(f"{places[0]} or soon after: {error}") from None
        for (place, conversation), *texts in zip(batch, *columns, strict=True):
            if refusal := next((it for it in texts if isinstance(it, TokwbError)), None):
                options.bad_record(f"{place}: {refusal}. {_REMEDY}")
                continue
            if any(words not in text for words in _users_words(conversation) for text in texts):
                options.notes.add(_LEFT_OUT, place)
            yield from texts


def _users_words(conversation: Conversation) -> Iterator[str]:
    """The texts that a template should keep as they are: each user's turn, or each part of it."""
    for message in conversation.messages:
        content = None if message["role"] in _REWRITTEN_ROLES else message.get("content")
        for part in content if isinstance(content, list) else [content]:
            if isinstance(text := part.get("text") if isinstance(part, dict) else part, str):
                yield text.strip()
