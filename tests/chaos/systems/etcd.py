from urllib.parse import urlsplit

from headrace.values import from_json, to_json
from tests.chaos.checker import Change, Promise
from tests.chaos.systems.base import Origin, Target
from tests.services.etcd import PASSWORD, USER, Etcd
from tests.support.host import destination, source

PREFIX = b"/t/"


class Namespace:
    has_deletes = True

    def __init__(self, site):
        self.server = site.enter_context(Etcd())
        url = f"http://127.0.0.1:{site.proxy(urlsplit(self.server.address).port)}"
        self.settings = {
            "url": url,
            "namespace": PREFIX.decode(),
            "user": USER,
            "password": PASSWORD,
        }


class Changing(Namespace, Origin):
    def connector(self):
        return source("etcd", **self.settings)

    def put(self, changes):
        transactions = [{}]
        for change in changes:
            key = PREFIX + to_json({"id": change.id})
            if key in transactions[-1]:  # a transaction may write a key only once
                transactions.append({})
            transactions[-1][key] = None if change.value is None else to_json(change.row)
        for transaction in transactions:
            self.server.write(transaction.items())


class Copy(Namespace, Target):
    promise = Promise.LATEST_STATE

    def connector(self):
        return destination("etcd", **self.settings)

    def changes(self):
        pairs = self.server.read(PREFIX).items()
        return [Change(from_json(key)["id"], from_json(row)["value"]) for key, row in pairs]


CAMPAIGNS = {"from-etcd": Changing, "to-etcd": Copy}
