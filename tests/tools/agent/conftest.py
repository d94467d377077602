"""Two servers on loopback: a chat model that follows a script, and a to-do API."""

import json
import os
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

TODO = {"type": "object", "properties": {"todo": {"type": "string"}}, "required": ["todo"]}
USER = {"name": "user", "in": "path", "required": True, "schema": {"type": "string"}}
INDEX = {"name": "index", "in": "path", "required": True, "schema": {"type": "integer"}}
PATHS = {
    "/todos/{user}": {
        "parameters": [USER],
        "get": {"operationId": "getTodos", "summary": "Lists a user's to-dos."},
        "post": {
            "operationId": "addTodo",
            "summary": "Adds a to-do.",
            "requestBody": {"required": True, "content": {"application/json": {"schema": TODO}}},
        },
    },
    "/todos/{user}/{index}": {
        "parameters": [USER, INDEX],
        "delete": {"operationId": "deleteTodo", "summary": "Deletes a to-do, counting from 0."},
    },
}


@contextmanager
def serving(respond):
    """`respond(method, path, body)` gives the JSON to send back."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = self.rfile.read(int(self.headers["Content-Length"] or 0))
            reply = json.dumps(respond(self.command, self.path, json.loads(body or "{}"))).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(reply)))
            self.end_headers()
            self.wfile.write(reply)

        do_POST = do_DELETE = do_GET

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{http.server_port}"
        http.shutdown()


class TodoApi:
    def __init__(self):
        self.todos = {"ada": ["water the plants"]}

    def respond(self, method, path, body):
        if path == "/openapi.json":
            return {"openapi": "3.0.1", "info": {"title": "To-dos"}, "paths": PATHS}
        user, *index = path.split("/")[2:]
        todos = self.todos.setdefault(user, [])
        if method == "POST":
            todos.append(body["todo"])
        elif method == "DELETE":
            del todos[int(index[0])]
        return {"todos": todos}


class ScriptedServer:
    """`script` holds its replies in turn.

    Each is an answer, a (tool, arguments) pair, a whole choice, or a function from the last
    message to one of those. Answers and calls are written in the form that was asked for.
    """

    def __init__(self):
        self.script, self.requests = [], []

    def respond(self, method, path, request):
        self.requests.append(request)
        move = self.script.pop(0)
        move = move(request["messages"][-1]["content"]) if callable(move) else move
        if isinstance(move, dict):
            return {"choices": [move]}
        is_react = "Final Answer:" in request["messages"][0]["content"]
        if isinstance(move, str):
            message = {"content": f"Thought: Done.\nFinal Answer: {move}" if is_react else move}
        else:
            name, given = move[0], move[1] if isinstance(move[1], str) else json.dumps(move[1])
            call = {"id": "x", "type": "function", "function": {"name": name, "arguments": given}}
            action = f"Thought: A tool.\nAction: {name}\nAction Input: {given}"
            message = {"content": action} if is_react else {"content": None, "tool_calls": [call]}
        return {"choices": [{"message": message, "finish_reason": "stop"}]}


@pytest.fixture
def todo_api():
    api = TodoApi()
    with serving(api.respond) as url:
        api.options = ["--plugin", f"{url}/openapi.json", "--allow-private"]
        yield api


@pytest.fixture
def server(monkeypatch):
    for name in list(os.environ):  # so that no test can use a developer's own account
        if name.startswith(("OPENAI_", "WEBGPT_REMOTE_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    model = ScriptedServer()
    with serving(model.respond) as url:
        monkeypatch.setenv("OPENAI_BASE_URL", f"{url}/v1")
        monkeypatch.setenv("WEBGPT_REMOTE_RETRIES", "0")
        yield model


@pytest.fixture(params=["react", "functions"])
def form(request):
    return request.param
