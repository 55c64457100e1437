"""The language's values: types, constraints, JSON forms, schemas and operations.

Start at `codec.py`. The rest of the library imports from here, and generated code
from `generated.py`.
"""

from .codec import Codec
from .codecs import (
    Fields,
    RecordCodec,
    Slot,
    Type,
    annotations_of,
    codec_for,
    description_of,
    json_schema,
)
from .containers import AnyJson, OptionalCodec
from .files import FILE, MAX_FILE_BYTES, UNKNOWN_TYPE, File, media_type_named
from .immutable import Some
from .json_form import at_path, from_json, to_json, to_trace
from .json_syntax import TOO_DEEP, json_text, parse, read_number
from .mismatch import Mismatch, describe
from .model_view import decode_reply, model_schema, shower_of, shown_data
from .records import Record
from .scalars import NOTHING, TEXT

__all__ = [
    "FILE",
    "MAX_FILE_BYTES",
    "NOTHING",
    "TEXT",
    "TOO_DEEP",
    "UNKNOWN_TYPE",
    "AnyJson",
    "Codec",
    "Fields",
    "File",
    "Mismatch",
    "OptionalCodec",
    "Record",
    "RecordCodec",
    "Slot",
    "Some",
    "Type",
    "annotations_of",
    "at_path",
    "codec_for",
    "decode_reply",
    "describe",
    "description_of",
    "from_json",
    "json_schema",
    "json_text",
    "media_type_named",
    "model_schema",
    "parse",
    "read_number",
    "shower_of",
    "shown_data",
    "to_json",
    "to_trace",
]
