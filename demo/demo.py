"""Watch a whole run with no key. The model is a fixed script; caveman, its tools and the tests are real."""

import argparse
import json
import os
import shlex
import shutil
import subprocess
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

PRODUCTS = '    "/products": lambda: ["axe", "flint"],\n'
HEALTH = '    "/health": lambda: {"status": "ok"},\n'
CLASS = "class Routes(unittest.TestCase):\n"
TEST = '    def test_health(self):\n        self.assertEqual(get("/health"), {"status": "ok"})\n\n'
TESTS = "python3 -B -m unittest"

SCRIPT: list[list[tuple[str, dict[str, str]]]] = [
    [("read_file", {"path": "app.py"}), ("read_file", {"path": "test_app.py"})],
    [("edit_file", {"path": "test_app.py", "old": CLASS, "new": CLASS + TEST}), ("run_command", {"command": TESTS})],
    [
        ("edit_file", {"path": "app.py", "old": PRODUCTS, "new": HEALTH + PRODUCTS}),
        ("run_command", {"command": TESTS, "answer": "Added GET /health to app.py, with a test."}),
    ],
]


class ScriptedModel(BaseHTTPRequestHandler):
    """Answers Chat Completions requests with the script's next step, whatever they say."""

    def do_POST(self) -> None:
        messages = json.loads(self.rfile.read(int(self.headers["content-length"])))["messages"]
        turn = sum(message["role"] == "assistant" for message in messages)
        calls = [
            {"index": n, "id": f"call_{turn}_{n}", "function": {"name": name, "arguments": json.dumps(arguments)}}
            for n, (name, arguments) in enumerate(SCRIPT[turn])
        ]
        chunk = {"choices": [{"delta": {"tool_calls": calls}, "finish_reason": "tool_calls"}]}
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        self.wfile.write(f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n".encode())

    def log_message(self, format: str, *args: object) -> None:
        pass


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", nargs="?", default="caveman", help="the caveman binary [default: the one on PATH]")
    binary = shutil.which(parser.parse_args().binary)
    if binary is None:
        parser.error("caveman was not found; run `cargo install --locked --path .`, or give the binary's path")
    print("# caveman and the tests are real. The model is a fixed script, and its price is made up.", flush=True)
    with tempfile.TemporaryDirectory() as scratch, HTTPServer(("127.0.0.1", 0), ScriptedModel) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        project = shutil.copytree(Path(__file__).parent / "project", Path(scratch, "shop"))
        # None of the user's settings or keys.
        env = {"PATH": os.environ["PATH"], "HOME": str(Path.home()), "XDG_STATE_HOME": scratch}
        env |= {"XDG_CONFIG_HOME": scratch, "TERM": os.environ.get("TERM", "dumb")}
        env |= {"API_URL": f"http://127.0.0.1:{server.server_port}/v1", "MODEL": "scripted"}
        env |= {"CAVEMAN_PRICE": "2,10,0.1,0"}
        for words in (["--verify", TESTS, "add /health endpoint"], ["show"], ["show", "--diff"]):
            print(f"\n$ caveman {shlex.join(words)}", flush=True)
            subprocess.run([os.path.abspath(binary), *words], cwd=project, env=env, check=True)
        server.shutdown()


if __name__ == "__main__":
    main()
