"""Pretrained weights come from the hub by name."""

import os
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import safetensors.torch
import torch

FILE = safetensors.torch.save({"weight": torch.tensor([7.0])})


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.send_response(200 if self.path.startswith("/timm/resnet18.") else 404)
        for name, value in {"ETag": "1", "X-Repo-Commit": "1" * 40, "Content-Length": len(FILE)}.items():
            self.send_header(name, value)
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(FILE)


def test_weights_are_downloaded_even_with_a_timeout_of_years(tmp_path):
    program = "from incabin.runtime.weights import read_weights; print(read_weights('imagenet', 'resnet18'))"
    with HTTPServer(("127.0.0.1", 0), Hub) as hub:
        Thread(target=hub.serve_forever, daemon=True).start()
        settings = {
            "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
            "HF_HUB_CACHE": str(tmp_path),
            "HF_HUB_OFFLINE": "0",
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "HF_HUB_ETAG_TIMEOUT": str(10**9),
        }
        printed = subprocess.check_output(
            [sys.executable, "-c", program], env=os.environ | settings, text=True
        )
        hub.shutdown()
    assert printed.strip() == "{'weight': tensor([7.])}"
