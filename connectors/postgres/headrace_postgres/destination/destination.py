"""The connection, and one transaction for each batch."""

import contextlib
from collections.abc import Iterator

import psycopg

from headrace import Batch, Destination, Fatal, Reject, Retry
from headrace.changes import BadRecord
from headrace_postgres.connection import check_url, describe, translating_errors
from headrace_postgres.destination.catalog import Catalog
from headrace_postgres.destination.config import PostgresDestinationConfig
from headrace_postgres.destination.optimism import Optimism
from headrace_postgres.destination.session import Session
from headrace_postgres.destination.transaction import Transaction


class PostgresDestination(Destination[PostgresDestinationConfig]):
    _session: Session | None = None

    def configure(self, config: PostgresDestinationConfig) -> None:
        check_url(config.url)

    def open(self) -> None:
        with self._translating_errors():
            self._session = session = Session(self.config.url, self.config.timeout)
            session.start()
            self._catalog = Catalog(session, self.config.key)
            self._optimism = Optimism()
            if (name := self.config.table.constant) is not None:
                session.begin()
                try:
                    self._catalog.find(name)
                except BadRecord as error:
                    raise Fatal(f'setting "table": {error}') from None
                session.commit()

    def write(self, records: Batch) -> None:
        assert self._session
        names = self.config.table.render_each(records)
        with self._translating_errors():
            reasons = Transaction(self._session, self._catalog, self._optimism, records).run(names)
        if reasons:
            raise Reject(reasons, written=len(records))

    def teardown(self) -> None:
        if self._session:
            self._session.close()
            self._session = None

    @contextlib.contextmanager
    def _translating_errors(self) -> Iterator[None]:
        with translating_errors():
            try:
                yield
            except psycopg.Error as error:
                if self._session and self._session.is_broken:  # whatever the server said last
                    raise Retry(f"PostgreSQL: {describe(error)}") from None
                raise
