"""Requests to the service."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple
from urllib.parse import unquote

from headrace import ConfigError, Fatal, Rows
from headrace.cdc import HistoryGone
from headrace.http.links import Links
from headrace.http.response import Response
from headrace.http.tables import TableParser
from headrace.http.tokens import logged_in
from headrace.http.urls import below
from headrace.record import Fields
from headrace_odata.config import ODataConfig
from headrace_odata.entities import control
from headrace_odata.model import Model, read_model

_VERSION = {"odata-maxversion": "4.01"}
_FOR_JSON = {**_VERSION, "accept": "application/json"}
_FOR_LISTS = re.compile(r"(?i)\$?(filter|search|orderby|top|skip|count)=")


class Page(NamedTuple):
    entries: Sequence[Any]
    next_link: str
    delta_link: str


class Service:
    def __init__(self, config: ODataConfig, links: Links) -> None:
        self._config, self._links = config, links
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
        url = self._links.restore(link, self.client) or self._config.first_url
        response = self.client.request("GET", url, headers=_FOR_JSON)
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

    def entity(self, predicate: str) -> Fields:
        """With the properties that the path selects. Empty if it is gone."""
        address, _, query = self._config.first_url.partition("?")
        options = [
            pair for pair in query.split("&") if pair and not _FOR_LISTS.match(unquote(pair))
        ]
        url = address.rstrip("/") + predicate + "?" * bool(options) + "&".join(options)
        response = self.client.request("GET", url, headers=_FOR_JSON)
        if response.status in (404, 410):
            return {}
        if not isinstance(entity := response.require_ok().json(), dict):
            raise Fatal(f"an entity was asked for, but {response}")
        return entity

    def _link(self, response: Response, answer: dict[str, Any], name: str) -> str:
        if not (link := control(answer, name)):
            return ""
        # A relative link is relative to the context, which is itself relative to the request.
        context = control(answer, "context")
        base = response.resolve(context) if isinstance(context, str) else None
        return self._links.store(response.resolve(str(link), base), self.client)
