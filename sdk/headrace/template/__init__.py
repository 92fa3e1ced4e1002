"""Go templates over records, for routing, conditions and the `template` record format."""

from headrace.template.errors import TemplateError
from headrace.template.template import Template

BY_COLLECTION = Template('{{ index .Metadata "opencdc.collection" }}')
"""The usual default for a table or topic."""

__all__ = ["BY_COLLECTION", "Template", "TemplateError"]
