"""Enough of W&B's server, on the loopback address, for `wandb sweep` and `wandb agent` to run a grid."""

import gzip
import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import product

import yaml

PROJECT = {"id": "1", "name": "cabin", "entity": {"id": "1", "name": "lab"}}


class MockWandb(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.sweep, self.waiting, self.history, self.files, self.configs = "", [], {}, [], {}

    def answer(self, operation, variables):
        if operation == "UpsertSweep":
            self.sweep = variables["config"]
            parameters = yaml.safe_load(self.sweep)["parameters"]
            rows = product(
                *(parameter.get("values") or [parameter["value"]] for parameter in parameters.values())
            )
            self.waiting = [
                {name: {"value": value} for name, value in zip(parameters, row, strict=True)} for row in rows
            ]
            return {
                "upsertSweep": {
                    "sweep": {"name": "sweep1", "project": PROJECT},
                    "configValidationWarnings": [],
                }
            }
        if operation == "Heartbeat":
            return {
                "agentHeartbeat": {"agent": {"id": "1"}, "commands": json.dumps(self._commands(variables))}
            }
        if operation == "UpsertBucket":
            name = variables.get("name") or variables["id"]
            self.configs[name] = variables.get("config") or self.configs.get(name)
            bucket = {
                "id": name,
                "name": name,
                "displayName": name,
                "project": PROJECT,
                "historyLineCount": 0,
            }
            return {"upsertBucket": {"bucket": bucket, "inserted": True}}
        if operation == "CreateRunFiles":
            self.files += variables["files"]
            files = [{"name": name, "uploadUrl": f"{self.url}/upload"} for name in variables["files"]]
            return {"createRunFiles": {"runID": "1", "uploadHeaders": [], "files": files}}
        sweep = {"id": "1", "name": "sweep1", "state": "RUNNING", "config": self.sweep, "runs": {"edges": []}}
        return {
            "viewer": {"id": "1", "entity": "lab", "username": "lab", "flags": "{}", "teams": {"edges": []}},
            "project": {"sweep": sweep},
            "createAgent": {"agent": {"id": "1"}},
        }

    def _commands(self, variables):
        if json.loads(variables["runState"]):
            return []
        if not self.waiting:
            return [{"type": "exit"}]
        return [
            {"type": "run", "run_id": f"run{len(self.waiting)}", "program": "", "args": self.waiting.pop(0)}
        ]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = gzip.decompress(body) if self.headers.get("Content-Encoding") == "gzip" else body
        reply = {}
        if self.path.endswith("graphql"):
            request = json.loads(body)
            operation = re.search(r"(?:query|mutation)\s*(\w*)", request["query"])[1]
            reply = {"data": self.server.answer(operation, request.get("variables") or {})}
        elif self.path.endswith("file_stream"):
            lines = json.loads(body).get("files", {}).get("wandb-history.jsonl", {}).get("content", [])
            for line in lines:
                self.server.history.setdefault(self.path.split("/")[-2], {}).update(json.loads(line))
        content = json.dumps(reply).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_PUT = do_POST

    def log_message(self, *_):
        pass


@contextmanager
def mock_wandb():
    with MockWandb() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
