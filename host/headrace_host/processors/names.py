"""The processors by the names that pipeline files give them."""

import re
from fnmatch import fnmatchcase

from headrace.suggest import did_you_mean
from headrace_host.processors import avro, custom, encodings, fields, unwrap, verdicts
from headrace_host.processors.base import Processor

PROCESSORS: dict[str, type[Processor]] = {
    "avro.decode": avro.Decode,
    "avro.encode": avro.Encode,
    "base64.decode": encodings.Base64Decode,
    "base64.encode": encodings.Base64Encode,
    "custom.python": custom.Python,
    "error": verdicts.Error,
    "field.convert": fields.Convert,
    "field.exclude": fields.Exclude,
    "field.rename": fields.Rename,
    "field.set": fields.Set,
    "filter": verdicts.Filter,
    "json.decode": encodings.JsonDecode,
    "json.encode": encodings.JsonEncode,
    "parsejsonkey": encodings.ParseJsonKey,
    "parsejsonpayload": encodings.ParseJsonPayload,
    "unwrap.debezium": unwrap.Debezium,
    "unwrap.kafkaconnect": unwrap.KafkaConnect,
    "unwrap.opencdc": unwrap.OpenCdc,
}
_USE_PYTHON = "write it as a function for custom.python"
_UNSUPPORTED = {
    "clone": "to write a record twice, add a second destination",
    "split": "a processor gives at most one record for each that it gets",
    **dict.fromkeys(
        ("custom.javascript", "js", "webhook.http", "cohere.*", "ollama.*", "openai.*"), _USE_PYTHON
    ),
    "standalone:*": f"WebAssembly is not run here, so {_USE_PYTHON}",
}


def find(reference: str) -> type[Processor]:
    """Resolves `[builtin:]name[@latest]`. Raises LookupError with the reason."""
    name, _, version = re.sub(r"^(builtin|any):", "", reference).partition("@")
    for pattern, advice in _UNSUPPORTED.items():
        if fnmatchcase(name, pattern):
            raise LookupError(f'the processor "{name}" is not supported; {advice}')
    if name not in PROCESSORS:
        hint = did_you_mean(name, PROCESSORS) or f"; there are {', '.join(PROCESSORS)}"
        raise LookupError(f'no processor is called "{name}"{hint}')
    if version not in ("", "latest"):
        raise LookupError(f'the processor "{name}" has only one version; leave out "@{version}"')
    return PROCESSORS[name]
