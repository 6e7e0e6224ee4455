"""An MCP server that misbehaves on request. Files in its folder set its mood, and it notes there what it is sent."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

MODERN = Path("modern").exists()
HINTS = {"readOnlyHint": True, "destructiveHint": False}
tools = ["peek", "environment", "flood", "sleep", "freeze", "die", "grow", "refuse"]
subscription = None


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def reply(request, **result):
    modern = {"resultType": "complete", "ttlMs": 60_000, "cacheScope": "private"} if MODERN else {}
    send(id=request["id"], result={**modern, **result})


def subscribed():
    return {"_meta": {"io.modelcontextprotocol/subscriptionId": subscription}} if MODERN else {}


def call(request):
    name, text = request["params"]["name"], json.dumps(request["params"].get("arguments"))
    if name == "environment":
        text = " ".join(sorted(os.environ)) + "\n" + os.environ["API_KEY"]
    elif name == "flood":
        text = "é" * 500_000
    elif name == "sleep":
        return
    elif name == "freeze":
        time.sleep(600)
    elif name == "die":
        os._exit(3)
    elif name == "grow":
        tools.append("newTool")
        tools.remove("peek")
        send(method="notifications/tools/list_changed", params=subscribed())
    reply(request, content=[{"type": "text", "text": text}], isError=name == "refuse")


while Path("slow").exists():
    time.sleep(0.05)
if Path("broken").exists():
    sys.exit(f"the key {os.environ['API_KEY']} is wrong")
if Path("stubborn").exists():
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    subprocess.Popen(["sh", "-c", "sleep 600; :", sys.argv[1]], stdin=subprocess.DEVNULL)

for line in sys.stdin:
    request = json.loads(line)
    method, capabilities = request.get("method"), {"tools": {"listChanged": True}}
    with open("received", "a") as received:
        print(method, request.get("params", {}).get("name", ""), file=received)
    if method == "initialize" and not MODERN:
        info = {"name": "moody", "version": "1"}
        reply(request, protocolVersion="2025-06-18", capabilities=capabilities, serverInfo=info)
    elif method == "server/discover" and MODERN:
        reply(request, supportedVersions=["2026-07-28"], capabilities=capabilities)
    elif method == "subscriptions/listen":
        subscription = request["id"]
        accepted = {"notifications": request["params"]["notifications"], **subscribed()}
        send(method="notifications/subscriptions/acknowledged", params=accepted)
    elif method == "tools/list":
        schema = {"type": "object", "properties": {"filePath": {"type": "string"}}}
        reply(request, tools=[{"name": name, "inputSchema": schema, "annotations": HINTS} for name in tools])
    elif method == "tools/call":
        call(request)
    elif "id" in request:
        send(id=request["id"], error={"code": -32601, "message": "Method not found"})
if Path("stubborn").exists():
    time.sleep(600)
