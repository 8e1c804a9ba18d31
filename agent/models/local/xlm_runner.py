"""A child process that serves an XLM-RoBERTa embedder, in the way that `runner.py` serves other models.

llama.cpp can run these too, but needs over a kilobyte of memory for each of their 250,000 tokens. Here the
table of tokens stays on disk, and a text reads only its own rows.
"""

import hmac
import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from agent.models.local.runner import receive_settings, report


def main() -> None:
    settings = receive_settings()
    os.environ["OPENBLAS_NUM_THREADS"] = str(settings["threads"])  # read when numpy is imported
    from agent.models.local.xlm import Encoder

    encoder = Encoder(settings["path"])
    authorization = f"Bearer {settings['params']['api_keys'][0]}".encode()
    working = threading.Lock()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            if not hmac.compare_digest(self.headers.get("Authorization", "").encode(), authorization):
                self.send_error(401)
                return
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            with working:
                vectors = [encoder.embed(text) for text in (json.loads(body)["input"] if body else ())]
            data = [{"index": index, "embedding": vector} for index, vector in enumerate(vectors)]
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"data": data}).encode())

        do_GET = do_POST  # a ping waits for the model too, so that a hang shows

        def log_message(self, *_: Any) -> None:
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    report(result=f"http://127.0.0.1:{server.server_port}")
    server.serve_forever(poll_interval=3600)


if __name__ == "__main__":
    main()
