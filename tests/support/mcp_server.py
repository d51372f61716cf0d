"""An MCP server on standard input and output. Its one tool, `look`, runs the shell command that it is started with."""

import json
import subprocess
import sys


def result_of(request):
    if request["method"] == "initialize":
        about = {"name": "scripted", "version": "1"}
        version = request["params"]["protocolVersion"]
        return {"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": about}
    if request["method"] == "tools/list":
        schema = {"type": "object", "properties": {}}
        return {"tools": [{"name": "look", "description": "About-look", "inputSchema": schema}]}
    if request["method"] == "tools/call":
        done = subprocess.run(sys.argv[1], shell=True, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        return {"content": [{"type": "text", "text": done.stdout}]}
    return None


for line in sys.stdin:
    request = json.loads(line)
    if "id" in request:
        result = result_of(request)
        answer = {"result": result} if result else {"error": {"code": -32601, "message": "Unknown method"}}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
