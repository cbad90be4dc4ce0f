"""A small MCP server. Run as a program, it speaks over stdio."""

import json
import os
import sys

PAGES = {
    None: {"tools": [{"name": "echo", "inputSchema": {"type": "object"}}], "nextCursor": "2"},
    "2": {"tools": [{"name": name, "inputSchema": {}} for name in ("fail.hard", "crash")]},
}


def answer(message):
    params = message["params"]
    if message["method"] == "initialize":
        result = {"protocolVersion": params["protocolVersion"], "capabilities": {"tools": {}}}
    elif message["method"] == "tools/list":
        result = PAGES[params.get("cursor")]
    elif params["name"] == "crash":
        sys.exit("Out of cheese.")
    else:
        text = params["arguments"].get("words", "") + os.environ.get("SUFFIX", "")
        result = {"content": [{"type": "text", "text": text}], "isError": params["name"] != "echo"}
    return {"jsonrpc": "2.0", "id": message["id"], "result": result}


if __name__ == "__main__":
    print("A banner.", flush=True)
    for message in map(json.loads, sys.stdin):
        if "id" in message and "method" in message:
            print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "method": "ping"}))
            print(json.dumps(answer(message)), flush=True)
