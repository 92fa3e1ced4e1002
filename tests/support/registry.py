"""No schema registry server is to be had, so this one follows its API reference."""

import base64
import json

LOGIN = {"schemaRegistry.username": "user", "schemaRegistry.password": "hunter2"}


class Registry:
    def __init__(self):
        self.schemas, self.subjects, self.outages = [], {}, 0

    def add(self, subject, schema, references=()):
        self.schemas.append({"schema": json.dumps(schema), "references": list(references)})
        self.subjects[subject] = len(self.schemas)
        return len(self.schemas)

    def __call__(self, method, path, headers, body):
        if headers["Authorization"] != "Basic " + base64.b64encode(b"user:hunter2").decode():
            return 401, {"error_code": 401, "message": "Unauthorized"}
        if self.outages:
            self.outages -= 1
            return 503, {"error_code": 50301, "message": "Unavailable"}
        match method, path.strip("/").split("/"):
            case "GET", ["schemas", "ids", number] if int(number) <= len(self.schemas):
                return 200, self.schemas[int(number) - 1]
            case "GET", ["schemas", *_]:
                return 404, {"error_code": 40403, "message": "Schema not found"}
            case "GET", ["subjects", subject, "versions", _] if subject in self.subjects:
                number = self.subjects[subject]
                return 200, {
                    "subject": subject,
                    "version": 1,
                    "id": number,
                    **self.schemas[number - 1],
                }
            case "POST", ["subjects", subject, "versions"]:
                return 200, {"id": self.add(subject, json.loads(json.loads(body)["schema"]))}
        return 404, {"error_code": 40401, "message": "Subject not found"}
