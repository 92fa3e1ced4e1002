"""Go templates over records, for routing, conditions and the `template` record format."""

from headrace.template.errors import TemplateError
from headrace.template.template import Template

__all__ = ["Template", "TemplateError"]
