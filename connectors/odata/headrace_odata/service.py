"""Requests to the service."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from headrace import ConfigError, Fatal, Rows
from headrace.cdc import HistoryGone
from headrace.http.response import Response
from headrace.http.tables import TableParser
from headrace.http.tokens import logged_in
from headrace.http.urls import below
from headrace_odata.config import ODataConfig
from headrace_odata.entities import control
from headrace_odata.model import Model, read_model

_VERSION = {"odata-maxversion": "4.01"}


class Page(NamedTuple):
    entries: Sequence[Any]
    next_link: str
    delta_link: str


class Service:
    def __init__(self, config: ODataConfig) -> None:
        self._config = config
        self.client = logged_in(config.url, config)
        self._parser = TableParser(["value"])

    def model(self) -> Model:
        """With "keyFields", the service need not have a `$metadata` that fits the path."""
        config = self._config
        headers = {**_VERSION, "accept": "application/xml"}
        url = below(config.url, "$metadata")
        custom = {name: value for name, value in config.params.items() if not name.startswith("$")}
        try:
            response = self.client.request("GET", url, params=custom, headers=headers)
            model = read_model(response.require_ok().body, config.segments)
        except (Fatal, ValueError) as error:
            if config.key_fields:
                return Model(config.key_fields, {})
            advice = 'check "url" and "path", or name the key in "keyFields"'
            raise Fatal(f"the service's $metadata is of no use: {error}; {advice}") from None
        if config.track_changes and config.key_fields and {*config.key_fields} != {*model.key}:
            why = f"must be {', '.join(model.key)}, since a delete has nothing but that key"
            raise ConfigError({"keyFields": why})
        return model._replace(key=config.key_fields or model.key)

    def page(self, link: str, *, of_changes: bool = False) -> Page:
        """Without a link, the first. Raises HistoryGone if the link has expired."""
        headers = {**_VERSION, "accept": "application/json"}
        response = self.client.request("GET", link or self._config.first_url, headers=headers)
        if link and response.status == 410:
            raise HistoryGone(f"a link has expired: {response}")
        if of_changes and response.status == 204:
            return Page([], "", link)
        answer = self._parser.parse(response.require_ok())
        if not isinstance(answer, dict) or not isinstance(answer.get("value"), list | Rows):
            raise Fatal(f'"path" must name a collection of an OData 4 service, but {response}')
        if "odata.nextLink" in answer or "odata.metadata" in answer:
            raise Fatal("the service speaks OData 3; the http source can read it by its links")
        links = (self._link(response, answer, name) for name in ("nextLink", "deltaLink"))
        page = Page(answer["value"], *links)
        if link and page.next_link == link:
            raise Fatal("the service gives a page as its own next page")
        return page

    def _link(self, response: Response, answer: dict[str, Any], name: str) -> str:
        if not (link := control(answer, name)):
            return ""
        # A relative link is relative to the context, which is itself relative to the request.
        context = control(answer, "context")
        base = response.resolve(context) if isinstance(context, str) else None
        return self.client.storable(response.resolve(str(link), base))
