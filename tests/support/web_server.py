"""A folder served over HTTP, on loopback only."""

import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer


class _Handler(SimpleHTTPRequestHandler):
    def copyfile(self, source, destination):
        content = source.read()
        destination.write(content[: len(content) // 2] if "broken" in self.path else content)

    def log_message(self, *_):
        pass


@contextmanager
def serving(folder):
    """Yields the folder's URL. The download of any URL with `broken` in it stops halfway."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
