"""One conversation on the official SDK. Each line of input is a message, and each line of output its reply."""

import asyncio
import base64
import json
import sys
import uuid

import httpx
from a2a.client import ClientConfig, create_client
from a2a.types import Message, Part, Role, SendMessageRequest


async def main(url, headers):
    http = httpx.AsyncClient(headers=json.loads(headers), timeout=60)
    client = await create_client(url, client_config=ClientConfig(httpx_client=http))
    task_id = None
    for line in sys.stdin:
        said = json.loads(line)
        parts = [Part(text=said["text"])]
        if file := said.get("file"):
            parts.append(Part(raw=base64.b64decode(file["data"]), media_type=file["mimeType"]))
        message = Message(role=Role.ROLE_USER, message_id=str(uuid.uuid4()), task_id=task_id, parts=parts)

        got, status = [], []
        async for event in client.send_message(SendMessageRequest(message=message)):
            task_id = event.task.id or task_id
            got += [*event.message.parts, *event.artifact_update.artifact.parts]
            status = event.status_update.status.message.parts
        text = "".join(part.text for part in [*got, *status])
        files = [base64.b64encode(part.raw).decode() for part in got if part.raw]
        print(json.dumps({"text": text, "files": files}))


asyncio.run(main(*sys.argv[1:]))
