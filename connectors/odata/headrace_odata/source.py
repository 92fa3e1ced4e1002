"""The source. The first delta link comes after the load, so the load is part of the stream."""

from collections.abc import Iterator

from msgspec.structs import replace

from headrace import EndOfSource, Fatal, Operation
from headrace.cdc import ChangeSource, Event, HistoryGone, Progress, Quiet, Start
from headrace.http.links import Links
from headrace.http.polling import Token, read_ahead, spanning
from headrace.http.urls import below, with_query
from headrace_odata.config import ODataConfig
from headrace_odata.entities import Entities
from headrace_odata.service import Page, Service
from headrace_odata.wholes import with_wholes

_NO_DELTA_LINK = (
    "the service gave no delta link, so it does not track the changes of this path. "
    'To load the entities once, switch off "trackChanges"'
)


class Spot(Token, frozen=True):
    loading: bool = False
    page: str = ""
    """The link to read next. Without one, the first page of the load, or else the delta link."""
    delta: str = ""
    """The link that the changes after the load, or this round of them, come from."""
    trail: str = ""
    """A link into an earlier or unwanted load, which leads to that load's delta link."""


class ODataSource(ChangeSource[ODataConfig]):
    _service: Service | None = None
    _entities: Entities | None = None
    _first_page: Page | None = None
    """What `begin` has fetched, until the stream takes it."""

    def configure(self, config: ODataConfig) -> None:
        self._links = Links(self.context.state_dir)

    def connect(self) -> str:
        config = self.config
        self._service = Service(config, self._links)
        if not self._entities:
            entity_set = [
                name for name in config.segments if "." not in name or name == config.segments[0]
            ][-1]
            self._model = self._service.model()
            self._entities = Entities(self._model, entity_set, config.collection or entity_set)
        public = {k: v for k, v in config.params.items() if k not in config.secret_params}
        return with_query(below(config.url, config.path), public)

    def begin(self, start: Start) -> bytes:
        """The token ties down this very load, or what is deleted before a second one would stay."""
        assert self._service
        page = self._service.page("")
        loading = self.config.snapshot
        self._first_page = page if loading else None
        return Spot(loading, delta=page.delta_link, trail=page.next_link).token

    def stream(self, token: bytes) -> Iterator[Event]:
        service = self._service
        assert service
        first_page, self._first_page = self._first_page, None
        events = self._events(service, Spot.parse(token), first_page)
        return read_ahead(events, lambda: service.client.received, lambda: self.timeout)

    def confirm(self, token: bytes) -> None:
        self._links.confirm(token)

    def disconnect(self) -> None:
        if self._service:
            self._service.client.close()

    def _events(self, service: Service, spot: Spot, page: Page | None) -> Iterator[Event]:
        assert self._entities
        tracks = self.config.track_changes
        while tracks and spot.trail and not (spot.delta or page):
            passed = service.page(spot.trail)
            spot = Spot(spot.loading, delta=passed.delta_link, trail=passed.next_link)
            if not (spot.delta or spot.trail):
                raise Fatal(_NO_DELTA_LINK)
            yield Progress(spot.token)
        while spot.loading:
            page = page or service.page(spot.page)
            # Where every page has a delta link, only the first misses nothing.
            following = Spot(bool(page.next_link), page.next_link, spot.delta or page.delta_link)
            records = self._entities.records(page.entries, Operation.SNAPSHOT)
            yield spanning(records, spot.token, following.token)
            spot, page = following, None
        if not tracks:
            raise EndOfSource
        if not spot.delta:
            raise Fatal(_NO_DELTA_LINK)
        yield from self._changes(service, spot)

    def _changes(self, service: Service, spot: Spot) -> Iterator[Event]:
        assert self._entities
        may_go_back = True
        while True:
            try:
                page = service.page(spot.page or spot.delta, of_changes=True)
            except HistoryGone:
                if not (spot.page and may_go_back):
                    raise
                spot, may_go_back = replace(spot, page=""), False  # the delta link may last longer
                continue
            if page.next_link:
                following = replace(spot, page=page.next_link)
            elif page.delta_link:
                following, may_go_back = Spot(delta=page.delta_link), True
            else:
                raise Fatal("the service ended a list of changes without a link to the next")
            records = self._entities.records(page.entries, Operation.UPDATE)
            records = with_wholes(records, self._model, service)
            yield spanning(records, spot.token, following.token)
            if not following.page and (not records or following.delta == spot.delta):
                yield Quiet(following.token)
            spot = following
